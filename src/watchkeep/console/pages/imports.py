"""Imports: upload files or a folder, draft a mapping for its tables, see the dry run, apply it."""

import os
import re
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from starlette.datastructures import UploadFile
from starlette.responses import PlainTextResponse, Response

from watchkeep.connectors.tables.drafts import suggest_mapping
from watchkeep.console.request import Context, Page, PageRequest
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.importers.report import ImportReport

_WAIT_SECONDS = 15 * 60
_COPY_NUMBER = re.compile(r"(?<=\S) ?\(\d+\)(?=\.(?:csv|tsv|xlsx)$)", re.IGNORECASE)
_OPTIONS = ("format", "origin", "domain", "about", "metric", "date_format", "decimal", "encoding", "end_missing")


@dataclass(frozen=True)
class Upload:
    folder: TemporaryDirectory[str]
    """Only its owner can read it."""
    paths: list[Path]
    options: dict[str, Any]

    def run(self, request: PageRequest, *, dry_run: bool) -> ImportReport:
        root = Path(self.folder.name, "files")
        return request.live.import_file(self.paths, dry_run=dry_run, relative_to=root, **self.options)

    @contextmanager
    def by_own_names(self) -> Iterator[None]:
        """An error names a file as it was uploaded, without the folder in which it is kept."""
        try:
            yield
        except InvalidInput as error:
            kept_in = re.escape(f"{Path(self.folder.name).resolve()}{os.sep}")
            raise InvalidInput(re.sub(rf"{kept_in}(?:files|mapping).", "", str(error))) from None


class Waiting:
    """Uploads between their dry run and their import: one for each sign-in, for a while."""

    def __init__(self) -> None:
        self._uploads: dict[str, tuple[str, Upload, threading.Timer]] = {}
        self._lock = threading.RLock()

    def put(self, owner: str, upload: Upload, ticket: str | None = None) -> str:
        ticket = ticket or secrets.token_hex(8)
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
            upload.folder.cleanup()


_waiting = Waiting()


def show_imports(request: PageRequest) -> Context:
    return {"origins": request.memory.origins(**request.paging), "report": None, "draft": None}


def _save(request: PageRequest, field: str, folder: Path) -> list[Path]:
    """Write a field's files under their own paths, and return the files and folders at the top."""
    tops = []
    for file in request.form.getlist(field):
        if isinstance(file, UploadFile) and file.filename:
            name = PurePosixPath(file.filename.replace("\\", "/"))
            if name.is_absolute() or not name.parts or ".." in name.parts or ":" in name.parts[0][:2]:
                raise InvalidInput(f"{file.filename!r:.80} is not a name within the upload")
            try:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("xb") as saved:
                    shutil.copyfileobj(file.file, saved)
            except (OSError, ValueError) as error:
                raise InvalidInput(
                    f"{file.filename!r:.80} cannot be kept: {getattr(error, 'strerror', error)}"
                ) from None
            tops.append(folder / name.parts[0])
    return list(dict.fromkeys(tops))


def _without_copy_numbers(paths: list[Path]) -> list[Path]:
    """A browser saves the next "deals.csv" as "deals (1).csv". It must fit the same mapping, and replace the last."""
    plain = [path.with_name(_COPY_NUMBER.sub("", path.name)) for path in paths]
    return [path.rename(new) if plain.count(new) == 1 else path for path, new in zip(paths, plain, strict=True)]


def rehearse(request: PageRequest) -> Context:
    with ExitStack() as unless_kept:
        folder = TemporaryDirectory(prefix="watchkeep-")
        root = Path(unless_kept.enter_context(folder)).resolve()
        if not (paths := _save(request, "file", root / "files")):
            raise InvalidInput("choose some files or a folder to import")
        options = request.fields(*_OPTIONS)
        if mapping := _save(request, "mapping", root / "mapping"):
            options["mapping"] = mapping[0]
        if mapping or request.posted("drafting"):
            paths = _without_copy_numbers(paths)
        upload = Upload(folder, paths, options)
        with upload.by_own_names():
            shown: Context = (
                {"draft": suggest_mapping([root / "files"], encoding=options.get("encoding"))}
                if request.posted("drafting")
                else {"report": upload.run(request, dry_run=True)}
            )
        unless_kept.pop_all()
    return shown | {"ticket": _waiting.put(request.form_token, upload)}


def try_mapping(request: PageRequest) -> Context | Response:
    """A dry run of the waiting files, with the draft as it was edited. They go on waiting if it is refused."""
    if not (text := request.posted("mapping")):
        raise InvalidInput("mapping: this is empty")
    if request.posted("saving"):
        return PlainTextResponse(f"{text}\n", headers={"Content-Disposition": 'attachment; filename="mapping.yaml"'})
    upload, ticket = _take(request), request.posted("item")
    try:
        file = Path(upload.folder.name, "mapping", "mapping.yaml").resolve()
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
        upload.options["mapping"] = file
        with upload.by_own_names():
            return {"report": upload.run(request, dry_run=True), "draft": text, "ticket": ticket}
    finally:
        _waiting.put(request.form_token, upload, ticket)


def _take(request: PageRequest) -> Upload:
    if (upload := _waiting.take(request.form_token, request.posted("item"))) is None:
        raise NotFound("that upload has been applied, or is no longer held; upload the file again")
    return upload


def apply(request: PageRequest) -> Context:
    upload = _take(request)
    with upload.folder:
        return {"report": upload.run(request, dry_run=False)}


PAGES = [Page("/settings/imports", "imports.html", show_imports, [rehearse, try_mapping, apply], takes_files=True)]
