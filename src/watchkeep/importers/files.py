"""Which files an import reads (those given, those in the folders given, and their includes), and in what format."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from glob import glob
from importlib.metadata import entry_points
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.registry import Registry
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.source import BuildFolder, Format, Source, Unrecognised

_PASSED_OVER = {"node_modules", "__pycache__", "dbt_packages", "site-packages"}
_DATA_SUFFIXES = {
    "", ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".csv", ".tsv", ".xlsx", ".gz", ".txt", ".md", ".markdown",
    ".mdx", ".qmd", ".rmd", ".erb", ".eml", ".mbox", ".mbx", ".vtt", ".srt", ".zip",
}  # fmt: skip


@dataclass(frozen=True)
class File:
    path: Path
    root: Path
    """The folder that its includes may not leave."""
    named: bool = True
    """It was asked for by name, rather than found in a folder."""
    hops: int = 0
    hidden_prefix: str = ""
    """For an upload, the temporary folder that it was unpacked in, which is no part of its name."""
    members: tuple[Path, ...] = ()
    """The files of a folder that is read whole."""

    @property
    def name(self) -> str:
        return self._shown(str(self.path))

    @property
    def real_name(self) -> str:
        return self._shown(os.path.realpath(self.path))

    def _shown(self, path: str) -> str:
        return os.fsencode(path.removeprefix(self.hidden_prefix)).decode(errors="replace")

    def open(self, options: ImportOptions) -> Source:
        try:
            if large := self._past_the_limit(options):
                return large
            with self._zipped() if self.members else self.path.open("rb") as stream:
                source = Source.read(stream, self.name, options)
        except (OSError, ValueError) as error:
            raise InvalidInput(str(getattr(error, "strerror", error)).lower()) from None
        source.beside = lambda target: self._open_beside(target, options)
        source.included = self.hops > 0
        return source

    def _past_the_limit(self, options: ImportOptions) -> Source | None:
        """A file that is too large to copy, read where it lies, if its format allows that."""
        if self.path.stat().st_size > limits.IMPORT_BYTES:
            source = Source(self.name, self.path.open("rb"), options)
            if any(
                one.streams and options.format in (None, one.name) and one.detect(source) for one in formats().values()
            ):
                return source
            source.file.close()
        return None

    def _zipped(self) -> IO[bytes]:
        packed = TemporaryFile()  # noqa: SIM115
        with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
            for member in self.members:
                archive.write(member, member.relative_to(self.path))
        packed.seek(0)
        return packed

    def include(self, target: str) -> list["File"]:
        """The files that an include names. It may be a pattern."""
        if "://" in target:
            raise InvalidInput(f"{target:.200} is a URL, and an import fetches none")
        try:
            wanted = Path(os.path.normpath(self.path.parent / target))
            if target.startswith("~") or not self._holds(wanted):
                raise InvalidInput(f"{target:.200} lies outside the folder being imported")
            paths = sorted(map(Path, glob(str(wanted), recursive=True))) if "*" in target else [wanted]  # noqa: PTH207
            found = [path for path in paths if path.is_file() and self._holds(path)]
        except (OSError, ValueError, RuntimeError):
            found = []
        if not found:
            raise InvalidInput(f"{target:.200} is included but does not exist")
        return [replace(self, path=path, named=True, hops=self.hops + 1) for path in found]

    def _holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.root)

    def _open_beside(self, target: str, options: ImportOptions) -> Source | None:
        try:
            file = self.include(target)[0]
        except InvalidInput:
            return None
        return file.open(options)


def check_path(path: str | os.PathLike[str]) -> Path:
    with suppress(UnicodeEncodeError):
        if b"\0" not in os.fsencode(path):
            return Path(path)
    raise InvalidInput(f"{os.fspath(path)!r:.80} holds a character that no file's name can")


def files_at(path: Path, hidden_prefix: str = "") -> list[File]:
    if not os.path.isdir(path):  # noqa: PTH112
        return [File(path, Path(os.path.realpath(path.parent)), hidden_prefix=hidden_prefix)]
    root = path.resolve()
    files = [
        File(found, root, False, 0, hidden_prefix) for found in _walk(path) if found.resolve().is_relative_to(root)
    ]
    if not files:
        raise InvalidInput("the folder holds no file to import")
    return files


def with_whole_folders(files: list[File]) -> list[File]:
    """The same files, with those that only make sense together as one."""
    found, groupers = {file.path for file in files}, [one.folder_of for one in formats().values() if one.folder_of]
    groups: dict[Path, list[File]] = {}
    for file in files:
        folder = next(filter(None, (folder_of(file.path, found) for folder_of in groupers)), None)
        groups.setdefault(folder or file.path, []).append(file)
    return [
        group[0] if path in found else replace(group[0], path=path, members=tuple(file.path for file in group))
        for path, group in groups.items()
    ]


def _walk(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in _PASSED_OVER)
        paths = [Path(folder, name) for name in names if not name.startswith((".", "~$"))]
        for built in _build_folders():
            if built.artifacts[0] in names and not built.markers.isdisjoint(names + subfolders):
                paths, subfolders[:] = [path for path in paths if path.name in built.artifacts], []
        yield from sorted(
            (path for path in paths if path.suffix.lower() in _DATA_SUFFIXES and path.is_file()), key=order
        )


def order(path: Path) -> tuple[int, bool, str]:
    """A tool's artifacts come first, in its order, and a file before a link to it."""
    name = path.name.lower().removesuffix(".gz")
    first = [artifact for built in _build_folders() for artifact in built.artifacts]
    return first.index(name) if name in first else len(first), os.path.islink(path), name  # noqa: PTH114


