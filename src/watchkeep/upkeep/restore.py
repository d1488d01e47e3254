"""An export is not a file of items: importing one turns a new store into the exported one."""

import gzip
import io
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.session import Session
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.report import ImportReport, Tracker, total
from watchkeep.upkeep.exports import MAGIC, restore

_DAMAGED = (OSError, EOFError, zlib.error)


def restore_if_export(
    session: Session, given: Path | IO[bytes], options: ImportOptions, progress: Callable[[str, int], object] | None
) -> ImportReport | None:
    """None when it is some other file, of which nothing has then been consumed."""
    name = str(given if isinstance(given, Path) else getattr(given, "name", "<stream>"))
    with ExitStack() as opened:
        if (lines := _opened_export(given, opened)) is None:
            return None
        if options.dry_run:
            raise InvalidInput(f"{name} is an export, which is restored whole and has no dry run")
        shown = 0

        def advance(done: int, _: int) -> None:
            nonlocal shown
            if progress:
                progress(name, done - shown)
            shown = done

        try:
            restored = restore(session, lines, advance)
        except _DAMAGED as error:
            raise InvalidInput(f"{name} is damaged or cut short ({error})") from None
    report = Tracker(name, "export")
    report.count("records", "added", number=restored)
    report.remark("the store is now the exported one" if restored else "the store is already the exported one")
    return total([report.report()], dry_run=False, masked=[])


def _opened_export(given: Path | IO[bytes], opened: ExitStack) -> IO[bytes] | gzip.GzipFile | None:
    with suppress(*_DAMAGED, ValueError):
        if isinstance(given, Path) and not given.is_file():
            return None
        stream = opened.enter_context(given.open("rb")) if isinstance(given, Path) else given
        head = _peek(stream)
        if head.startswith(MAGIC):
            return stream
        if zlib.decompressobj(31).decompress(head, len(MAGIC)) == MAGIC:
            return gzip.GzipFile(fileobj=stream, mode="rb")
    return None


def _peek(stream: Any) -> bytes:
    if isinstance(stream, io.BufferedReader):
        return stream.peek()
    if not hasattr(stream, "seekable") or not stream.seekable():
        return b""
    head: bytes = stream.read(4096)
    stream.seek(-len(head), io.SEEK_CUR)
    return head
