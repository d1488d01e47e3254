"""Imports: one file as the body, or the tar of files that the client makes."""

import asyncio
import errno
import hashlib
import io
import logging
import shutil
import tarfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, TemporaryFile
from types import SimpleNamespace
from typing import IO, cast

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from watchkeep.client import wire
from watchkeep.client.uploads import TAR, Upload
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.idempotency import KeyedCall, describe, in_format_1
from watchkeep.core.inputs import explain
from watchkeep.core.session import Session
from watchkeep.importers.api import import_file, run_import
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.report import ImportReport, Progress
from watchkeep.server.endpoints import Endpoint, answer, query_parameters, stream_body
from watchkeep.server.gate import Gate

_MOST_FILES = 100_000
_KEEP_ALIVE_SECONDS = 10
_TAR_PADDING = limits.MIB
_QUERY = [name for name in ImportOptions.model_fields if name != "mapping"]


async def upload(request: Request) -> Response:
    """Import the file that is the body. Its format is detected from the content.

    With `Accept: application/x-ndjson` the answer is lines of progress, and then one with the report or a problem.
    """
    gate: Gate = request.app.state.gate
    session = await gate.session(request)
    import_file.permit(session.principal)
    options = options_from(request, _QUERY)
    with ExitStack() as opened:
        body = opened.enter_context(TemporaryFile())
        async for chunk in stream_body(request, limits.IMPORT_BYTES + _TAR_PADDING):
            body.write(chunk)
        body.seek(0)
        is_tar, closing = request.headers.get("Content-Type") == TAR, opened.pop_all()

    def work(progress: Progress | None) -> ImportReport:
        with closing:
            if is_tar:
                return _import_tar(session, body, progress)
            return run_import(session, [body], options, progress=progress)

    if request.headers.get("Accept") != wire.LINES:
        return answer(await gate.write(work, None))
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[wire.ImportLine]()

    def tell(line: wire.ImportLine) -> None:
        loop.call_soon_threadsafe(lines.put_nowait, line)

    running = asyncio.ensure_future(gate.write(_telling, work, tell))
    return StreamingResponse(_lines(lines, running), media_type=wire.LINES)


def _telling(work: Callable[[Progress], ImportReport], tell: Callable[[wire.ImportLine], object]) -> None:
    """The import goes on to its end even if nobody listens any more."""
    try:
        report = work(lambda file, done: tell(wire.ImportLine.model_construct(file=file, done=done)))
        tell(wire.ImportLine(report=report.model_dump(mode="json")))
    except Exception as error:
        kind, detail = next((one for one in wire.STATUS_OF if isinstance(error, one)), None), str(error)
        if kind is None:
            logging.getLogger("watchkeep.server").exception("an import failed")
            kind, detail = Unavailable, "the server failed; its log has the fault"
        status = wire.STATUS_OF[kind]
        fault = wire.Problem.model_construct(
            title=HTTPStatus(status).phrase, status=status, detail=detail, error=kind.__name__
        )
        tell(wire.ImportLine.model_construct(problem=fault))


async def _lines(lines: asyncio.Queue[wire.ImportLine], running: Awaitable[None]) -> AsyncIterator[bytes]:
    line = wire.ImportLine()
    while not (line.report or line.problem):
        try:
            line = await asyncio.wait_for(lines.get(), _KEEP_ALIVE_SECONDS)
        except TimeoutError:
            line = wire.ImportLine()
        yield wire.encode(line, ascii_only=True) + b"\n"
    await running


def options_from(request: Request, allowed: list[str], **defaults: str) -> ImportOptions:
    if unknown := request.query_params.keys() - allowed:
        raise InvalidInput(f"{min(unknown)!r:.80} is not understood; the query takes {', '.join(allowed)}")
    try:
        return ImportOptions.model_validate(defaults | dict(request.query_params))
    except ValidationError as error:
        raise explain(error) from None


def _import_tar(session: Session, body: io.BufferedRandom, progress: Progress | None) -> ImportReport:
    with TemporaryDirectory(prefix="watchkeep-") as name, ExitStack() as opened:
        folder = Path(name).resolve()
        try:
            tar = opened.enter_context(tarfile.open(fileobj=body, mode="r:"))
            described = _content(tar, tar.next()).read(limits.HTTP_BODY_BYTES)
            upload = Upload.model_validate(wire.decode(described))
            streams = [_stream(_content(tar, tar.next()), name) for name in upload.streams]
            paths = [_inside(folder, path) for path in upload.paths]
            _unpack(tar, folder)
        except ValidationError as error:
            raise explain(error) from None
        except (tarfile.TarError, ValueError, OverflowError):
            raise InvalidInput("the body is not an upload as `watchkeep import` makes one") from None
        except OSError as error:
            fault = Unavailable if error.errno == errno.ENOSPC else InvalidInput
            raise fault(f"the upload cannot be unpacked: {error.strerror}") from None
        if upload.idempotency_key:
            session = replace(session, call=_keyed(upload.idempotency_key, upload, tar))
        return run_import(session, [*paths, *streams], upload.options, progress=progress, unpacked_in=folder)


def _keyed(key: str, upload: Upload, tar: tarfile.TarFile) -> KeyedCall:
    """Each release's client lists its own set of options, so the digest is of the tar with those written anew."""

    def digest(described: bytes) -> bytes:
        hashed, first = hashlib.sha256(), tarfile.TarInfo("upload.json")
        first.size = len(described)
        with tarfile.open(fileobj=cast(IO[bytes], SimpleNamespace(write=hashed.update)), mode="w|") as again:
            again.addfile(first, io.BytesIO(described))
            for member in tar.getmembers()[1:]:
                again.addfile(member, tar.extractfile(member))
        return hashed.digest()

    earlier = dict(upload) | {"options": in_format_1(ImportOptions.__name__, upload.options)}
    request = wire.encode(digest(describe(import_file.name, upload)).hex())
    return KeyedCall(key, request, lambda: digest(wire.encode(earlier, ascii_only=True)))


def _stream(content: IO[bytes], name: str) -> IO[bytes]:
    """An import needs no more of a stream than this."""
    return cast(IO[bytes], SimpleNamespace(read=content.read, seek=content.seek, tell=content.tell, name=name))


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo | None) -> IO[bytes]:
    """Plain files alone: a link could lead out of the folder, and a sparse file past the limit."""
    if not member or not member.isfile() or member.issparse() or not (content := tar.extractfile(member)):
        raise ValueError
    return content


def _inside(folder: Path, name: str) -> Path:
    path = folder.joinpath(name)
    if ".." in PurePosixPath(name).parts or not path.resolve().is_relative_to(folder):
        raise ValueError
    return path


def _unpack(tar: tarfile.TarFile, folder: Path) -> None:
    for count, member in enumerate(iter(tar.next, None)):
        if count >= _MOST_FILES:
            raise InvalidInput(f"the limit for one import to a server is {_MOST_FILES:,} files")
        content, path = _content(tar, member), _inside(folder, member.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)


ENDPOINTS = [
    Endpoint(
        "POST",
        wire.path_of("import_file"),
        upload,
        upload.__doc__,
        import_file.roles,
        "application/octet-stream",
        lambda: ImportReport,
        query_parameters(_QUERY),
    )
]
