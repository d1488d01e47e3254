"""Agents' memory files and runbooks, as one note for each thing that they say."""

import mimetypes
import re
import textwrap
from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import unquote

from watchkeep.connectors.documents.outline import Outline, is_alert_name
from watchkeep.core.masking import mask
from watchkeep.importers.items import Include, Item, Note, Origin
from watchkeep.importers.reading.markdown import Block, Page, read_markdown
from watchkeep.importers.source import Format, Source, Unrecognised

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

    def note(text: str, line: int) -> Note:
        return Note(outline.above(text), tags=outline.tags(stem) if is_runbook else (), line=line)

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
    given = [page.front.get(key) for key in ("title", "name", "alert", "alerts", "alertname", "alert_name")]
    names = [name for value in given for name in (value if isinstance(value, list) else [value])]
    in_a_heading = any(stem in block.text for block in page.blocks if block.kind == "heading")
    names += [stem] if is_alert_name(stem) and not in_a_heading else []
    return [" ".join(name.split()) for name in names if isinstance(name, str)]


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


FORMATS = [Format("notes", _detect, _parse, "memory")]
