"""Markdown as front matter and a flat list of blocks."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from watchkeep.core.errors import InvalidInput
from watchkeep.importers.reading.documents import yaml_documents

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
    front, body = _split_front_matter(unicodedata.normalize("NFC", text))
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
