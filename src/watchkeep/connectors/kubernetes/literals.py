"""The credentials that a workload is given in clear. A program may print one with no label, which masking misses."""

import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from watchkeep.connectors.kubernetes.objects import Object
from watchkeep.connectors.kubernetes.templates import SECRET_NAME, arguments_of
from watchkeep.core.masking import credentials_in

# AUTH_HOST and TOKEN_FILE hold no credential, and a log that names them is good evidence.
_ABOUT_A_SECRET = re.compile(
    r"[_-](addr|address|host|port|service|endpoint|name|user|prefix|enabled|type|mode|method|path|file|dir)$",
    re.IGNORECASE,
)
_ASSIGNED = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]+)""")
# Hosts, versions and the names of objects have no capitals, or have dots.
_LIKE_A_KEY = re.compile(r"(?=.*\d)(?:(?=.*[a-z])(?=.*[A-Z])[^\s.:/]{8,200}|[A-Za-z\d]{20,200})")
_SHORTEST = 6


def variables_of(one: Object) -> Iterator[tuple[str, str]]:
    """The environment and the arguments of a workload or a pod, each by its name."""
    for container in one.containers:
        yield from ((variable["name"].text, variable["value"].text) for variable in container["env"])
        yield from arguments_of(container)


def literals_in(settings: Iterable[tuple[str, str]]) -> set[str]:
    """Known by their name or their look, or found inside a value such as a URL or a file. As a log may spell them."""
    found: set[str] = set()
    for name, value in settings:
        if SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name):
            found.add(value.strip())
        found.update(credentials_in(value))
        for key, word in [(name, value.strip()), *_ASSIGNED.findall(value)]:
            if _LIKE_A_KEY.fullmatch(word) and not _ABOUT_A_SECRET.search(key):
                found.add(word)
    spellings = ((one, unquote(one), quote(one, safe="", errors="replace"), json.dumps(one)[1:-1]) for one in found)
    return {spelling for each in spellings if len(each[0]) >= _SHORTEST for spelling in each}


def without_literals(literals: Iterable[str], text: str) -> str:
    for literal in sorted(literals, key=lambda one: (-len(one), one)):
        text = text.replace(literal, "[masked:password]")
    return text
