"""Conversations: messages as a transcript, the turns of a transcript, and what is worth keeping of each."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, BeforeValidator, ConfigDict, Field, ValidationError

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name, When, check_payload
from watchkeep.core.results import Model
from watchkeep.core.time import micros, moment
from watchkeep.extraction.candidates import Candidate, topic_of
from watchkeep.extraction.statements import statements_in
from watchkeep.notes.assertions import plain, sentences
from watchkeep.notes.figures import figures_in

Role = Literal["user", "assistant", "system", "tool"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


def _text_of(content: Any) -> Any:
    """Content may be missing, as in a tool call, or be a list of parts, of which only those of text count."""
    if isinstance(content, dict | list):
        parts = [content] if isinstance(content, dict) else content
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        return "\n".join(text for text in texts if isinstance(text, str))
    return "" if content is None else content


def _time_of(when: Any) -> Any:
    """A number is a Unix time, in seconds or milliseconds."""
    if isinstance(when, int | float) and not isinstance(when, bool) and 0 < when < 1e13:
        return moment(int(when * (1e3 if when > 1e11 else 1e6)))
    return when


class Message(Model):
    """One message of a chat, as OpenAI's API and mem0 take it. Further keys are ignored."""

    model_config = ConfigDict(extra="ignore")

    role: Name = "user"
    """user, assistant, system or tool. Anything else is taken for the speaker's name."""
    content: Annotated[str, BeforeValidator(_text_of)] = Field("", validation_alias=AliasChoices("content", "text"))
    speaker: Name | None = Field(None, validation_alias=AliasChoices("speaker", "name"))
    at: Annotated[When | None, BeforeValidator(_time_of)] = Field(
        None, validation_alias=AliasChoices("at", "timestamp", "created_at", "occurred_at", "date", "time")
    )


def as_text(given: object) -> str:
    """A text as it is, and messages as a transcript."""
    if not isinstance(given, str):
        listed = [given] if isinstance(given, Mapping | Message) else given
        if not isinstance(listed, list | tuple):
            raise InvalidInput("give a text, or a list of messages with a role and content")
        given = _transcript(_message(one, number) for number, one in enumerate(listed, 1))
    check_payload(given)
    return given


def _message(given: object, number: int) -> Message:
    try:
        message = Message.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(": ".join(map(str, [f"message {number}", *fault["loc"], fault["msg"]]))) from None
    if "content" not in message.model_fields_set and _ROLES.get(message.role.lower(), "user") == "user":
        raise InvalidInput(f"message {number} has no content")
    return message


def _transcript(messages: Iterable[Message]) -> str:
    """Lines after a message's first are indented, so that no text can pass for another speaker's turn."""
    lines = []
    for message in messages:
        if content := message.content.strip():
            role = _ROLES.get(message.role.lower())
            name = re.sub(r"[\[\]\s]+", " ", message.speaker or ("" if role else message.role)).strip()
            time = f"[{moment(micros(message.at)).isoformat()}] " if message.at else ""
            label = f"{name} [{role or 'user'}]" if name else role or "user"
            lines.append(f"{time}{label}: " + "\n  ".join(content.splitlines()))
    return "\n".join(lines)


class Turn(NamedTuple):
    start: int
    end: int
    role: Role
    speaker: str
    at: int | None


_HEADER = re.compile(
    r"^(?:\[(?P<time>\d{4}-\d\d-\d\d[\d:.+TZ -]{0,25})\] )?"
    r"(?:(?P<speaker>[^\s\[\]][^\n\[\]]{0,600}) \[(?P<role>user|assistant|system|tool)\]"
    r"|(?P<label>[^\W\d][\w.'-]*(?: [^\W\d][\w.'-]*){0,2})):\s",
    re.MULTILINE,
)


