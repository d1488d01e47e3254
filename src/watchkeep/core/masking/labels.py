"""Credentials that are known by a label, such as `DB_PASS=`, `**Password:**`, "the API key is" or a table's heading."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

# Telling a credential from the word, name, number or placeholder that can stand in the same place.

_PLACEHOLDER = re.compile(
    r"""\[masked | \[(?:redacted|filtered|hidden|erased|expired)\] | redacted | [*x.•\#_-]+$       # hidden already
    | [\W_]{1,3}$ | \d{1,3}$ | (?:null|none|nil|true|false|yes|no|undefined)$                     # no value
    | (?:env|file|vault|arn|op|ssm|secretsmanager|https?): | !(?:ref|sub|vault|secret|env)$       # a reference
    | \$[{(] | \$(?:env:)?[a-z_]+$ | (?-i:\$[A-Z\d_]+$) | %\w+%$ | (?-i:[A-Z]+(?:_[A-Z]+)+$)      # a variable
    | \{\{ | \{[a-z_.]*\}$ | %s(?:\W|$) | %\( | <.*>$ | :[a-z_]+$ | your[-_ ][a-z_ -]+$           # a template's slot
    | (?:os|process|var|self|settings|config|secrets)\.[a-z_.]+(?:$|[(\[])                        # code
    | (?-i:[a-z_.]+\((?:$|[a-z_]*\)$))
    | (?-i:(?:~|\.{0,2})(?:/[a-z\d_.-]+){2,}/?$ | /[a-z]+$)                                       # a path
    """,
    re.VERBOSE | re.IGNORECASE,
)
_JOINTS = re.compile(r"[-_./:,' ]+")
_WORD_OR_NUMBER = re.compile(
    r"""[A-Z]?[a-z]{0,19}(?:[A-Z][a-z]{2,19}){0,6}(?:Id|ID)? | [A-Z]{1,15}s? | [a-zA-Z]\d{1,2}
    | \d{1,6}(?:%|[a-z]{0,7}) | \d\dT\d\d | \d+Z | (?i:n?(?:var)?char2?\(\d+\))
    | (?i:(?:sha|md|base|utf|aes|rsa|[hre]s|ed|argon|pbkdf|oauth|x|k|ec|tls|ipv)\d{1,5}(?:id|s)? | 1password)""",
    re.VERBOSE,
)
# What people write after "password:" when they are not giving one.
_REMARK = re.compile(
    r"""[a-z]{2,}ed | [a-z]{3,}ing | ask | see | in | same | set | unset | reset | empty | blank | unknown | n/a | tbd
    | invalid | valid | wrong | incorrect | optional | mandatory | ok | todo | str | string | text | varchar | bytes
    | secretstr | timeout | eof | error | mismatch | weak | strong | hidden | forgotten | sent | the | not | on | off
    | stdin | prompt | vault | 1password | lastpass | bitwarden | keepass | keychain | bcrypt | md5 | scram-sha-256""",
    re.VERBOSE | re.IGNORECASE,
)


def is_literal(value: str) -> bool:
    """It is a value, and not a reference to one, a template's slot or something already masked."""
    return bool(value.strip()) and not _PLACEHOLDER.match(value)


def is_no_remark(value: str) -> bool:
    """Where a password is due, even a word is one, unless it is a word like "expired"."""
    return is_literal(value) and not _REMARK.fullmatch(value.rstrip(".!?")) and not re.match(r"\d{4}-\d\d-\d\d", value)


def is_opaque(value: str) -> bool:
    """It does not read as words and numbers, as `orders.created`, `OPS-1234` and `2026-03-01` do."""
    pieces = _JOINTS.split(value.rstrip(".!?:"))
    return len(value) >= 6 and is_literal(value) and not all(map(_is_word_or_number, pieces))


def is_random(value: str) -> bool:
    """Opaque enough to be masked in the middle of a sentence."""
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    is_one_word = " " not in value and not value.endswith("'s")
    return is_one_word and is_opaque(value) and "=" not in value.rstrip("=") and (mixed or _is_jumbled(value))


def _is_word_or_number(piece: str) -> bool:
    return bool(_WORD_OR_NUMBER.fullmatch(piece)) or (not piece.isascii() and not re.search(r"[!-~]{6}|\d", piece))


def _is_jumbled(value: str) -> bool:
    """Its case changes more often than that of a name in camel case."""
    return len(value) >= 8 and 5 * len(re.findall("[a-z][A-Z]", value)) > len(value)


# Labels, and how each is joined to its value.

HINTS = (
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "cred",
    "auth",
    "kennwort",
    "contraseña",
    "пароль",
    "密码",
    "パスワード",
)

Span = tuple[int, int, str]
"""Where a credential starts and ends, and its kind."""
Test = Callable[[str], bool]


class Label(NamedTuple):
    """The kind of credential that a label announces, and what its value must look like in each position."""

    kind: str
    assigned: Test
    """In quotes, straight after `=`, or as a member of JSON data."""
    field: Test
    """After a colon or in a table's cell, with nothing after it."""
    prose: Test = is_random


def _is_long(least: int) -> Test:
    return lambda value: len(value) >= least and value.isascii() and is_random(value) and "." not in value


def _is_no_resource(value: str) -> bool:
    """A Kubernetes secret has a name such as `orders-db-7f9c8d`."""
    return is_random(value) and not re.fullmatch(r"[a-z]{2,}(?:[-/.][a-z\d]{1,12})+", value)


def _is_no_hash(value: str) -> bool:
    """After "auth", which is also a service's name, hexadecimal digits are a commit."""
    return _is_long(12)(value) and not re.fullmatch("[0-9a-f]{1,40}", value)


def _strict(kind: str, test: Test) -> Label:
    return Label(kind, test, test, test)


_PASSWORD = Label("password", is_literal, is_no_remark)
_MAYBE_PASSWORD = _strict("password", _is_no_resource)
_KINDS = {"secret": "secret", "token": "token", "key": "api_key"}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The word before a label decides what it means: `db_pass` but `first_pass`, `api_key` but `primary_key`.
_LOGINS = _words(
    "db database mysql pg postgres redis mongo smtp mail ftp ssh ldap admin root user auth require store key"
)
_OTHER_PASSES = _words("by com sur first second last next single multi one two proxy fastcgi uwsgi grpc test tests")
_OTHER_TOKENS = _words("""
    page paging pagination next prev previous continuation continue cursor scroll sync resume delta skip change starting
    forward backward idempotency dedup fencing lock cancel cancellation eos bos pad unk stop per first max unexpected
""")
_SECRET_KEYS = _words("api access private secret license licence signing encryption master auth hmac preshared")
_SECRET_IF_LONG = _words("routing integration service app application client subscription admin shared write deploy")
_OTHER_KEYS = _words("""
    primary foreign unique surrogate partition sort shard hash range row record cache lookup object s3 group message
    idempotency dedup issue project public pub publishable site host gpg kms
""")

_LABEL_WORD = (
    r"(?P<word>pass(?:w(?:or)?d|wort|phrase|code)?|pwd?|secret|token|key|credentials?|creds|auth(?:orization)?"
    r"|kennwort|contraseña|пароль|密码|パスワード)"
)
_LABEL_END = (
    r"(?:[_-]?\d{1,2}|[_.-](?:prod|production|staging|dev|test|live|old|new|base|value|data|confirmation|r[ow])){0,2}"
    r"(?![a-z\d-]|_(?!_?[:\s]))"
)
_LABEL = re.compile(_LABEL_WORD + _LABEL_END, re.IGNORECASE)
_WORD_BEFORE = re.compile(r"(?:[A-Z]?[a-z\d]+|[A-Z\d]+)[_ .-]?$")
_LONGEST_WORD = 16

_QUOTE = r"""\\?["'`]"""
_CLOSED = rf"(?:{_QUOTE}\]?|\*\*?|__?)?"
_WHOSE = r"(?:[ ]\([^()\n]{1,40}\)|[ ](?:for|of|on)(?:[ ][^\s:=]{1,40}+){1,4}?)?"
# How a label is joined to its value. The group's name says how sure that makes us.
_JOINT = re.compile(
    rf"""(?P<assigned> =(?![=>\s]) | %3[dD] | >(?=[^<>\n]{{1,512}}</) | :[ ][|>][-+]?\r?\n[ ]+ | \((?={_QUOTE})
        | (?:{_QUOTE})?(?:,?\s{{1,40}}|,|</\w+>\s{{0,40}}<)(?:{_QUOTE})?value(?:{_QUOTE})?[ ]?[:=>][ ]? )
    | (?P<field> {_CLOSED}{_WHOSE}{_CLOSED}[ \t]{{0,40}}(?:=>|:=|=(?!=)|[:\uff1a])
        (?:\*\*?|__|</\w+>)?[ \t\xa0]{{0,40}} )
    | (?P<cell> {_CLOSED}[ ]{{0,40}}\|[ ]{{0,40}}(?=[^|\n]{{1,512}}\|[ ]*\r?$) )
    | (?P<prose> {_CLOSED}{_WHOSE}[ ](?:is|was|has[ ]been|to|ist|lautet)
        (?:[ ](?:now|still|(?:set|reset|changed|rotated)[ ]to))?:?[ ] | [ ](?:set|reset|changed|rotated)[ ]to[ ]
        | {_CLOSED}[ ](?:[-\u2013\u2014\u2192]|->)[ ] | {_CLOSED}[ ]{{0,40}}\|[ ]{{0,40}} | [ ]\(
        | {_QUOTE},[ ]?(?={_QUOTE}) | [ \t]{{1,8}} )""",
    re.VERBOSE | re.MULTILINE,
)
# A label over a block of values, and the members of that block.
_BLOCK_LABEL = re.compile(f"{_LABEL_WORD}(?:(?<=password)s)?{_LABEL_END}", re.IGNORECASE)
_BRACES = re.compile(
    rf"(?:{_QUOTE})?[ ]?[:=][ ]?(?:\{{(?!\{{)|\[(?!masked))(?P<block>[^{{}}]{{1,2000}}?)(?:\}}|\](?<!password\]))"
)
_LINE_END = re.compile(
    rf"{_CLOSED}{_WHOSE}(?:[ ](?:is|are|was)(?:[ ]now)?)?(?P<mark>{_CLOSED}:{_CLOSED})?"
    r"[ ]*\r?\n(?:[-=]{3,80}\r?\n)?(?:[ ]*\r?\n){0,3}"
)
_FENCE = re.compile(r"[ ]{0,20}(```|~~~)\w*\r?\n(?P<block>(?s:.{1,2000}?))\1")
_MEMBER = re.compile(
    r"""(?:^|(?<=[{\[,]))[ \t]{0,40}+(?:[-*+][ ])?(?:\\?["'*]{0,2}(?P<key>\w[\w .-]{0,40}+)\\?["'*]{0,2}[:=]\**[ ]*+)?
    \\?["'`]?(?P<value>[^\s"'`\\]{1,512}?)\\?["'`]?(?=,?[ ]*\r?$|,[ \\"']|[ ][(\#])""",
    re.VERBOSE | re.MULTILINE,
)
_VERSION = re.compile(
    r"(?:old|new|from|to|before|after|previous|current|next|default"
    r"|prod|production|staging|dev|test|live|plain)?_?(?:value|text)?",
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(
    r"(?:name|key|id|ref|path|file|user|host|url|version|commit|ticket|algorithm|pattern)$", re.IGNORECASE
)
_QUOTED = re.compile(
    r"""(?:\*\*)?(?: "(?![\s,:;)}\]])((?:[^"\\\n]|\\.)++)" | '(?![\s,:;)}\]])((?:[^'\n]|'')++)' | `(?!\s)([^`\n]++)`
    | \\"(?![\s,:;)}\]])([^"\\\n]++)\\" | [“\u2018]([^“”\u2018\u2019\n]++)[”\u2019] | <code>([^<\n]++)</code>
    | <!\[CDATA\[([^\]\n]{1,512}+)\]\]> ) | \*\*([^*\s]++)\*\* | \{(?=[^{}\s"]*\d)([^{}\s":]{1,512}+)\}""",
    re.VERBOSE,
)
# Punctuation belongs to a bare value unless it leads on to the next field, as in `password=x&user=y`.
BARE = (
    r"""(?![=(){}\[\]<>|])(?:[^\s"'`&,;\\<\u3001\u3002\uff0c]|'(?=\w)|<(?!/)|\\[^nrtu"'\s]"""
    r"""|[&,;](?=[^\s"'`\\&])(?![\w. -]{1,40}[=:]))++"""
)
_BARE = re.compile(BARE)
_FIELD_ENDS = re.compile(r"""[ \t]*(?:$|\r|\\n|[|}]|\s\#|,\s?\w+:)""", re.MULTILINE)
_LINE = re.compile(r"""[^\r\n"\\]*""")
_RULE = re.compile(r"[^\n]{0,300}+\n[|: ]{0,20}-")
_PHRASE = re.compile(r"[^\s:=()|#,;]{1,30}+(?:[ ][^\s:=()|#,;]{1,30}+){1,11}(?=[ ]*(?:\r?$|[(#|]))", re.MULTILINE)
_GRAMMAR = _words("""
    a an the and or but of to in on at by for from with via per as if is are was be has have not no it its this that too
    must should can cannot will may see ask every same your our
""")
_JUDGED = 100
_SEPARATORS = "|\t,;"


def labelled(text: str) -> Iterator[Span]:
    """In order, and without overlaps."""
    done = 0
    for found in _LABEL.finditer(text):
        if found.start() >= done and (label := _label_at(text, found)) and (span := _value_after(text, found, label)):
            yield span
            done = span[1]


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label | None:
    """What a key or a column's heading announces, if anything."""
    name = name.partition(" (")[0].strip(" \t\r*`\"'")
    last = next((found for found in _LABEL.finditer(name) if found.end() == len(name)), None)
    return last and _label_at(name, last)


def member_label(parent: Label, key: str) -> Label | None:
    """What a member of a labelled block announces, as "old" does in {"password": {"old": …, "new": …}}."""
    if not key or _VERSION.fullmatch(key):
        return parent
    return _MAYBE_PASSWORD if parent.kind == "password" and not _DESCRIPTION.search(key) else None


def in_blocks(text: str) -> Iterator[Span]:
    """The values under a label that stands alone: in braces, in a fenced block, in a list, or on the next line."""
    done = 0
    for found in _BLOCK_LABEL.finditer(text):
        if found.start() < done or not (label := _label_at(text, found)) or not (block := _block_after(text, found)):
            continue
        start, done, is_sure = block
        for member in _MEMBER.finditer(text, start, done):
            own, value = member_label(label, member["key"] or ""), member["value"]
            test = own and (own.field if is_sure or member["key"] else own.prose)
            if test and test(value[:_JUDGED]):
                yield *member.span("value"), label.kind


def _block_after(text: str, label: re.Match[str]) -> tuple[int, int, bool] | None:
    """Where it starts and ends, and whether even a plain word that stands alone in it is the credential."""
    if braces := _BRACES.match(text, label.end()):
        return *braces.span("block"), False
    line = text[max(label.start() - 200, 0) : label.start()].rpartition("\n")[2]
    ending = _LINE_END.match(text, label.end())
    if not ending or not (ending["mark"] or line.startswith(("#", "**")) or not line.lstrip("-* ")):
        return None
    if fence := _FENCE.match(text, ending.end()):
        return *fence.span("block"), "\n" not in fence["block"].strip()
    # What is indented further belongs to the label, as does a list under a label that is no item itself.
    indent = len(line) - len(line.lstrip())
    items = "" if re.match(r"\s*[-*+] ", line) else r"|[ \t]*[-*+] "
    lines = re.compile(
        rf"(?:(?:[ \t]{{{indent + 1}}}{items})[^\n]{{0,300}}+(?:\n|$)){{1,40}}|\S{{1,512}}+[ ]*\r?$", re.MULTILINE
    )
    return (*block.span(), False) if (block := lines.match(text, ending.end())) else None


def in_columns(text: str) -> Iterator[Span]:
    """The cells under a heading such as "Password", in a Markdown table or in CSV."""
    start, separator, width = 0, "", 0
    columns: dict[int, Label] = {}
    for line in text.split("\n"):
        if columns and len(cells := line.split(separator)) == width:
            yield from _cells(cells, columns, start)
        else:
            separator = next((mark for mark in _SEPARATORS if mark in line), "")
            names = line.split(separator) if separator else []
            labels = map(label_of, names) if _is_heading(text, start, line, separator) else ()
            columns, width = {place: label for place, label in enumerate(labels) if label}, len(names)
        start += len(line) + 1


def _is_heading(text: str, start: int, line: str, separator: str) -> bool:
    """In Markdown a rule follows it. In CSV it is bare names, with none of a sentence's or a setting's punctuation."""
    if separator == "|":
        return bool(_RULE.match(text, start + len(line)))
    return not re.search("[:=]|[,;] ", line)


def _cells(cells: list[str], columns: dict[int, Label], start: int) -> Iterator[Span]:
    for place, cell in enumerate(cells):
        value = cell.strip(" \r*`\"'")
        if place in columns and " " not in value and value.strip(":-") and columns[place].field(value):
            yield (first := start + cell.index(value)), first + len(value), columns[place].kind
        start += len(cell) + 1


def _label_at(text: str, found: re.Match[str]) -> Label | None:
    before = _WORD_BEFORE.search(text, max(found.start() - _LONGEST_WORD, 0), found.start())
    return _label(before[0] if before else "", found["word"])


@lru_cache(maxsize=4096)
def _label(before: str, written: str) -> Label | None:
    word, qualifier = written.lower(), before.rstrip("_ .-").lower()
    joined = bool(before) and not before.endswith(" ")
    is_variable = joined and (before + written).isupper()
    if word in ("pass", "pw", "pwd"):
        if (joined and qualifier in _OTHER_PASSES) or (written == "PASS" and not joined):
            return None
        is_sure = word == "pwd" or (joined and qualifier in _LOGINS) or (is_variable and before.endswith("_"))
        return _PASSWORD if is_sure else _MAYBE_PASSWORD
    if word.startswith(("cred", "auth")):
        return _strict("token", _is_no_hash) if word.startswith("auth") else _strict("password", _is_long(8))
    if word not in _KINDS:
        return _PASSWORD
    if (word == "token" and qualifier in _OTHER_TOKENS) or (word == "key" and qualifier in _OTHER_KEYS):
        return None
    if word == "key" and qualifier not in _SECRET_KEYS:
        # An account's key is a column in a warehouse, unless it is as long as Azure's.
        least = 40 if qualifier == "account" else 20 if qualifier in _SECRET_IF_LONG else 12 * is_variable
        return _strict("api_key", _is_long(least)) if least else None
    kind = "secret" if qualifier == "secret" else _KINDS[word]
    if is_variable or (word == "secret" and qualifier in ("client", "jwt", "api", "app", "signing", "shared")):
        return Label(kind, _is_no_count, _is_no_count if joined else is_opaque)
    return _strict(kind, _is_no_resource) if word == "secret" else Label(kind, is_opaque, is_opaque)


def _is_no_count(value: str) -> bool:
    return len(value) >= 6 and is_no_remark(value)


def _value_after(text: str, found: re.Match[str], label: Label) -> Span | None:
    if not (joint := _JOINT.match(text, found.end())):
        return None
    start, how = joint.end(), joint.lastgroup
    if quoted := _QUOTED.match(text, start):
        # As in SQL's PASSWORD 'x', or "the password is `x`". Any other sentence may quote a mere name.
        is_stated = how != "prose" or joint[0].endswith(" is ") or (joint[0] == " " and text[start] in "'\"")
        test = label.prose if not is_stated else label.field if how == "prose" else label.assigned
        group = quoted.lastindex or 0
        return (*quoted.span(group), label.kind) if test(quoted[group][:_JUDGED]) else None
    # Only so much is read before the verdict, so that a text made of labels takes linear time.
    if not (bare := _BARE.match(text, start, start + _JUDGED)):
        return None
    value = trimmed(bare[0])
    word, line = found["word"].lower(), _LINE.match(text, start, start + _JUDGED) or bare
    if how == "field" and word == "passphrase" and is_no_remark(value):
        return start, start + len(line[0].rstrip()), label.kind
    if text.startswith((f"{word},", f"{word})"), start):
        return None  # connect(password=password)
    if not _test_for(text, found, joint, start + len(value), label)(value):
        is_field = how == "field" and label is _PASSWORD and _starts_field(text, found.start())
        phrase = _PHRASE.match(text, start) if is_field else None
        return (*phrase.span(), label.kind) if phrase and _is_passphrase(phrase[0]) else None
    whole = _BARE.match(text, start) or bare
    return start, start + len(trimmed(whole[0])), label.kind


def _starts_field(text: str, label: int) -> bool:
    """As in "- Wi-Fi guest password:", and unlike an error's "could not check the password:"."""
    return len(re.findall(r"\w\S* ", text[max(label - 60, 0) : label].rpartition("\n")[2])) <= 2


def _is_passphrase(phrase: str) -> bool:
    """Several words that do not make a sentence, as "see the vault" and "context deadline exceeded" do."""
    words = phrase.split()
    is_sentence = not (
        is_no_remark(words[0]) and is_no_remark(words[-1]) and _GRAMMAR.isdisjoint(phrase.lower().split())
    )
    return not is_sentence and (len(words) > 2 or is_random(words[1]))


def _test_for(text: str, found: re.Match[str], joint: re.Match[str], end: int, label: Label) -> Test:
    name = text[max(found.start() - 40, 0) : found.start()].rpartition(" ")[2]
    if joint.lastgroup == "assigned":
        return label.assigned
    if joint[0] == " " and name.startswith("--") and text[joint.end()] != "-":
        return label.field
    if joint.lastgroup == "prose":
        is_directive = name.endswith("require") and joint[0] == " " and _FIELD_ENDS.match(text, end)
        return label.field if is_directive else label.prose
    is_heading = joint.lastgroup == "cell" and _RULE.match(text, end)
    if joint[0][-1].isspace() and _FIELD_ENDS.match(text, end) and not is_heading:
        return label.field
    return is_opaque if label is _PASSWORD else label.prose


def trimmed(value: str) -> str:
    """A bare value without the full stop or bracket that closes the text around it."""
    closing = "".join(close for opening, close in ("()", "[]", "{}", "<>") if opening not in value)
    return value.removesuffix("**").rstrip(f".:|{closing}")
