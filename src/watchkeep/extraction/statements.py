"""Finding the departures, new roles and approvals that English sentences assert. People and firms stay in words."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Literal, NamedTuple

from watchkeep.extraction.days import day_named
from watchkeep.notes.assertions import is_asserted, plain, sentences


class Statement(NamedTuple):
    kind: Literal["left", "joined", "role", "approved"]
    who: str
    """The words that end in its subject: a name, a pronoun, or several joined by "and". Empty if it has none."""
    what: str
    """The firm, if one is named; the role; or what was approved."""
    day: date | None
    start: int
    end: int
    """Where its sentence lies."""


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


# Only these may stand between a subject and its verb, so "not", "might" and "wants to" break the match.
_AUXILIARIES = _pattern(
    r"(?:'(?:s|m|ve|re|ll)|(?: (?:has|have|had|is|am|are|was|were|will|be|been|got|going to|about to|decided to|due to"
    r"|just|now|already|recently|sadly|unfortunately|actually|officially|finally|also|both|since|indeed|then|formally"
    r"|verbally|apparently|hereby|soon)))*\s*$"
)
_ASIDE = re.compile(r"\s*(?:\([^()]*\)|, (?:our|the|my|your|their|who|whom|from) [^,]+,|,? who)\s*$")
_AHEAD = _pattern(r"\b(?:will|going to|is|am|are|starts|joins|leaves|takes|retires|becomes|decided)\b|'(?:ll|m|re)\b")
_CLAUSE_END = _pattern(r"[,;:!?(](?!\d| \d{4})|\.(?:\s*$)|\s[-–—]+\s|—| (?:and|but|so|which|because|after|while) ")
_TIME_BEGINS = (
    r"(?:in|on|at|as of|as from|since|from|effective|starting|back in|earlier|last|next|this|end|mid|early|late"
    r"|yesterday"
    r"|today|tomorrow|recently|now|already|for good|going forward|(?:a|one|two|three|four|five|six|some|several|\d+)"
    r" (?:\w+ ){0,2}(?:ago|back))\b"
)

_FIRM = r"(?P<firm>(?!(?:a|an|the|for|to|at|as|us|it|his|her|my)\b)(?:[\w&.'-]+)(?: [\w&.'-]+){0,3}?)"
_HERE = r"(?:us|here|(?:the|our|this) (?:company|firm|business|organi[sz]ation|group|bank|agency))"
_THEN = rf"(?=\s*$| (?:{_TIME_BEGINS}|any ?more|any longer|to \w+|for \w+|as \w+))"
_LEAVES = r"(?:left|leaving|leaves?|departed|departing)"
_DEPARTURES = [
    _pattern(rf"\b(?:{source})")
    for source in (
        rf"(?:{_LEAVES}|quit|quitting|(?:resign|retir|mov)(?:ed|ing)(?: on)? from)(?! {_TIME_BEGINS}) (?:{_HERE}"
        rf"|{_FIRM}){_THEN}",
        r"(?:no longer|(?:does|do|is|am|are)(?: not|n't)(?=.* any ?(?:more|longer))|not(?=.* any ?(?:more|longer)))"
        rf" (?:(?:works?|working|employed)(?: (?:at|for|with|by))?|with|at|part of) (?:{_HERE}|{_FIRM}){_THEN}",
        r"(?:resigned|resigning|quit|retired|retiring|retires|let go|laid off|fired|made redundant"
        r"|(?:handed in|gave|given) (?:(?:his|her|my|their) )?(?:notice|resignation))"
        rf"(?=\s*$| (?!on (?:the|a)\b|in (?:the|a)\b|at (?:the|a) (?!end)|from (?!\d)){_TIME_BEGINS})",
        rf"{_LEAVES} (?:to (?:join|work|pursue|start|found)|for (?:a competitor|good|(?:a new|another) (?:job|role"
        r"|company)))",
    )
]
_BARE_LEAVING = _pattern(rf"\b{_LEAVES}(?=\s*$| {_TIME_BEGINS})")
_LEAVING_NOUN = _pattern(
    rf"(?P<own>\bmy|\bhis|\bher|'s?) (?:departure|resignation|retirement|(?:last|final) (?:working )?day)"
    rf"(?: (?:at|with|from) (?:{_HERE}|{_FIRM}(?=\s*$| (?:is|was|will|{_TIME_BEGINS}))))?"
)
_JOINS = _pattern(
    rf"\b(?:joined|joining|joins|moved (?:over |on )?to|gone to|{_LEAVES} for|now (?:works|work|working) (?:at|for)"
    rf"|now (?:at|with)) {_FIRM}{_THEN}"
)
_FOR_A_WHILE = _pattern(
    r"\b(?:holidays?|vacation|trip|travel\w*|flight|airport|train|sabbatical|(?:on|parental|maternity|paternity|sick"
    r"|annual) leave|back (?:on|by|at)|be back|return\w*|office|conference|meeting|call|early|gate|before)\b"
)
_FOR_GOOD = _pattern(r"\b(?:successor|replace\w*|(?:tak\w+|took) over|new (?:job|role|contact)|farewell|handover)\b")
_WITHIN_DAYS = _pattern(r"\b(?:yesterday|today|tomorrow|\w+day|week)\b")

_TITLE_WORD = _pattern(
    r"\b(?:head|chief|(?-i:C[A-Z]{1,2}O|[SE]?VP|GM|MD)|c[etfoi]o|vp|president|director|manager|lead|officer|champion"
    r"|sponsor|buyer|signer|signatory|decision.maker|contact|(?:account|product|budget|project|business) owner|engineer"
    r"|architect|analyst|counsel|controller|administrator|executive|partner|chair\w*)\b"
)
_NO_TITLE = _pattern(r"\b(?:\w+ing (?:for|on|to|with)|with|to|the|a|an|my|not|no|in|on|that)\b")
_TITLE = (
    rf"(?:(?:the|our|your|their|a|an) )?(?:new )?(?P<title>[\w&/' -]{{2,60}}?)(?: role| position)?(?=\s*$"
    rf"| {_TIME_BEGINS}| (?:here|for (?:us|you|this)))"
)
_NEW_ROLES = [
    _pattern(rf"(?:{source})")
    for source in (
        r"\b(?:promoted to|(?:appointed|named)(?: as)?|became|becomes?|becoming|(?:moved|stepped|moving|stepping) into"
        r"(?: (?:a|the) (?:new )?(?:role|position) (?:as|of))?|(?:(?:took|takes?|taken|taking) over(?: from [\w ]+?)?"
        r"|(?:replac|succeed)\w* [\w ]+?|(?:start|join)\w*(?: us)?|step\w+ (?:in|up)) as) " + _TITLE,
        r"(?:\b(?:is|am)|'s|'m) (?:now |(?=(?:the|our|your|their) new ))" + _TITLE,
        r"(?:\bwill|'ll) be (?=(?:the|our|your|their) )" + _TITLE,
    )
]
_ROLE_FIRST = _pattern(
    rf"\b(?:(?:our|the|your) new (?P<title>[\w&/ -]{{2,60}}?) (?:is|will be) (?P<who>[\w.' -]+?)(?=\s*$"
    rf"| {_TIME_BEGINS})"
    rf"|my new (?:role|title|position) is (?P<mine>[\w&/ -]{{2,60}}?)(?=\s*$| {_TIME_BEGINS}))"
)

_BUSINESS = _pattern(
    r"\b(?:discount|budget|renewal|contract|deal|exception|terms|pric\w+|order|PO|quote|proposal|extension"
    r"|credit|refund"
    r"|waiver|DPA|MSA|NDA|SOW|agreement|(?:security|legal) review|purchase|upgrade|expansion|pilot|seats|licen[cs]es"
    r"|spend|offer|uplift|invoice)s?\b|\d ?% off"
)
_THING = (
    rf"(?P<thing>.{{2,120}}?)(?=\s*$| (?!on the|in the|from|at \d|at [$€£]|this (?!week|morning|month)){_TIME_BEGINS})"
)
_APPROVES = _pattern(
    r"\b(?:approved?|signed off(?: on)?|okayed|ok'd|green-?lit|authori[sz]ed"
    r"|(?:gave|given) (?:us )?(?:the|his|her|their) (?:green light|go-ahead|approval|sign-off) (?:for|on|to)) "
    rf"(?!by\b){_THING}"
)
_IS_APPROVED = _pattern(
    r"(?:\b(?:is|are|was|were|got|(?:has|have)(?: \w+ly| now| just)? been)|'s been)(?: \w+ly| now| just)?"
    r" (?:approved|signed off|authori[sz]ed)(?P<figure> (?:at|for) \S*\d\S*)?(?: by (?P<by>[\w.' -]+?)(?=\s*$"
    rf"| {_TIME_BEGINS}| for))?"
)
_HAS_APPROVAL = _pattern(
    r"(?:\b(?:got|have|has|received) (?:the |final )*(?:green light|go-ahead|approval|sign-off)"
    rf"(?: from (?P<by>[\w.' -]+?))? (?:for|on)|^approved:) {_THING}"
)

_GATE = _pattern(
    r"\b(?:left|leav|depart|quit|resign|retir|longer|any ?more|let go|laid|fired|redundant|notice|(?:last"
    r"|final) \w* ?day"
    r"|join|mov|gone|now|new|promot|appoint|named|bec[ao]m|step|over|replac|succeed|start|will be|ll be|approv|sign"
    r"|okay|ok'd|green|authori|go-ahead)"
)
"""A text without one of these words holds no statement."""


def statements_in(text: str, today: date) -> Iterator[Statement]:
    """`today` is the day on which it was said."""
    for start, end in sentences(text):
        if not _GATE.search(sentence := plain(text[start:end])):
            continue
        for begin, stop in _clauses(sentence):
            # Patterns end where their clause does, and may look back over the whole sentence.
            upto = sentence[:stop]
            readings = (*_departures(upto, begin, text, today), *_roles(upto, begin), *_approvals(upto, begin))
            for kind, who, what, verb in readings:
                lead = len(_subject(sentence[: verb.start()]))
                if is_asserted(sentence, lead, verb.end()):
                    ahead = bool(_AHEAD.search(sentence, min(lead, verb.start()), stop))
                    # "In July, Jonas left" has its date in front, and "as of June" may follow a comma.
                    words = sentence[begin:stop].replace(what, "") if kind == "approved" else sentence[begin:stop]
                    day = day_named(words, today, ahead=ahead) or _day_aside(sentence, begin, stop, today, ahead)
                    yield Statement(kind, who, what.strip(), day, start, end)


def _clauses(sentence: str) -> Iterator[tuple[int, int]]:
    begin = 0
    for found in _CLAUSE_END.finditer(sentence):
        if not (found[0] == ":" and sentence[:9].lower() == "approved:"):
            yield begin, found.start()
            begin = found.end()
    yield begin, len(sentence)


def _day_aside(sentence: str, begin: int, stop: int, today: date, ahead: bool) -> date | None:
    asides = [sentence[:begin], _CLAUSE_END.split(sentence[stop:].lstrip(", ("))[0]]
    short = (words for words in asides if re.match(_TIME_BEGINS, words, re.IGNORECASE) and len(words.split()) < 7)
    return next(filter(None, (day_named(words, today, ahead=ahead) for words in short)), None)


def _subject(lead: str) -> str:
    """The words before a verb, less its auxiliaries and any aside such as ", our CTO,"."""
    return _ASIDE.sub("", _AUXILIARIES.sub("", lead.rstrip(), count=1))


_Reading = tuple[Literal["left", "joined", "role", "approved"], str, str, re.Match[str]]


def _departures(upto: str, begin: int, text: str, today: date) -> Iterator[_Reading]:
    for pattern in _DEPARTURES:
        if verb := pattern.search(upto, begin):
            yield "left", _subject(upto[: verb.start()]), verb.groupdict().get("firm") or "", verb
            return
    if verb := _JOINS.search(upto, begin):
        yield "joined", _subject(upto[: verb.start()]), verb["firm"], verb
    elif _FOR_A_WHILE.search(upto, begin):
        return
    elif verb := _LEAVING_NOUN.search(upto, begin):
        who = {"my": "I", "his": "he", "her": "she"}.get(verb["own"].lower(), upto[: verb.start()])
        if "day" not in verb[0] or verb[0].lower().split()[-1] != "day" or not _FOR_A_WHILE.search(text):
            yield "left", who, verb["firm"] or "", verb
    elif verb := _BARE_LEAVING.search(upto, begin):
        # "Jonas left" may be about a room. A distant date, "since" or talk of a successor makes it about a job.
        distant = day_named(upto, today, ahead=False) and not _WITHIN_DAYS.search(upto)
        regret = re.search(r"\b(?:since|now that|sadly|unfortunately)\b", upto[: verb.start()], re.IGNORECASE)
        returning = re.search(r"\b(?:be back|back (?:on|by)|return\w*|holidays?|vacation)\b", text, re.IGNORECASE)
        if (distant or regret or _FOR_GOOD.search(text)) and not returning:
            yield "left", _subject(upto[: verb.start()]), "", verb


def _roles(upto: str, begin: int) -> Iterator[_Reading]:
    if verb := _ROLE_FIRST.search(upto, begin):
        if _is_title(title := verb["title"] or verb["mine"]):
            yield "role", verb["who"] or "I", title, verb
        return
    for pattern in _NEW_ROLES:
        if (verb := pattern.search(upto, begin)) and _is_title(verb["title"]):
            yield "role", _subject(upto[: verb.start()]), verb["title"], verb
            return


def _is_title(words: str) -> bool:
    return bool(_TITLE_WORD.search(words)) and not _NO_TITLE.search(words) and len(words.split()) <= 7


def _approvals(upto: str, begin: int) -> Iterator[_Reading]:
    if verb := _IS_APPROVED.search(upto, begin):
        thing = re.split(r"\bthat ", upto[begin : verb.start()])[-1].strip() + (verb["figure"] or "")
        who = verb["by"] or ""
    elif verb := _HAS_APPROVAL.search(upto, begin):
        thing, who = verb["thing"], verb["by"] or ""
    elif verb := _APPROVES.search(upto, begin):
        thing, who = verb["thing"], _subject(upto[: verb.start()])
        # Only "I approve" grants in the present tense, and "the approved budget" reports nothing.
        promise = verb[0].lower().startswith("approve ") and not re.search(
            r"\b(?:I|we)(?: hereby)? $", upto[: verb.start()], re.I
        )
        if promise or re.search(
            r"\b(?:the|an?|our|your|be|to|get|getting)\s*$|-$", upto[: verb.start()], re.IGNORECASE
        ):
            return
    else:
        return
    if _BUSINESS.search(thing) and not re.match(r"no\b", thing, re.IGNORECASE):
        yield "approved", who, re.sub(r"^(?:The|An?|Our|Your)\b", lambda word: word[0].lower(), thing), verb
