"""One file to import, as parsers see it, and what a parser is."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO, Literal, cast

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.importers.documents import Document, json_documents, yaml_documents
from watchkeep.importers.items import Item
from watchkeep.importers.options import ImportOptions

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*("|\}|$)')
_MARKDOWN_SUFFIXES = {".md", ".markdown", ".mdx", ".qmd", ".rmd"}


class Unrecognised(InvalidInput):
    """The file holds nothing to import. Within a folder that is no fault."""


def _nothing_beside(name: str) -> None:
    return None


def _no_other_files(read: Callable[["Source"], Any]) -> list[Any]:
    return []


@dataclass
class Source:
    name: str
    file: IO[bytes]
    """Seekable, and already decompressed."""
    options: ImportOptions = field(default_factory=ImportOptions)
    beside: Callable[[str], "Source | None"] = _nothing_beside
    """Opens a file named relative to this one, if it lies within the folder being imported."""
    included: bool = False
    """Another file asked for it."""
    survey: Callable[[Callable[["Source"], Any]], list[Any]] = _no_other_files
    """Gives what a function makes of each file in the import, worked out once, for files that refer to each other."""

    @classmethod
    def read(cls, stream: IO[bytes], name: str, options: ImportOptions | None = None) -> "Source":
        file = _spool(stream)
        if file.read(2) == _GZIP:
            with file as packed:
                packed.seek(0)
                try:
                    file = _spool(gzip.GzipFile(fileobj=packed, mode="rb"))
                except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                    raise InvalidInput(f"the gzip file is damaged or cut short ({error})") from None
        return cls(name, file, options or ImportOptions())

    @cached_property
    def is_zip(self) -> bool:
        self.file.seek(0)
        return self.file.read(4) == _ZIP

    @cached_property
    def lacks_line_end(self) -> bool:
        self.file.seek(max(self.file.seek(0, io.SEEK_END) - 4, 0))
        return not self.file.read().rstrip(b"\0").endswith((b"\n", b"\r")) and not self.is_zip

    @property
    def named_markdown(self) -> bool:
        return not _MARKDOWN_SUFFIXES.isdisjoint(PurePath(self.name.lower()).suffixes[-2:])

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        if _is_utf8(self.file):
            return "utf_8"
        from charset_normalizer import from_fp

        self.file.seek(0)
        found = from_fp(cast(BinaryIO, self.file), cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
        if not found:
            raise InvalidInput("not text in UTF-8, UTF-16 or Windows-1252; if it is text, name its --encoding")
        return min((match.encoding for match in found), key=_ENCODINGS.index)

    @property
    def encoding_guessed(self) -> bool:
        """One Windows code page cannot be told from another with any certainty."""
        return not self.is_zip and not self.options.encoding and self.encoding == "cp1252"

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """The text from its start, with every line ended by a line feed."""
        try:
            encoding = self.encoding
            self.file.seek(0)
            text = io.TextIOWrapper(self.file, encoding)
        except LookupError:
            raise InvalidInput(f"{self.encoding!r} is not a text encoding; try one such as cp1251") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError:
            raise InvalidInput(f"part of the file is not valid {self.encoding}; name its --encoding") from None
        finally:
            if not self.file.closed:
                text.detach()

    @cached_property
    def head(self) -> str:
        """The first 64 KiB of text."""
        if self.is_zip:
            return ""
        with self.open_text() as text:
            return text.read(64 * limits.KIB)

    @cached_property
    def text(self) -> str:
        with self.open_text() as text:
            return text.read()

    @property
    def is_json(self) -> bool:
        return bool(_JSON_START.match(self.head))

    @property
    def may_be_yaml(self) -> bool:
        """False for Markdown, which often quotes YAML in a fence."""
        return not self.named_markdown and not re.search("^(```|~~~)", self.head, re.MULTILINE)

    @cached_property
    def first(self) -> Mapping[str, Any]:
        """The first JSON object, or an empty one when the file is not JSON."""
        value = self._first_json.value if self.is_json else None
        return value if isinstance(value, dict) else {}

    def documents(self) -> Iterator[Document]:
        """Each value of a JSON, JSON Lines or YAML file. A JSON array gives its elements."""
        if not self.is_json:
            return iter(self._yaml)
        return json_documents(self.text, self._first_json)

    def lines_of(self, pattern: str) -> dict[str, int]:
        """For each text that the pattern's group captures, the first line that it stands on. Empty for one line."""
        lines: dict[str, int] = {}
        line, offset = 1, 0
        for match in re.finditer(pattern, self.text) if self.text.find("\n", 0, -1) >= 0 else ():
            line += self.text.count("\n", offset, match.start())
            offset = match.start()
            lines.setdefault(match[1], line)
        return lines

    @cached_property
    def _first_json(self) -> Document:
        return next(json_documents(self.text))

    @cached_property
    def _yaml(self) -> list[Document]:
        return yaml_documents(self.text)


@dataclass(frozen=True)
class BuildFolder:
    """A tool's output folder. Its files speak for one project, and their paths say nothing about what they hold."""

    artifacts: tuple[str, ...]
    """The files to read, in order. The first names the project."""
    markers: frozenset[str]
    """With one of these beside the first artifact, the rest of the folder is the tool's own and is passed over."""


@dataclass(frozen=True)
class Format:
    """A parser. Other packages add theirs through the `watchkeep.formats` entry point."""

    name: str
    detect: Callable[[Source], bool]
    parse: Callable[[Source], Iterable[Item]]
    nature: Literal["feed", "record", "memory"] = "record"
    """A feed is lineage or signals, which the `ingest` role may send. Nothing from another memory is confirmed."""
    holds: str = "record"
    """What it looks for, to say of a file that has none."""
    build_folder: BuildFolder | None = None
    binary: bool = False
    """It decodes the bytes itself, as mail must, whose parts each have their own encoding."""
    streams: bool = False
    """It reads a little at a time, so an uncompressed file may pass the limit on size."""
    folder_of: Callable[[Path, Collection[Path]], Path | None] | None = None
    """For a file among those found, the folder that it is part of. Such a folder is read whole, as if it were a zip."""


def _is_utf8(file: IO[bytes]) -> bool:
    """Reads a block at a time, where the detector holds the whole file. NULs are a sign of UTF-16 or of no text."""
    file.seek(0)
    blocks = iter(lambda: file.read(limits.MIB), b"")
    try:
        return all("\0" not in text for text in codecs.iterdecode(blocks, "utf_8"))
    except UnicodeDecodeError:
        return False


def _spool(stream: IO[bytes] | gzip.GzipFile) -> IO[bytes]:
    file = SpooledTemporaryFile(16 * limits.MIB)  # noqa: SIM115
    while block := stream.read(limits.MIB):
        if file.tell() + len(block) > limits.IMPORT_BYTES:
            file.close()
            raise InvalidInput(f"the limit for an imported file is {limits.IMPORT_BYTES // limits.MIB} MiB")
        file.write(block)
    file.seek(0)
    return file