def turns_in(text: str, is_person: Callable[[str], bool]) -> list[Turn]:
    """Empty unless the text opens with a turn: a role, a known person or a dated name, and a colon."""
    first = _HEADER.match(text, len(text) - len(text.lstrip()))
    if not first or (not (label := first["label"]) and not first["role"]):
        return []
    if label and not (label.lower() in _ROLES or (first["time"] and label.istitle()) or is_person(label)):
        return []
    headers = [
        h for h in _HEADER.finditer(text) if h["role"] or h["label"].lower() in _ROLES or _is_name(h, first, is_person)
    ]
    ends = [*(header.start() for header in headers[1:]), len(text)]
    return [_turn(header, end) for header, end in zip(headers, ends, strict=True)]


def _is_name(header: re.Match[str], first: re.Match[str], is_person: Callable[[str], bool]) -> bool:
    """Between a user and an assistant, "Ingredients:" begins no turn."""
    among_people = (first["label"] or "user").lower() not in _ROLES
    return bool(header["time"]) or (among_people and header["label"].istitle()) or is_person(header["label"])


def _turn(header: re.Match[str], end: int) -> Turn:
    label = header["label"] or header["role"]
    role = _ROLES.get(label.lower())
    try:
        at = micros(header["time"].strip()) if header["time"] else None
    except (InvalidInput, ValueError):
        at = None
    return Turn(header.end(), end, role or "user", header["speaker"] or role or label, at)


_MOST_PER_TURN = 50
_MOST_KEPT = 2_000
_LONGEST = 500
_SHORT_ANSWER = 8
_LONGEST_KEPT = 4_000

