"""Imports: upload a file, see the dry run, apply it."""

import secrets
import shutil
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import PureWindowsPath
from tempfile import TemporaryFile
from types import SimpleNamespace
from typing import IO, Any

from starlette.datastructures import UploadFile

from watchkeep.console.request import Context, Page, PageRequest
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.importers.report import ImportReport

_WAIT_SECONDS = 15 * 60
_OPTIONS = ("format", "origin", "domain", "about", "metric", "date_format")


@dataclass(frozen=True)
class Upload:
    name: str
    content: IO[bytes]
    options: dict[str, Any]

    def run(self, request: PageRequest, *, dry_run: bool) -> ImportReport:
        self.content.seek(0)
        stream = SimpleNamespace(read=self.content.read, name=self.name)
        return request.live.import_file(stream, dry_run=dry_run, **self.options)


class Waiting:
    """Uploads between their dry run and their import: one for each sign-in, in a nameless file, for a while."""

    def __init__(self) -> None:
        self._uploads: dict[str, tuple[str, Upload, threading.Timer]] = {}
        self._lock = threading.RLock()

    def put(self, owner: str, upload: Upload) -> str:
        ticket = secrets.token_hex(8)
        timer = threading.Timer(_WAIT_SECONDS, self._discard, (owner, ticket))
        timer.daemon = True
        with self._lock:
            if earlier := self._uploads.get(owner):
                self._discard(owner, earlier[0])
            self._uploads[owner] = ticket, upload, timer
        timer.start()
        return ticket

    def take(self, owner: str, ticket: str) -> Upload | None:
        with self._lock:
            if owner not in self._uploads or self._uploads[owner][0] != ticket:
                return None
            _, upload, timer = self._uploads.pop(owner)
        timer.cancel()
        return upload

    def _discard(self, owner: str, ticket: str) -> None:
        if upload := self.take(owner, ticket):
            upload.content.close()


_waiting = Waiting()


def show_imports(request: PageRequest) -> Context:
    return {"origins": request.memory.origins(**request.paging), "report": None}


def rehearse(request: PageRequest) -> Context:
    file = request.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise InvalidInput("choose a file to import")
    with ExitStack() as unless_kept:
        content = unless_kept.enter_context(TemporaryFile())
        shutil.copyfileobj(file.file, content)
        upload = Upload(PureWindowsPath(file.filename).name, content, request.fields(*_OPTIONS))
        report = upload.run(request, dry_run=True)
        unless_kept.pop_all()
    return {"report": report, "ticket": _waiting.put(request.form_token, upload)}


def apply(request: PageRequest) -> Context:
    if (upload := _waiting.take(request.form_token, request.posted("item"))) is None:
        raise NotFound("that upload has been applied, or is no longer held; upload the file again")
    with upload.content:
        return {"report": upload.run(request, dry_run=False)}


PAGES = [Page("/settings/imports", "imports.html", show_imports, [rehearse, apply], takes_files=True)]
