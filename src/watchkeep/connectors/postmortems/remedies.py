"""What an account of an incident says was done: the fix that worked, what failed, and what is neither."""

import re
from collections.abc import Iterable
from typing import NamedTuple


def words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
HEDGED = words(
    r"not sure|unsure|unclear|undetermined|inconclusive|tb[acd]|todo|n/a|suspect\w*|probabl[ey]|possibl[ey]|"
    r"(^|(is|was|are|remains?|still|currently) )(unknown|none|pending)(?! (?!at|as|for|so|but|and|yet)\w)|"
    r"unknown (root )?(cause|reason)s?|causes?:? unknown|no (\w+ ){,2}causes?|to be (determined|confirmed|decided)|"
    r"((do|did|could)( not|n['’]t)|cannot|unable to|never|yet to) (\w+ )?(know|understand|establish\w*|explain)|"
    r"perhaps|maybe|might|may have|think|thought|believe\w*|theori[sz]ed|likely|"
    r"(not|never) (yet )?(been )?(known|clear|found|identified|determined|established|understood|caused)|"
    r"(^|still |under )investigat(ing|ion$)|(still|under) investigat\w+|"
    r"(could not|couldn't|unable to|never|yet to) (find|determine|identify)"
)
STATES_FIX = words(
    r"(?<!not )(?<!not yet )(?<!n't )(?<!be )(resolved|fixed|mitigated|restored|recovered) (\w+ ){,2}by(?! itself| \d)|"
    "went back to normal|the fix was"
)
STILL_OPEN = words(
    r"(incident|outage|issue|problem|it|this) (is|remains) (still |currently )?(open|ongoing|unresolved|happening)|"
    r"(is|has)( still)?( not|n['’]t) (yet )?(been )?(fully )?(resolved|fixed|mitigated)|"
    r"not yet (been )?(resolved|fixed|mitigated|found)|yet to be (resolved|fixed|found)|"
    r"^(still )?(not (resolved|fixed)|unresolved|ongoing(?! \w)|in progress)|remains? unresolved|"
    r"no (\w+ )?(fix|resolution|solution|workaround) (yet|so far|(has|is|was) (been |yet )?(found|known|available))|"
    r"(have|has)( not|n['’]t) (yet )?(found a (fix|solution)|fixed|resolved)|"
    r"(are|is) still (investigating|working|looking)"
)
_OPEN_STATUS = re.compile(
    r"\W*(open|re-?opened|new|active|ongoing|unresolved|not (yet )?(resolved|fixed)|(under )?investigat|identified|"
    r"monitoring|triggered|acknowledged|firing|assigned|(work )?in[ _-]progress|wip|pending|on[ _-]hold|to ?do|triage|"
    r"won['’]?t (fix|do)|waiting|blocked)",
    re.IGNORECASE,
)
_BLANK = re.compile(
    r"[\W_]*((tb[acd]|t\.b\.[acd]|to ?do|n/?a|none|null|nil|unknown|pending|wip|ongoing|open|unresolved)"
    r"( yet)?[\W_]*)?",
    re.IGNORECASE,
)
# A text made of these words alone says when or whether it ended, and not how.
_NO_DEED = words(
    r"\d+[a-z]{,7}|\d+t\d+|(second|sec|minute|min|hour|hr|day|week)s?|[hms]|[ap]m|utc|gmt|[a-z]{1,2}[sd]t|cet|"
    r"one|two|three|four|five|six|ten|twenty|thirty|forty|fifty|half|few|several|about|approx\w*|around|roughly|"
    r"under|over|less|than|total|time|duration|m?tt[rdm]|took|lasted|to|in|within|after|at|on|of|by|an?|and|the|it|"
    r"was|is|has|been|now|fully|incident|issue|outage|service|status|resol\w+|recover\w*|repair\w*|restor\w+|"
    r"mitigat\w+|fix(ed)?|done|closed|completed?|solved|permanently|yes|no|duplicate|won|t|do|cannot|reproduce|"
    r"self|auto|itself|its|own|see|above|below|timeline|none|nothing|action|needed|required|taken|"
    r"jan\w*|feb\w*|march|april|may|june|july|aug\w*|sept\w*|oct\w*|nov\w*|december"
)
_PLANNED = words(
    r"^(we|the team|i) (will|should|need to|plan|intend|are (going|planning|working))|^we['’]ll|will be|"
    r"(is|are) (planned|scheduled|proposed|being)|^(proposed|planned|awaiting|waiting (for|on))|next steps?"
)
_NOT = r"(did|does|do|has|have|had|would)( not|n['’]t) (seem to |really |actually )?"
_DID_NOT_HELP = words(
    rf"{_NOT}(help(ed)?|make (a|any) difference|(fix|resolve|solve)d?)|(had|with) (no|little) effect|to no avail|"
    r"made no difference|without (success|effect|luck)|no luck|made (it|things|matters|the \w+) worse|"
    r"failed to (help|fix|resolve)|(neither|none|nothing)( \w+){,6} (helped|worked)|(was|were|proved) ineffective"
)
# These also describe symptoms ("login did not work"), so they count only beside a remedy.
_DID_NOT_WORK = words(
    rf"{_NOT}(work|change|improve|clear|stop)|unsuccessful(ly)?|no (change|improvement|effect)|changed nothing|"
    r"but (\w+ ){,4}(persist\w*|continue[sd]|remain(s|ed)|return(s|ed)|came back|still)"
)
_REMEDY = words(
    r"tr(y|ied|ying|ies)|attempt\w*|(restart|reboot|redeploy|revert|flush|clear|drain|kill|purg|scal|increas|rais|"
    r"disabl|recycl|bounc|delet)(e|es|s|ed|ing)?|roll(ed|ing|s)? ?back|fail(ed|ing)? ?over"
)
_REFERS_BACK = re.compile(r"(but |however,? |unfortunately,? )?(this|that|it|these|neither|none|no)\b", re.IGNORECASE)
_NEXT_CLAUSE = re.compile(r"; |,? (?:so|and then) (?=we|the team)|, (?:so|but|then) ")
_FILLER = words(r"\w{,2}|the|this|that|and|but|was|were|had|tr(y|ied|ying)|attempt\w*|again|all|our|first|then|which")
_CLOCK = re.compile(r"^[\W\d]*\d:\d\d(?::\d\d)?(?: ?[ap]m)?(?: [A-Z]{3,4}\b)?\W+")


