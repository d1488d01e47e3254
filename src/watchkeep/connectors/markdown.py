"""Markdown: reading it as blocks, and importing runbooks and agents' memory files as one note for each point."""

import mimetypes
import re
import textwrap
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from watchkeep.core.errors import InvalidInput
from watchkeep.core.masking import mask
from watchkeep.core.text import clip
from watchkeep.diagnosis.runbooks import runbook_tag
from watchkeep.importers.documents import yaml_documents
from watchkeep.importers.items import Include, Item, Note, Origin
from watchkeep.importers.source import Format, Source, Unrecognised
from watchkeep.importers.values import plain_text

_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(.*?\n)\1 *(?:\n|$)", re.DOTALL)
_EMOJI_CODE = re.compile(r":[a-z_]+:")


@dataclass(slots=True)
class Block:
    kind: str
    """heading, paragraph, code or table"""
    text: str
    """Without its markup."""
    source: str
    line: int
    level: int = 0
    """A heading's level."""
    item: int | None = None
    """The first line of the top-level list item that it lies in."""
    numbered: bool = False
    nested: bool = False
    label: str | None = None
    """Bold words that open it, as in `**Impact:** …`."""
    aside: bool = False
    """Quoted or wholly in italics, as a template's prompts are."""
    links: Sequence[str] = ()
    lines: Sequence[str] = ()
    """A paragraph's text by line, or a table's as `label: value`."""


@dataclass
class Page:
    front: dict[str, Any]
    blocks: list[Block]


@lru_cache(1)
def read_markdown(text: str) -> Page:
    front, body = _split_front_matter(plain_text(text))
    lines = body.split("\n")
    return Page(front, list(_blocks(MarkdownIt("commonmark").enable("table").parse(body), lines)))


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Blank lines take the front matter's place, so that line numbers hold."""
    if match := _FRONT_MATTER.match(text):
        with suppress(InvalidInput, ValueError, RecursionError, IndexError):
            front = tomllib.loads(match[2]) if match[1] == "+++" else yaml_documents(match[2])[0].value
            if isinstance(front, dict):
                return front, "\n" * match[0].count("\n") + text[match.end() :]
    return {}, text


def _blocks(tokens: list[Token], lines: list[str]) -> Iterator[Block]:
    opened: list[Token] = []
    for index, token in enumerate(tokens):
        if token.nesting < 0:
            opened.pop()
        elif token.map and (block := _block(token, opened, "\n".join(lines[token.map[0] : token.map[1]]))):
            items = [parent for parent in opened if parent.type == "list_item_open"]
            block.item = items[0].map[0] + 1 if items and items[0].map else None
            block.nested = len(items) > 1
            block.numbered = bool(opened) and opened[0].type == "ordered_list_open"
            block.aside |= any(parent.type == "blockquote_open" for parent in opened)
            if block.kind == "table":
                block.lines = _table_lines(tokens, index)
            yield block
        if token.nesting > 0:
            opened.append(token)


def _block(token: Token, opened: list[Token], source: str) -> Block | None:
    line = token.map[0] + 1 if token.map else 0
    if token.type in ("fence", "code_block"):
        return Block("code", token.content.strip(), source, line)
    if token.type == "table_open":
        return Block("table", source, source, line)
    if token.type != "inline" or opened[-1].type not in ("heading_open", "paragraph_open"):
        return None
    children = [child for child in token.children or () if child.content or child.type != "text"]
    if not (text := _plain(children)):
        return None
    if opened[-1].type == "heading_open":
        return Block("heading", _EMOJI_CODE.sub("", text).strip(), source, line, int(opened[-1].tag[1]))
    types = [child.type for child in children]
    label = _plain(children[: types.index("strong_close")]) if types[0] == "strong_open" else None
    aside = types[0] == "em_open" and types.index("em_close") == len(types) - 1
    links = [str(child.attrs["href"]) for child in children if child.type == "link_open"]
    lines = [_plain(list(run)) for broken, run in groupby(children, lambda child: "break" in child.type) if not broken]
    return Block("paragraph", text, source, line, label=label, aside=aside, links=links, lines=lines)


def _table_lines(tokens: list[Token], start: int) -> list[str]:
    """The labels stand above the values in a wide table of one row, and beside them in any other."""
    rows: list[list[str]] = []
    while (token := tokens[start := start + 1]).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(_plain(token.children or []))
    if len(rows) == 2 and len(rows[0]) > 2:
        rows = [list(column) for column in zip(*rows, strict=True)]
    return [f"{label.rstrip(':')}: {' '.join(values)}" for label, *values in rows] if len(rows[0]) == 2 else []


