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
_WHEN = _pattern(r"\bwhen(?:ever)?\b")
_CLAUSE_END = _pattern(r"[,;:!?(](?!\d| \d{4})|\.(?:\s*$)|\s[-–—]+\s|—| (?:and|but|so|which|because|after|while) ")
_TIME_BEGINS = (
    r"(?:in|on|at|as of|as from|since|from|effective|starting|back in|earlier|last|next|this|end|mid|early|late"
    r"|yesterday|today|tomorrow|recently|now|already|for good|going forward|over the"
    r"|(?:a|one|two|three|four|five|six|some|several|\d+) (?:\w+ ){0,2}(?:ago|back))\b"
)
_ENDS = rf"\s*$| {_TIME_BEGINS}"
"""A phrase is over at the end of its clause, or where a time begins."""

# Departures

_FIRM = r"(?P<firm>(?!(?:a|an|the|for|to|at|as|us|it|his|her|my)\b)[\w&.'-]+(?: [\w&.'-]+){0,3}?)"
_HERE = r"us|here|(?:the|our|this) (?:company|firm|business|organi[sz]ation|group|bank|agency)"
_EMPLOYER = rf"(?:{_HERE}|{_FIRM})(?={_ENDS}| any ?more| any longer| (?:to|for|as) )"
_LEAVES = r"(?:left|leaving|leaves?|departed|departing|mov(?:ed|ing) on)"
_NO_LONGER = r"(?:no longer|(?:(?:does|do|is|am|are)(?: not|n't)|not)(?=.* any ?(?:more|longer)))"
_DEPARTURES = [
    _pattern(rf"\b(?:{source})")
    for source in (
        rf"(?:(?:resign|retir|mov)(?:ed|ing)(?: on)? from|{_LEAVES}|quit|quitting|parted ways with)"
        rf"(?! {_TIME_BEGINS}) {_EMPLOYER}",
        rf"{_NO_LONGER} (?:(?:works?|working|employed)(?: (?:at|for|with|by))? |with |at |part of |(?=here))"
        + _EMPLOYER,
        r"(?:resigned|resigning|quit|retired|retiring|retires|let go|laid off|fired|made redundant"
        r"|(?:handed in|gave|given) (?:(?:his|her|my|their) )?(?:notice|resignation))"
        rf"(?! (?:on|in|at) (?:the|a) (?!end|summer|spring|autumn|fall|winter)| from \D)(?={_ENDS})",
        rf"{_LEAVES} (?:to (?:join|work|pursue|found)"
        r"|(?:for|to) (?:a competitor|good|(?:a new|another) (?:job|role|company|firm|opportunity)))",
    )
]
_BARE_LEAVING = _pattern(rf"\b{_LEAVES}(?={_ENDS})")
_LEAVING_NOUN = _pattern(
    r"(?P<own>\bmy|\bhis|\bher|'s?) (?:departure|resignation|retirement|(?P<day>(?:last|final) (?:working )?"
    r"(?:day|week)))"
    rf"(?P<where> (?:at|with|from) (?:{_HERE}|{_FIRM}(?={_ENDS}| is| was| will)))?"
)
_JOINS = _pattern(
    rf"(?:\b(?:joined|joining|joins|moved (?:over |on )?to|gone to|{_LEAVES} for|now (?:(?:works?|working) )?"
    r"(?:at|for|with)|(?:accepted|took|taken|started) (?:a|an) (?:new )?(?:job|position|role|offer) (?:at|with))"
    rf"|(?:'s|\b(?:is|works)) at(?=.* now$)) {_FIRM}(?={_ENDS}| as )"
)
_FOR_A_WHILE = _pattern(
    r"\b(?:holidays?|vacation|trip|travel\w*|sabbatical|(?:on|parental|maternity|paternity|sick|annual) leave"
    r"|back (?:on|by|at)|be back|return(?:ing)? on|(?:I|we)(?: will|'ll)? return|away|absence|out (?:of|until)"
    r"|meantime)\b"
)
_OF_A_VISIT = _pattern(r"\b(?:flight|airport|train|in the office|conference|early$|day before|at \d\d?(?:[ap]m)?)\b")
_FOR_GOOD = _pattern(r"\b(?:successor|replace\w*|(?:tak\w+|took) over|new (?:job|role|contact)|farewell|handover)\b")
_REGRET = _pattern(r"\b(?:since|now that|sadly|unfortunately|(?:bad|sad) news)\b")
_WITHIN_DAYS = _pattern(r"\b(?:yesterday|today|tomorrow|\w+day|week)\b")
_A_WHILE_AGO = _pattern(r"\b(?:summer|spring|autumn|fall|winter|(?:a while|some time|months) (?:ago|back))\b")

