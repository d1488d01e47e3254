"""Mapping and rule files, which people write in YAML or JSON."""

import os
from pathlib import Path
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.importers.files import File, check_path
from watchkeep.importers.options import ImportOptions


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