def _plain(tokens: list[Token]) -> str:
    words = (" " if "break" in token.type else token.content for token in tokens if token.type != "html_inline")
    return " ".join("".join(words).split())


_ALERT_NAME = re.compile(r"\b[A-Z][A-Za-z\d]*[a-z\d][A-Z][A-Za-z\d]*\b|\b[A-Z]{2,}[a-z]{2}\w*\b")
_ALERT_LABEL = re.compile(r"alert(?:s| ?names?)? ?: *([\w ,-]{1,200})", re.IGNORECASE)
_SERVICE_LABEL = re.compile(r"services? ?: *([\w:/ ,.-]{1,200})", re.IGNORECASE)
_SECTION = re.compile(
    r"[\W\d]*(meaning|summary|overview|description|impact|symptoms?|severity|(possible |root )?causes?|diagnosis|triage"
    r"|investigation|troubleshooting|mitigations?|remediation|resolution|recovery|solution|(how to )?fix|procedure"
    r"|actions?|what to do|verification|escalation|links|references|steps?( \d+.*| to \w+)?)( steps)?\W*",
    re.IGNORECASE,
)
_HEADING_CHARACTERS = 100


@dataclass
class Outline:
    _headings: dict[float, list[str]] = field(default_factory=dict)
    """By level: the heading, and the alerts that were named under it."""

    def name_file(self, names: Iterable[str]) -> None:
        """Names that hold for the whole file, whatever headings follow."""
        self._headings[0] = list(names)

    def enter(self, heading: str, level: float) -> None:
        # "Mitigation" belongs to the heading before it, even when the two are of one level.
        level += 0.5 if _SECTION.fullmatch(heading) else 0
        self._headings = {above: names for above, names in self._headings.items() if above < level}
        self._headings[level] = [heading]

    def read(self, line: str) -> None:
        """A line such as "Alert: DiskFull" names the part that it stands in."""
        if label := _ALERT_LABEL.fullmatch(line):
            parts = [level for level, names in self._headings.items() if level == int(level)]
            self._headings[max(parts)] += [name.strip() for name in label[1].split(",") if name.strip()]

    def above(self, text: str) -> str:
        """The text after its headings, which say what a line such as "restart it" is about."""
        trail = [clip(name.replace(": ", " - ").rstrip(":"), _HEADING_CHARACTERS) for name in self._names()]
        return f"{' > '.join(trail)}: {text}" if trail else text

    def tags(self, file_stem: str) -> list[str]:
        """One for each name by which an alert may ask for this part."""
        names = [name for name in (file_stem, *self._names()) if not _SECTION.fullmatch(name)]
        names += [word for name in names for word in _ALERT_NAME.findall(name)]
        return sorted(set(map(runbook_tag, names)) - {runbook_tag(word) for word in ("", "readme", "index", "runbook")})

    def _names(self) -> list[str]:
        names = (name for level in sorted(self._headings) for name in self._headings[level])
        return [name for name in dict.fromkeys(names) if name and not name.lower().endswith(".md")]


_NOTE_CHARACTERS = 2000
_IMPORT_HOPS = 4
_IMPORT = re.compile(r"(?<!\S)@([\w./~-]+\.\w+)")
_CODE_SPAN = re.compile(r"`[^`]*`")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_BULLET = re.compile(r"^ {,3}[-*+] +")
_SIGN_OF_MARKDOWN = re.compile(r"^(#{1,6} \S|={3,} *$|@\S+\.md\s*$|---\n\w+:)", re.MULTILINE)
_MEMORY_FILES = ("MEMORY.", "CLAUDE.", "AGENTS.")
_RUNBOOK = re.compile(r"(run|play)[ -]?book|on-?call|^#.*(symptom|alert|troubleshoot)", re.IGNORECASE | re.MULTILINE)
_SPECIFICATION = re.compile(r"\b(BCP\s14|RFC\s?2119)\b")
_CONFIGURATION = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".env", ".sql", ".tf")


def is_markdown(source: Source, *other_signs: re.Pattern[str]) -> bool:
    """A comment in most languages looks like a heading, so the content decides only where the name says nothing."""
    if source.named_markdown:
        return not source.is_json and not source.is_zip
    name = source.name.lower().removesuffix(".gz")
    unnamed = mimetypes.guess_type(name)[0] in (None, "text/plain", "application/octet-stream")
    signs = (_SIGN_OF_MARKDOWN, *other_signs)
    return unnamed and not name.endswith(_CONFIGURATION) and any(sign.search(source.head) for sign in signs)