# Roles

_TITLE_WORD = _pattern(
    r"\b(?:head|chief|(?-i:C[A-Z]{1,2}O|[SE]?VP|GM|MD)|c[etfoi]o|vp|president|director|manager|lead|officer|champion"
    r"|sponsor|buyer|signer|signatory|decision.maker|contact|(?:account|product|budget|project|business) owner|engineer"
    r"|architect|analyst|counsel|controller|administrator|executive|partner|chair\w*)\b"
)
_NO_TITLE = _pattern(r"\b(?:\w+ing (?:for|on|to|with)|with|to|the|a|an|my|not|no|in|on|that)\b")
_TITLE = (
    r"(?:(?:the|our|your|their|a|an) )?(?:new )?(?P<title>[\w&/' -]{2,60}?)(?: role| position)?"
    rf"(?={_ENDS}| here| for (?:us|you|this))"
)
_NEW_ROLES = [
    _pattern(source + _TITLE)
    for source in (
        r"\b(?:promoted to|(?:appointed|named)(?: as)?|(?<=been )made|(?<=was )made|became|becomes?|becoming) ",
        r"\b(?:moved|stepped|moving|stepping) into(?: (?:a|the) (?:new )?(?:role|position) (?:as|of))? ",
        r"\b(?:(?:took|takes?|taken|taking) over(?: from [\w ]+?)?|(?:replac|succeed)\w* [\w ]+?"
        r"|(?:start|join)\w*(?: us)?|step\w+ (?:in|up)) as ",
        r"(?:\b(?:is|am)|'s|'m) (?:now |(?=(?:the|our|your|their) new ))",
        r"(?:\bwill|'ll) be (?=(?:the|our|your|their) )",
        r"'s new (?:role|title|position) is ",
    )
]
_NOW_LEADS = _pattern(
    rf"\bnow (?P<title>(?:heads|leads|runs|manages)(?: up)?(?: [\w&-]+){{1,3}}? (?:team|department|unit))(?={_ENDS})"
)
_ROLE_FIRST = _pattern(
    rf"\b(?:our|the|your) new (?P<title>[\w&/ -]{{2,60}}?) (?:is|will be) (?P<who>[\w.' -]+?)(?={_ENDS})"
    rf"|\bwelcome (?P<welcomed>[\w.' -]+?),? as (?:our|the|your) new (?P<post>[\w&/ -]{{2,60}}?)(?={_ENDS})"
    rf"|\bmy new (?:role|title|position) is (?P<mine>[\w&/ -]{{2,60}}?)(?={_ENDS})"
)

# Approvals