_OPENING = re.compile(
    r"(?:(?:(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|(?:ok )?thanks|thank you)"
    r"(?: (?!im?\b|my\b|we\b)[\w-]+){0,2}?|ok|okay"
    r"|oh|well|great|cool|sure|perfect|awesome|actually|also|by the way|btw|fyi|sorry|so|and|anyway|yes|yeah|no|nope)"
    r"\s*(?:[,!:.–—]+|-\s)\s*|(?:hi|hello|hey) (?=I\b|my\b))*",
    re.IGNORECASE,
)
_OF_ONESELF = re.compile(
    r"\b(?:I|i(?= \w|'m|'ve)|(?i:im|my|mine|we|our|ours|call me|(?:gives?|makes?) me|allerg\w+|vegan|vegetarian"
    r"|the (?:company|firm|team)))\b"
    # People drop the "I".
    r"|^(?i:(?:just |really |recently )?(?:love|hate|prefer|moved|based|born|living|working|married|can't "
    r"(?:eat|stand)))\b"
)
_SMALL_TALK = re.compile(
    r"(?:thanks|thank you|many thanks|cheers|sorry|let me|let's|talk|see you|have a (?:good|nice|great)"
    r"|nice(?! is)|glad|sounds|looking forward"
    r"|hope|can you hear|(?:tell|show|give|help) me)\b"
    r"|(?:I|we)(?:'m| am|'re| are) (?:\w+ )?(?:fine|good|well|great|ok|okay|back|here|done|sorry|not sure|all set)"
    r"(?:\W*$|,? (?:thanks|thank you|too|for now))"
    r"|(?:I|we)(?:'m| am| was)? (?:really |just )?(?:appreciate|hope(?! to)|wonder\w*|looking forward"
    r"|think (?:so|that works)"
    r"|(?:have|had|got) (?:a|another|one more) (?:quick )?question"
    r"|(?:see|agree|guess(?: so)?|(?:don't |do not )?(?:know|understand)|need (?:some |your )?help"
    r"|(?:like|love) (?:it|that|this))\W*$)"
    r"|(?:I|we)(?:'ll| will) (?:try|check|take a look|have a look|think about|let you know|get back|give it|do that)"
    r"|I(?:'d| would) like to (?:know|ask|hear)|my (?:bad|mistake|pleasure|apologies)"
    r"|(?:that|this|it)(?:'s| is| was)? (?:all|exactly|just|help\w+|answers|what)\b",
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"(?:\W|\b(?:hi|hello|hey|there|yes|yeah|no|nope|ok|okay|sure|thanks|thank|you|please|great|good|fine|cool"
    r"|perfect|bye|goodbye|awesome|got|wow|oh|hmm+|lol|haha|morning|afternoon|evening|night|much|very|so|a lot|again"
    r"|hola|gracias|bonjour|salut|merci|hallo|danke|ciao|grazie|olá|obrigad[oa]|привет|спасибо|你好|谢谢|こんにちは"
    r"|not|really|nothing|that's|all|it|else|for|now|sounds)\b)*+",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(r"(?:yes|yeah|yep|no|nope|not really)\b", re.IGNORECASE)
_CLOSING_QUESTION = re.compile(r"\b(?:help|assist|else|how are you|do for you)\b", re.IGNORECASE)
_REQUEST = re.compile(
    r"(?:please )?(?:book|find|get|order|write|make|suggest|recommend|explain|translate|summari[sz]e|list|check|try)"
    r" (?:an?|me|some|this|that|it|again)\b",
    re.IGNORECASE,
)
# A question, a request or a courtesy that has one of these may tell something too.
_TELLS_MORE = re.compile(
    r"\d|\b(?:I'm|I am|I have(?! (?:a|another|one more) (?:quick )?question)|I can't|I cannot"
    r"|we are|we're|we have|my|our|allerg\w+|always|never|from now on)\b",
    re.IGNORECASE,
)
# These scripts put no space after a sentence.
_UNSPACED_SENTENCE = re.compile(r"[^\s。\uff01\uff1f][^。\uff01\uff1f]*[。\uff01\uff1f]*")
_CARRIES_ON = re.compile(r"(?:he|she|they|his|her|their)\b", re.IGNORECASE)
_BEFORE_A_QUESTION = re.compile(
    r"(?:[,;]|\s[-–—]+)\s*(?:so |and |but )?(?:can|could|would|will|do|does|is|are|should|what|which|where|how|any)\b",
    re.I,
)
_REASON = re.compile(r"\b(?:since|because|given that|as) (?=(?:I|we|my|our)\b)", re.IGNORECASE)
_ASKING = re.compile(
    r"(?:can|could|would|will|do|does|did|is|are|am|should|what|which|where|when|who|why|how|any)\b", re.I
)


def worth_keeping(text: str, turns: list[Turn], names_an_entity: Callable[[str], bool]) -> list[Candidate]:
    """All that people say, but for what is plainly empty. Of the others, only faults and decisions."""
    kept: list[Candidate] = []
    question = ""
    for turn in turns:
        said = text[turn.start : turn.end]
        if turn.role == "user":
            found = _from_a_person(said, question, text[max(turn.start - _LONGEST, 0) : turn.start])
        else:
            found = _from_a_program(said, turn.role, names_an_entity)
        for candidate in _likeliest(islice(found, _MOST_KEPT)):
            kept.append(candidate._replace(start=turn.start + candidate.start, end=turn.start + candidate.end))
        asked = [said[start:end] for start, end in _sentences(said[: 10 * _LONGEST]) if said[end - 1] in "?\uff1f"]
        question = asked[-1] if asked and turn.role == "assistant" and not _CLOSING_QUESTION.search(asked[-1]) else ""
        if len(kept) >= _MOST_KEPT:
            break
    return kept


def _likeliest(found: Iterable[Candidate]) -> list[Candidate]:
    """Of a long turn, such as one with a pasted document, the speaker's own words come first."""
    ranked = sorted(found, key=lambda one: (not _OF_ONESELF.search(plain(one.text)), not one.topic))
    return sorted(ranked[:_MOST_PER_TURN], key=lambda one: one.start)


def _sentences(said: str) -> Iterator[tuple[int, int]]:
    return (part.span() for span in sentences(said) for part in _UNSPACED_SENTENCE.finditer(said, *span))


def _from_a_program(said: str, role: Role, names_an_entity: Callable[[str], bool]) -> Iterator[Candidate]:
    for start, end in sentences(said) if role != "system" else ():
        sentence = " ".join(said[start : min(end, start + _LONGEST)].split())
        topic = topic_of(sentence, from_tool=False)
        if topic in ("failure", "decision") and "?" not in sentence and names_an_entity(sentence):
            yield Candidate(start, end, sentence, topic)


def _from_a_person(said: str, question: str, before: str) -> Iterator[Candidate]:
    last: Candidate | None = None
    for place, (begin, stop) in enumerate(_sentences(said)):
        start, end = _asserting(plain(said[begin : min(stop, begin + _LONGEST_KEPT)]), begin)
        words = " ".join(said[start:end].split())
        sentence, topic = plain(words), topic_of(words, from_tool=False)
        answer = " ".join(said[begin:stop].split())
        is_answer = question and not place and len(answer.split()) <= _SHORT_ANSWER and not answer.endswith("?")
        is_empty = _is_empty(sentence, before + said[max(start - _LONGEST, 0) : start])
        found = None
        if is_answer and (_YES_OR_NO.match(answer) if is_empty else not _OF_ONESELF.search(sentence)):
            found = Candidate(begin, stop, f"{question} {answer}", topic)
        elif is_empty:
            pass
        elif last and _CARRIES_ON.match(sentence) and end - last.start < _LONGEST:
            # "She is allergic to nuts" means nothing without the sentence before it.
            last = last._replace(end=end, text=f"{last.text} {words}")
            continue
        else:
            found = Candidate(start, end, words, topic)
        if last:
            yield last
        last = found
    if last:
        yield last


def _is_empty(sentence: str, before: str) -> bool:
    """Only what the rules know to be a courtesy or a passing request. So what they cannot read is kept."""
    if _PLEASANTRY.fullmatch(sentence):
        return True
    passing = _SMALL_TALK.match(sentence) or _REQUEST.match(sentence)
    # "I'm fine" and "my bad" are themselves the courtesy.
    return bool(passing and not _TELLS_MORE.search(sentence, passing.end()) and not reports_news(sentence, before))


def news_in(text: str) -> Iterator[Candidate]:
    """The sentences of a text without turns that report news."""
    spans = ((start, end) for start, end in sentences(text) if end - start <= _LONGEST)
    news = (span for span in spans if reports_news(text[slice(*span)], text[max(span[0] - _LONGEST, 0) : span[0]]))
    return (Candidate(start, end, " ".join(text[start:end].split())) for start, end in islice(news, _MOST_PER_TURN))


def without_labels(text: str) -> str:
    """A transcript's words alone, so that "he" is not taken for whoever spoke last."""
    return _HEADER.sub("", text)


def reports_news(sentence: str, before: str = "") -> bool:
    """Whether it tells of a departure, a role, an approval or a figure. Any day will do to find that out."""
    return any(statements_in(sentence, moment(0).date())) or bool(figures_in(sentence, before))


def _asserting(sentence: str, offset: int) -> tuple[int, int]:
    """Where a sentence lies without its greeting and, if it asks something, without a question that tells nothing."""
    opening = _OPENING.match(sentence)
    start, end = opening.end() if opening else 0, len(sentence)
    if sentence.endswith("?"):
        if not _ASKING.match(sentence, start) and (question := _BEFORE_A_QUESTION.search(sentence, start)):
            end = question.start()
        elif reason := _REASON.search(sentence, start):
            start, end = reason.end(), reason.end() + len(re.split(r"[,?]", sentence[reason.end() :])[0])
        elif _ASKING.match(sentence, start) and not _TELLS_MORE.search(sentence, start):
            end = start
    return offset + start, offset + end