class Remedies(NamedTuple):
    done: list[str]
    """The sentences that tell of something done and not said to have failed."""
    failed: list[str]
    still_open: bool


def is_blank(text: str) -> bool:
    """Whether it only holds the place of an answer, as "TBD" and "-" do."""
    return bool(_BLANK.fullmatch(text))


def is_open_status(status: str) -> bool:
    return bool(_OPEN_STATUS.match(status))


def read_remedies(sentences: Iterable[str], *, all_remedies: bool = True) -> Remedies:
    """`all_remedies` is false for a timeline or a summary, where most sentences are about something else."""
    done: list[str] = []
    failed: list[str] = []
    still_open, previous = False, ""
    for sentence in (_CLOCK.sub("", each) for each in sentences):
        refers_back = bool(previous and _REFERS_BACK.match(sentence))
        told = f"{previous} {sentence}" if refers_back else sentence
        beside_remedy = all_remedies or _REMEDY.search(told)
        failure = _DID_NOT_HELP.search(sentence) or (_DID_NOT_WORK.search(sentence) if beside_remedy else None)
        if STILL_OPEN.search(sentence) and not STATES_FIX.search(sentence):
            still_open = True
        if failure:
            clause = _NEXT_CLAUSE.search(sentence, failure.end())
            rest = sentence[clause.end() :] if clause else ""
            failed.append(told[: len(told) - len(sentence) + clause.start()] if clause else told)
            if refers_back and done[-1:] == [previous]:
                done.pop()
            sentence = rest[:1].upper() + rest[1:]
        if _tells_a_deed(sentence):
            done.append(sentence)
        previous = sentence
    return Remedies(done, failed, still_open and not any(map(STATES_FIX.search, done)))


def without_repeats(accounts: Iterable[list[str]]) -> list[str]:
    """The failed attempts of several parts of a report. One that an earlier part has told of is left out."""
    attempts: list[str] = []
    for account in accounts:
        told = [_stems(attempt) for attempt in attempts]
        for attempt in account:
            own = _stems(attempt)
            if not is_blank(attempt) and not any(2 * len(own & other) > min(len(own), len(other)) for other in told):
                attempts.append(attempt)
    return attempts


def _stems(attempt: str) -> set[str]:
    """The starts of the words that say what was tried, so that "restarted" meets "restarting"."""
    deed = _FILLER.sub(" ", _DID_NOT_WORK.sub(" ", _DID_NOT_HELP.sub(" ", attempt)))
    return {word[:4] for word in re.findall(r"\w+", deed.lower())}


def _tells_a_deed(sentence: str) -> bool:
    if is_blank(sentence) or HEDGED.search(sentence) or _PLANNED.search(sentence):
        return False
    if STILL_OPEN.search(sentence) and not STATES_FIX.search(sentence):
        return False
    return sentence.endswith(":") or bool(re.search(r"\w", _NO_DEED.sub("", sentence)))
