"""`import_file` over HTTP: the files travel as one gzipped tar, under the paths that they have here."""

import io
import os
import tarfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

from pydantic import BaseModel

from watchkeep.client import wire
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name
from watchkeep.core.results import Model
from watchkeep.importers.files import File, choose_format, files_at
from watchkeep.importers.items import Include
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.source import Source

TAR = "application/x-tar"
# Files that include others are written by hand, and so are small.
_LARGEST_INCLUDER = 4 * limits.MIB


class Upload(Model):
    """The tar's first member. Each stream follows, in order, and then the files."""

    options: ImportOptions
    paths: list[str]
    streams: list[str]
    """Their names."""
    idempotency_key: Name | None


def pack(request: BaseModel, into: IO[bytes]) -> None:
    given = dict(request)
    options = ImportOptions.model_construct(**{name: given[name] for name in ImportOptions.model_fields})
    paths = [Path(os.path.realpath(one.parent), one.name) for one in given["path"] if isinstance(one, Path)]
    paths = [Path(os.path.realpath(path)) if os.path.isdir(path) else path for path in paths]  # noqa: PTH112
    streams = [one for one in given["path"] if not isinstance(one, Path)]
    root = given["relative_to"] and given["relative_to"].resolve()
    upload = Upload.model_construct(
        options=options,
        paths=[_member_name(path, root) for path in paths],
        streams=[name if isinstance(name := getattr(one, "name", None), str) else "<stream>" for one in streams],
        idempotency_key=given[wire.KEY],
    )
    with tarfile.open(fileobj=into, mode="w:gz", compresslevel=1) as tar:
        _add(tar, "upload.json", io.BytesIO(wire.encode(upload, ascii_only=True)))
        for stream in streams:
            with TemporaryFile() as spooled:
                while spooled.tell() <= limits.IMPORT_BYTES and (block := stream.read(limits.MIB)):
                    spooled.write(block)
                _add(tar, "stream", spooled)
        for path in _needed(paths, options):
            try:
                with path.open("rb") as file:
                    _add(tar, _member_name(path, root), file)
            except (OSError, ValueError) as error:
                raise InvalidInput(f"{path}: {str(getattr(error, 'strerror', error)).lower()}") from None


def _member_name(path: Path, root: Path | None) -> str:
    return str(PurePosixPath(*path.parts[len(root.parts) if root and path.is_relative_to(root) else 1 :]))


def _add(tar: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = content.seek(0, os.SEEK_END)
    if tar.offset + member.size > limits.IMPORT_BYTES:
        raise InvalidInput(f"the limit for one import to a server is {limits.IMPORT_BYTES // limits.MIB} MiB")
    content.seek(0)
    tar.addfile(member, content)


def _needed(paths: list[Path], options: ImportOptions) -> Iterator[Path]:
    """The files that the import will read, and no others."""
    waiting, seen = [file for path in paths for file in files_at(path)], set()
    while waiting:
        if (file := waiting.pop()).path not in seen:
            seen.add(file.path)
            yield file.path
            waiting += _included(file, options)


def _included(file: File, options: ImportOptions) -> list[File]:
    """Any fault in the file is left for the server to report."""
    found: list[File] = []

    def include(target: str) -> list[File]:
        with suppress(InvalidInput):
            found.extend(files := file.include(target))
            return files
        return []

    def open_beside(target: str) -> Source | None:
        return next((other.open(options) for other in include(target)), None)

    if file.path.stat().st_size <= _LARGEST_INCLUDER:
        with suppress(InvalidInput), closing((source := file.open(options)).file):
            source.beside = open_beside
            for item in () if source.is_json else choose_format(source).parse(source):
                if isinstance(item, Include) and file.hops < item.hops:
                    include(item.target)
    return found
