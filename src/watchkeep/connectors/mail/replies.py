"""What the sender of a mail newly wrote: the text without quotations, history, signature and footers."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

_ANY_CASE = re.IGNORECASE
_QUOTED = re.compile(r"\s{0,4}>(?![=\d])")
_WROTE = re.compile(
    r"\b(?:wrote|writes|schrieb|a écrit|escribió|ha scritto|escreveu|schreef|skrev|kirjoitti|napisał|napsal"
    r"|писал|пишет)|写道|書きました|작성",
    _ANY_CASE,
)
_ADDRESS = re.compile(r"\w@\w|\w at [\w-]+\.\w")
_ADDRESS_WORDS = re.compile(r" at (?=[\w-]+\.\w)")
_DATE = re.compile(r"\d:\d\d|\b(?:19|20)\d\d(?!\d)|\d/\d\d?/\d")
_OPENS_ATTRIBUTION = re.compile(r"(?:On|Am|Le|El|Il|Em|Op|Den|På|W dniu|Dne|At|在) .*\d|\d{1,4}[-./年 ]")
_UNPUNCTUATED = re.compile(r"\w> (?:wrote|schrieb)\b.*\d$|^On .*\d.* wrote\.*$")
_ENDS_SENTENCE = re.compile(r"\w{4}[.!?]$|[%\d][.!?]$")
_COLONS = (":", "\uff1a")
_HISTORY = re.compile(
    r"\s*(?:[-_=]{2,} ?(?:original|forwarded|ursprüngliche|weitergeleitete|message d|message tr|mensaje|messaggio"
    r"|mensagem|oorspronkelijk|reply message|next part|исходное|原始).*[-_=]{2,}|Begin forwarded message:"
    r"|-{2,} .*(?:wrote|schrieb|a écrit|escribió).*(?:-{2,}|:)|#+-? ?Please type your reply above.*)\s*$",
    _ANY_CASE,
)
_FROM = re.compile(r"\s*\*?(?:From|Von|De|Da|Van|Från|Fra|Od|От|发件人|差出人)\s?[:\uff1a]", _ANY_CASE)
_OTHER_HEADER = re.compile(
    r"\s*\*?(?:Sent|Date|Subject|Gesendet|Datum|Betreff|Envoyé|Objet|Enviado(?: el)?|Enviada em|Fecha|Asunto|Inviato"
    r"|Oggetto|Verzonden|Skickat|Sendt|Отправлено|发送时间|送信日時)\s?[:\uff1a]",
    _ANY_CASE,
)
_RULE = re.compile(r"\s*[-_=*]{5,}\s*$")
_TAGLINE = re.compile(
    r"\s*(?:Sent (?:from|via|with) (?:my )?(?:i[Pp]|Android|Samsung|Galaxy|BlackBerry|Outlook|Mail|Yahoo|Proton|Gmail"
    r"|Superhuman|Pixel|(?:mobile|smart|cell)? ?(?:phone|device)|mobile|tablet)[^.!?]{0,40}"
    r"(?:[.,].{0,30}(?:typos|brevity).*|\.)?"
    r"|Get Outlook for .*|Von meinem .{1,30} gesendet\.?|(?:Envoyé de mon|Enviado desde mi|Enviado do meu|Inviato da"
    r"|Verzonden vanaf mijn) .{1,30}|\[(?:cid|image):.*\]|\[\[alternative HTML version deleted\]\]"
    r"|(?:CAUTION|WARNING|\[?EXTERNAL\]?):? This (?:e-?mail|message) (?:originated|came|is) from .*)\s*$"
)
_FOOTER = re.compile(
    r"\s*(?:You(?: are|'re)? receiv\w+ this (?:message|e-?mail) because|To unsubscribe\b|\S+ mailing list\s*$"
    r"|(?:CONFIDENTIALITY NOTICE|DISCLAIMER)\b|(?:This|The information (?:contained )?in this) (?:e-?mail|message)"
    r".{0,80}(?:is|are|may be|may contain|contains?) (?:strictly )?(?:confidential|privileged|intended (?:solely|only))"
    r"|Diese E-Mail .{0,40}vertraulich|An? (?:HTML|non-text) attachment was scrubbed)",
    _ANY_CASE,
)
_SIGN_OFF = re.compile(
    r"\s*(?:(?:(?:with )?(?:best|kind|warm|warmest|many|all the) )?(?:regards|wishes|thanks|best)|thank you|cheers|br"
    r"|thanks (?:again|and regards|& regards)|(?:yours )?sincerely|yours|talk soon|cordialement|saludos|[vlb]g|mfg"
    r"|(?:mit )?(?:(?:freundliche|beste|viele|liebe|herzliche)n? )?(?:grü(?:ß|ss)en?|gruß)|met vriendelijke groet)"
    r"(?:[,.!]?|, (?-i:[A-Z])\w+)\s*$",
    _ANY_CASE,
)
_POSTSCRIPT = re.compile(r"\s*P\.? ?P?\.?S\b")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")
_FORWARD = re.compile(r"forwarded|weitergeleitet|transféré|reenviado|inoltrato", _ANY_CASE)
_HEADER = re.compile(r"\s*\*?([^\W\d][\w -]{0,15}?)\s?[:\uff1a]\*?\s*(.*)")
_SUBJECT = re.compile("subject|betreff|objet|asunto|oggetto|onderwerp", _ANY_CASE)
_QUESTION = re.compile(r"[^.!?]{3,200}\?$")
_ANSWER_BEGINS = re.compile(r"[^.!?]{1,30}")
_POINTS_BELOW = re.compile(r"(?i)\b(?:answers?|comments?|responses?|replies)\b.{0,20}\b(?:below|in-?line|in red)")
_MOST_ANSWERS = 50
_WRAPPED_FROM = 55
_SIGNATURE_LINES = 10


class Forwarded(NamedTuple):
    sender: str
    subject: str
    headers: str
    """All the others, among which is its date."""
    body: str


def newly_written(body: str, sender: str | None = None) -> str:
    """Answers above, below and between quotations are all kept, as paragraphs."""
    lines = _lines(body)
    own = _without_signature(_without_quotations(lines), sender)
    own += [line for _, answer in _tagged_answers(lines, sender) for line in ("", answer)]
    return re.sub(r"\n{3,}", "\n\n", _unwrapped(own)).strip()


def questions_answered(body: str, sender: str | None) -> dict[str, str]:
    """Each quoted question that has an answer right after it, by how that begins."""
    lines, quoted = _lines(body), ""
    pairs = list(_tagged_answers(lines, sender))
    for line in filter(None, lines[: _history(lines)]):
        if _QUOTED.match(line):
            quoted = f"{quoted[-300:]} {line.lstrip('> ')}".strip()
        elif quoted:
            pairs.append((quoted, line))
            quoted = ""
    matches = (
        (_ANSWER_BEGINS.match(answer), _QUESTION.search(before[-300:])) for before, answer in pairs[:_MOST_ANSWERS]
    )
    found = [(begins[0].strip(), asks[0].strip()) for begins, asks in matches if begins and asks]
    # Of two answers that begin alike, such as "Yes", nothing would tell which question is whose.
    return {one: question for one, question in found if sum(other.startswith(one) for other, _ in found) == 1}


def has_lost_answers(body: str, sender: str | None) -> bool:
    """Whether it points to answers within the earlier mail, where only a colour sets them apart."""
    lines = _lines(body)
    own = "\n".join(lines[: (start := _history(lines))])
    return bool(_POINTS_BELOW.search(own)) and start < len(lines) and not any(_tagged_answers(lines, sender))


def forwarded(body: str, *, by_subject: bool) -> Forwarded | None:
    """The mail that this one passes on. Outlook marks that only in the subject, and Apple Mail quotes it."""
    lines = _lines(body)
    if _history(lines) == len(lines) or "Begin forwarded message:" in lines:
        lines = [re.sub(r"^> ?", "", line) for line in lines]
    rest = lines[_history(lines) :]
    start = next((index for index, line in enumerate(rest[:4]) if _FROM.match(line)), None)
    if start is None or not (by_subject or (start and _FORWARD.search(rest[0]))):
        return None
    block = list(takewhile(bool, rest[start:]))
    (_, sender), *others = [found.groups() for line in block if (found := _HEADER.match(line))]
    subject = next((value for name, value in others if _SUBJECT.match(name)), "")
    headers = " ".join(value for name, value in others if not _SUBJECT.match(name))
    return Forwarded(sender, subject, headers, "\n".join(rest[start + len(block) :]))


def _history(lines: list[str], start: int = 0) -> int:
    return next((index for index in range(start, len(lines)) if _starts_history(lines, index)), len(lines))


def _tagged_answers(lines: list[str], sender: str | None) -> Iterator[tuple[str, str]]:
    """What the sender wrote into the mail that they answer, after "[GP]" or "Greg>", with the words before it."""
    if not (names := re.findall(r"[^\W\d_]+", sender or "")):
        return
    initials = "".join(name[0] for name in names)
    own = "|".join([*names, " ".join(names), initials, initials[::-1]])
    tag = re.compile(rf"(?i:\[(?:{own})\]:?|^(?:{own}) ?>+)|^{initials.upper()}:")
    headed = next((index for index in range(_history(lines), len(lines)) if _FROM.match(lines[index])), len(lines))
    # Further down are the answers of earlier rounds, as they are in a mail of the sender's own.
    if headed == len(lines) or all(name in lines[headed] for name in names):
        return
    before = ""
    for paragraph in _unwrapped(lines[headed : _history(lines, headed + 1)]).splitlines():
        if found := tag.search(paragraph):
            yield (
                paragraph[: found.start()].strip() or before,
                re.split(r"\[\w+\]", paragraph[found.end() :])[0].strip(),
            )
        before = paragraph or before


def _lines(body: str) -> list[str]:
    # Gmail may wrap an attribution just before the bracket that closes its address.
    body = re.sub(r"(?<=\w)\r?\n(?=> ?(?:wrote|a écrit ?|escribió)?:\r?\n)", "", body.replace("\xa0", " "))
    return [line.rstrip() for line in body.replace("\ufeff", "").splitlines()]


def _without_quotations(lines: list[str]) -> list[str]:
    kept: list[str] = []
    in_signature, index = False, 0
    while index < len(lines):
        line, length = lines[index], 1
        if _starts_history(lines, index):
            break
        if _QUOTED.match(line):
            in_signature, line = False, ""
        elif attribution := _attribution(lines, index):
            if not _QUOTED.match(_next_filled(lines, index + attribution)):
                break
            line, length = "", attribution
        elif line == "--" or _FOOTER.match(line):
            in_signature = True
        if not in_signature and not _TAGLINE.match(line):
            kept.append("" if _RULE.match(line) else line)
        index += length
    return kept


def _next_filled(lines: list[str], start: int) -> str:
    return next(filter(None, lines[start : start + 5]), "")


def _starts_history(lines: list[str], index: int) -> bool:
    """Whether all that follows is earlier mail, though nothing marks its lines."""
    line, following = lines[index][:300], lines[index + 1 : index + 6]
    return bool(_HISTORY.match(line) or (_FROM.match(line) and any(map(_OTHER_HEADER.match, following))))


def _attribution(lines: list[str], index: int) -> int:
    """How many lines from here on say who wrote what follows. 0 if they do not."""
    first = lines[index][:300]
    may_wrap = _OPENS_ATTRIBUTION.match(first) or (_ADDRESS.search(first) and _WROTE.search(first))
    for length in (1, 2, 3) if may_wrap and not _ENDS_SENTENCE.search(first) else (1,):
        span = lines[index : index + length]
        if not span[-1] or _QUOTED.match(span[-1]) or (length > 1 and _OPENS_ATTRIBUTION.match(span[-1])):
            break
        if (span[-1].endswith(_COLONS) or _UNPUNCTUATED.search(first)) and len(text := " ".join(span)) < 300:
            wrote, address, date = (bool(sign.search(text)) for sign in (_WROTE, _ADDRESS, _DATE))
            if _QUOTED.match(_next_filled(lines, index + length)):
                return length * (wrote or address or (date and bool(re.search(r"\d:\d\d", text))))
            # With no quotation marks after it, a mistake would lose the rest of the mail.
            timed = wrote and date and _OPENS_ATTRIBUTION.match(text) and re.search(r"\d:\d\d|\d{4}", text)
            return length * bool(timed or (address and (wrote or date) and re.search(r"<.*>", text)))
    return 0


def _without_signature(lines: list[str], sender: str | None) -> list[str]:
    """A sign-off or the sender's name ends the text, if only a name card follows. A postscript is kept."""
    end = next((index for index, line in enumerate(lines) if index and _POSTSCRIPT.match(line)), len(lines))
    filled = [index for index in range(end) if lines[index]]
    words = re.findall(r"\w+", (sender or "").casefold())
    names = {*words, " ".join(words), " ".join(reversed(words))}
    # "Hi Dana," and then "Thanks!" is all that was written.
    first = 2 if filled and lines[filled[0]].endswith(",") and len(lines[filled[0]].split()) < 5 else 1
    for index in filled[first:][-_SIGNATURE_LINES:]:
        signs = _SIGN_OFF.match(lines[index]) or lines[index].partition("|")[0].strip("-\u2013—~ ").casefold() in names
        if signs and all(map(_fits_a_card, lines[index + 1 : end])):
            return [*lines[:index], "", *lines[end:]]
    return lines


def _fits_a_card(line: str) -> bool:
    """A name, a title, an address or a number, and not a sentence."""
    words = _ADDRESS_WORDS.sub("@", line).split()
    lower = sum(word.isalpha() and word.islower() for word in words)
    return not _LIST_ITEM.match(line) and lower <= (0 if line.endswith((".", "?", "!")) else max(1, len(words) // 3))


def _unwrapped(lines: list[str]) -> str:
    """Lines that a mail program broke are joined again, so that a line break is the writer's own."""
    text = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        wrapped = len(line) >= _WRAPPED_FROM and following and not _LIST_ITEM.match(following)
        text.append(line.strip() + (" " if wrapped else "\n"))
    return "".join(text)