def _build_folders() -> list[BuildFolder]:
    return [format.build_folder for format in formats().values() if format.build_folder]


def read_documents(path: str | os.PathLike[str]) -> list[Any]:
    """Each document of the file. One that is a list gives its elements."""
    file = File(check_path(path), Path())
    try:
        source = file.open(ImportOptions())
        with source.file:
            values = [document.value for document in source.documents()]
    except InvalidInput as error:
        raise InvalidInput(f"{file.name}: {error}") from None
    if not values:
        raise InvalidInput(f"{file.name}: the file is empty")
    return [element for value in values for element in (value if isinstance(value, list) else [value])]


_CONNECTORS = Registry[list[Format]]("FORMATS")


@cache
def formats() -> dict[str, Format]:
    added = [_load(point.name, point.load) for point in entry_points(group="watchkeep.formats")]
    built_in = [format for connector in _CONNECTORS.values() for format in connector]
    known: dict[str, Format] = {}
    for format in added + built_in:
        known.setdefault(format.name, format)
    return known


def choose_format(source: Source) -> Format:
    name = source.options.format
    if name and name not in formats():
        raise InvalidInput(f"there is no format {name!r}; choose from {', '.join(sorted(formats()))}")
    for format in formats().values():
        if format.binary and (name == format.name if name else format.detect(source)):
            return format
    if not source.is_zip and not source.head.strip():
        raise Unrecognised("the file is empty")
    if name:
        return formats()[name]
    if "json-schema.org" in str(source.first.get("$schema")):
        raise Unrecognised("this is a JSON Schema, which describes a format and holds no data")
    # A zip that was merely found in a folder is no table, whatever pattern a mapping has.
    tried = [one for one in formats().values() if one.folder_of or not source.name.lower().endswith(".zip")]
    if found := next((format for format in tried if not format.binary and format.detect(source)), None):
        return found
    if source.first:
        raise Unrecognised(f"JSON in no format that watchkeep reads (its keys: {', '.join(source.first):.100})")
    if source.head.lstrip().startswith("```"):
        raise Unrecognised("the content is wrapped in a Markdown fence; remove the lines that begin with ```")
    if source.head.lstrip("[{ \n\t").startswith(("//", "/*")):
        raise Unrecognised("it has a comment, which JSON does not allow")
    if mappings := source.options.mapping:
        patterns = ", ".join(dict.fromkeys(mapping.file for mapping in mappings))
        raise Unrecognised(f"in no known format, and its name fits no `file:` of the mapping ({patterns:.300})")
    raise Unrecognised(
        "not in a format that watchkeep reads; a table needs --mapping (draft one with --suggest-mapping), "
        "a list of incidents --format incidents, and plain text --format notes"
    )


def why_empty(format: Format) -> str:
    return f"nothing to import: it was read as {format.name}, and holds no {format.holds}"


def _load(name: str, load: Callable[[], object]) -> Format:
    try:
        format = load()
    except Exception as error:
        raise InvalidInput(f"the installed import format {name!r} cannot be loaded: {error}") from error
    if not isinstance(format, Format):
        raise InvalidInput(f"the installed import format {name!r} is not a Format")
    return format