_BUSINESS = _pattern(
    r"\b(?:discount|budget|renewal|contract|deal|exception|terms|pric\w+|order|PO|quote|proposal|extension|credit"
    r"|refund|waiver|DPA|MSA|NDA|SOW|agreement|(?:security|legal) review|purchase|upgrade|expansion|pilot|seats"
    r"|licen[cs]es|spend|offer|uplift|invoice)s?\b|\d ?% off"
)
# "A discount on the renewal" and "the budget at 150k" go on, though "on" and "at" can begin a time.
_THING = rf"(?P<thing>.{{2,120}}?)(?! (?:on the|in the|from|at [\d$€£]|this (?!week|morning|month)))(?={_ENDS})"
_CONSENT = r"(?:green light|go-ahead|approval|sign-off)"
_APPROVES = _pattern(
    r"\b(?:approved|(?:(?<=\bI )|(?<=\bwe )|(?<=hereby ))approve|signed off(?: on)?|okayed|ok'd|green-?lit"
    r"|authori[sz]ed"
    rf"|(?:gave|given) (?:us )?(?:the|his|her|their) {_CONSENT} (?:for|on|to)) (?!by\b){_THING}"
)
_AS_AN_ADJECTIVE = _pattern(r"(?:\b(?:the|an?|our|your|be|to|get|getting)\s*|-)$")
_IS_APPROVED = _pattern(
    r"(?:(?:\b(?:is|are|was|were|got|(?:has|have)(?: \w+ly| now| just)? been)|'s been)(?: \w+ly| now| just)?"
    r" (?:approved|signed off|authori[sz]ed)|^[\w%]+(?: \w+)?(?<! not)(?<! be)\b(?P<terse> approved)(?=$| by))"
    rf"(?P<figure> (?:at|for) \S*\d\S*)?(?: by (?P<by>[\w.' -]+?)(?={_ENDS}| for))?"
)
_HAS_APPROVAL = _pattern(
    rf"(?:\b(?:got|have|has|received) (?:the |final )*{_CONSENT}(?: from (?P<by>[\w.' -]+?))? (?:for|on)|^approved:)"
    rf" {_THING}"
)
_LAPSED = _pattern(r"\b(?:expired|lapsed|withdr[ae]wn?|revoked|reversed)\b")

# A sentence without one of these holds no statement, and most have none.
_GATE = _pattern(
    r"\b(?:left|leav|depart|quit|resign|retir|longer|any ?more|let go|laid|fired|redundant|notice|last|final|join|mov"
    r"|gone|parted|welcome|accepted|took|tak|now|new|promot|appoint|named|made|bec[ao]m|step|replac|succeed"
    r"|start|will be|ll be"
    r"|approv|sign|okay|ok'd|green|authori|go-ahead)"
)


def statements_in(text: str, today: date) -> Iterator[Statement]:
    """`today` is the day on which it was said."""
    for start, end in sentences(text):
        if not _GATE.search(sentence := plain(text[start:end])):
            continue
        for begin, stop in _clauses(sentence):
            # Patterns end where their clause does, and may look back over the whole sentence.
            upto = sentence[:stop]
            readings = (
                *_departures(upto, begin, text, today),
                *_roles(upto, begin, text),
                *_approvals(upto, begin, sentence),
            )
            for kind, who, what, verb in readings:
                lead = len(_subject(sentence[: verb.start()]))
                ahead = bool(_AHEAD.search(sentence, lead, stop))
                # "When it is approved" has not happened, and "when he left" has.
                if is_asserted(sentence, lead, verb.end()) and not (ahead and _WHEN.search(sentence, begin, lead)):
                    # "In July, Jonas left" has its date in front, and "as of June" may follow a comma.
                    words = sentence[begin:stop].replace(what, "") if kind == "approved" else sentence[begin:stop]
                    day = _day(words, today, ahead) or _day_aside(sentence, begin, stop, today, ahead)
                    yield Statement(kind, who, what.strip(), day, start, end)


def _clauses(sentence: str) -> Iterator[tuple[int, int]]:
    begin = 0
    for found in _CLAUSE_END.finditer(sentence):
        if not (found[0] == ":" and sentence[:9].lower() == "approved:"):
            yield begin, found.start()
            begin = found.end()
    yield begin, len(sentence)


def _day(words: str, today: date, ahead: bool) -> date | None:
    """The tense says which July is meant, except in "is gone since July" and "was promoted, effective July"."""
    past, coming = (day_named(words, today, ahead=direction) for direction in (False, True))
    if past and coming and re.search(r"\b(?:effective|as of|starting)\b", words, re.IGNORECASE):
        return min(past, coming, key=lambda day: abs(day - today))
    return coming if ahead and not re.search(r"\b(?:since|no longer|now|last(?! day| work))\b", words, re.I) else past