def _detect(source: Source) -> bool:
    """Like a schema, a README or a specification describes something else, unless a memory file includes it."""
    if not is_markdown(source):
        return False
    name = PurePath(source.name).name.upper()
    if source.included or name.startswith(_MEMORY_FILES) or _RUNBOOK.search(f"{source.name}\n{source.head}"):
        return True
    if name.startswith("README.") or _SPECIFICATION.search(source.head):
        raise Unrecognised("this is a README or a specification, not a runbook; to keep it, pass --format notes")
    return True


def _parse(source: Source) -> Iterator[Item]:
    page = read_markdown(source.text)
    yield Origin(snapshot="notes")
    path, outline = PurePath(source.name), Outline()
    stem = path.name.partition(".")[0]
    stem = path.parent.name if stem.lower() in ("readme", "index", "runbook") else stem
    outline.name_file(_names(page, stem))
    is_runbook = not path.name.upper().startswith(_MEMORY_FILES)

    services = [runbook_tag(f"service {name}") for name in _services(page)]

    def note(text: str, line: int) -> Note:
        return Note(outline.above(text), tags=outline.tags(stem) + services if is_runbook else (), line=line)

    if isinstance(description := page.front.get("description"), str) and description.strip():
        yield note(description, 1)
    is_index = path.name.upper().startswith("MEMORY.MD")
    for group in _groups(page.blocks):
        first = group[0]
        if first.kind == "heading":
            outline.enter(first.text, first.level)
            continue
        for line in first.lines:
            outline.read(line)
        for block in group:
            yield from (Include(target, _IMPORT_HOPS, line=block.line) for target in _included(block, is_index))
        text = _COMMENT.sub("", "\n".join(block.source for block in group))
        text = textwrap.dedent(_BULLET.sub("", text)).strip()
        if _IMPORT.sub("", text).strip():
            for offset, piece in _pieces(text):
                yield note(piece, first.line + offset)


def _names(page: Page, stem: str) -> list[str]:
    """Its title, and the alerts that its front matter or its file's name say that it is for."""
    names = _front_values(page, "title", "name", "alert", "alerts", "alertname", "alert_name")
    in_a_heading = any(stem in block.text for block in page.blocks if block.kind == "heading")
    return [*names, stem] if _ALERT_NAME.fullmatch(stem) and not in_a_heading else names


def _services(page: Page) -> list[str]:
    """Those that its front matter, or a line such as "Service: checkout", says that it is for."""
    labels = (_SERVICE_LABEL.fullmatch(line) for block in page.blocks for line in block.lines)
    stated = _front_values(page, "service", "services", "component") + [label[1] for label in labels if label]
    return sorted({name.rpartition(":")[2].strip() for names in stated for name in names.split(",")} - {""})


def _front_values(page: Page, *keys: str) -> list[str]:
    given = map(page.front.get, keys)
    values = [value for one in given for value in (one if isinstance(one, list) else [one])]
    return [" ".join(value.split()) for value in values if isinstance(value, str)]


def _included(block: Block, is_index: bool) -> list[str]:
    imports = _IMPORT.findall(_CODE_SPAN.sub("", block.source)) if block.kind == "paragraph" else []
    topics = [unquote(link) for link in block.links if is_index and link.endswith(".md")]
    return [target for target in imports if target.lower().endswith((".md", ".txt"))] + topics


def _groups(blocks: list[Block]) -> Iterator[list[Block]]:
    """Keep together what means nothing apart: a bullet and its children, numbered steps, a lead-in and its code."""
    group: list[Block] = []
    size = 0
    for block in blocks:
        if group and not (_continues(group[-1], block) and size + len(block.source) <= _NOTE_CHARACTERS):
            yield group
            group, size = [], 0
        group.append(block)
        size += len(block.source)
    if group:
        yield group


def _continues(last: Block, block: Block) -> bool:
    if "heading" in (last.kind, block.kind):
        return False
    if block.item is not None and (block.item == last.item or (block.numbered and last.numbered)):
        return True
    return block.kind == "code" or (last.item is None and last.kind == "paragraph" and last.text.endswith(":"))


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """A long table or listing in parts, each with its first line's offset."""
    if len(text) > _NOTE_CHARACTERS:
        text = mask(text)[0]  # A cut would part a credential from the heading that gives it away.
    piece, start = "", 0
    for offset, line in enumerate(text.split("\n")):
        for cut in range(0, len(line) or 1, _NOTE_CHARACTERS):
            part = line[cut : cut + _NOTE_CHARACTERS]
            if len(piece) + len(part) > _NOTE_CHARACTERS and piece.strip():
                yield start, piece.rstrip()
                piece, start = "", offset
            piece += part.rstrip() + "\n"
    if piece.strip():
        yield start, piece.rstrip()


FORMATS = [Format("notes", _detect, _parse, "memory", holds="text besides its headings and comments")]