def _day_aside(sentence: str, begin: int, stop: int, today: date, ahead: bool) -> date | None:
    asides = [sentence[:begin], _CLAUSE_END.split(sentence[stop:].lstrip(", ("))[0]]
    short = (words for words in asides if re.match(_TIME_BEGINS, words, re.IGNORECASE) and len(words.split()) < 7)
    return next(filter(None, (_day(words, today, ahead) for words in short)), None)


def _subject(lead: str) -> str:
    """The words before a verb, less its auxiliaries and any aside such as ", our CTO,"."""
    return _ASIDE.sub("", _AUXILIARIES.sub("", lead.rstrip(), count=1))


_Reading = tuple[Literal["left", "joined", "role", "approved"], str, str, re.Match[str]]


def _departures(upto: str, begin: int, text: str, today: date) -> Iterator[_Reading]:
    if _OF_A_VISIT.search(upto, begin):
        return
    for pattern in _DEPARTURES:
        if verb := pattern.search(upto, begin):
            yield "left", _subject(upto[: verb.start()]), verb.groupdict().get("firm") or "", verb
            return
    away = _FOR_A_WHILE.search(text)
    if verb := _JOINS.search(upto, begin):
        yield "joined", _subject(upto[: verb.start()]), verb["firm"], verb
    elif verb := _LEAVING_NOUN.search(upto, begin):
        who = {"my": "I", "his": "he", "her": "she"}.get(verb["own"].lower(), upto[: verb.start()])
        if verb["where"] or not away:
            yield "left", who, verb["firm"] or "", verb
    elif (verb := _BARE_LEAVING.search(upto, begin)) and not away:
        # "Jonas left" may be about a room. A distant date, regret or talk of a successor makes it about a job.
        distant = _A_WHILE_AGO.search(upto) or (day_named(upto, today, ahead=False) and not _WITHIN_DAYS.search(upto))
        if distant or _REGRET.search(upto, 0, verb.start()) or _FOR_GOOD.search(text):
            yield "left", _subject(upto[: verb.start()]), "", verb


def _roles(upto: str, begin: int, text: str) -> Iterator[_Reading]:
    if verb := _NOW_LEADS.search(upto, begin):
        yield "role", _subject(upto[: verb.start()]), verb["title"], verb
    elif verb := _ROLE_FIRST.search(upto, begin):
        if _is_title(title := verb["title"] or verb["post"] or verb["mine"]):
            yield "role", verb["who"] or verb["welcomed"] or "I", title, verb
    else:
        found = (verb for pattern in _NEW_ROLES if (verb := pattern.search(upto, begin)) and _is_title(verb["title"]))
        # Whoever is "your contact" in an out-of-office reply only stands in.
        if (verb := next(found, None)) and not ("contact" in verb["title"] and _FOR_A_WHILE.search(text)):
            yield "role", _subject(upto[: verb.start()]), verb["title"], verb


def _is_title(words: str) -> bool:
    return bool(_TITLE_WORD.search(words)) and not _NO_TITLE.search(words) and len(words.split()) <= 7


def _approvals(upto: str, begin: int, sentence: str) -> Iterator[_Reading]:
    if verb := _IS_APPROVED.search(upto, begin):
        words = upto[begin : verb.start("terse") if verb["terse"] else verb.start()]
        thing, who = words.rpartition("that ")[2].strip() + (verb["figure"] or ""), verb["by"] or ""
    elif verb := _HAS_APPROVAL.search(upto, begin):
        thing, who = verb["thing"], verb["by"] or ""
    elif (verb := _APPROVES.search(upto, begin)) and not _AS_AN_ADJECTIVE.search(upto[: verb.start()]):
        thing, who = verb["thing"], _subject(upto[: verb.start()])
        if not who and not re.match(r"(?:the|an?|your)\b|\d", thing):
            return
    else:
        return
    if _BUSINESS.search(thing) and not re.match(r"no\b", thing, re.IGNORECASE) and not _LAPSED.search(sentence):
        yield "approved", who, re.sub(r"^(?:The|An?|Our|Your)\b", lambda word: word[0].lower(), thing), verb
