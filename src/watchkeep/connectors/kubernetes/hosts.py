"""The host names that a workload's environment, arguments and ConfigMaps may hold."""

import re
from collections.abc import Callable, Iterator, Mapping

from watchkeep.connectors.kubernetes.objects import Object
from watchkeep.connectors.kubernetes.templates import arguments_of

_URL = re.compile(r"\b[a-z][\w+.-]{0,30}:///?(?:[^\s/]*@)?([^\s/?#;\"']+)[^\s,;\"']*", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:.*@)?(?P<host>[a-z\d][a-z\d.-]*)(?P<port>:\d+)?(?(port)(/.*)?)")
_WORD = re.compile(r"""[^\s,;="'()\[\]{}<>]+""")
_NAMES_A_HOST = re.compile(r"host|addr|server|url|upstream|backend|endpoint|broker|target|^-h$|^-z|^nslookup$")
_NAMES_NO_HOST = re.compile(
    r"user|pass|secret|token|(?<!host)(?<!host_)(?<!_service_)name$|^(otel|dd)_service|^service$|(postgres|mysql)_d"
    r"|(^|[_-])(type|mode|role|env|environment|engine|driver|dialect|adapter|schema|topic|queue|group|prefix|namespace"
    r"|app|component|profiles?|provider|id|bucket|index|table)$"
)
_LONGEST_WORD = 600


def config_maps_of(workload: Object) -> dict[str, set[str] | None]:
    """The ConfigMaps that it reads, each with the keys that it takes, or None for all."""
    sources = [
        source for volume in workload.template["spec.volumes"] for source in (volume, *volume["projected.sources"])
    ]
    whole = [source["configMap.name"].text for source in sources]
    whole += [one["configMapRef.name"].text for container in workload.containers for one in container["envFrom"]]
    keys: dict[str, set[str]] = {}
    for variable in (one for container in workload.containers for one in container["env"]):
        reference = variable["valueFrom.configMapKeyRef"]
        keys.setdefault(reference["name"].text, set()).add(reference["key"].text)
    return {name: None if name in whole else keys[name] for name in (*whole, *keys) if name}


def hosts_named(workload: Object, config: Callable[[str], Mapping[str, str]]) -> Iterator[str]:
    """Each word that could be a host. `config` gives the data of a ConfigMap."""
    for container in workload.containers:
        for variable in container["env"]:
            yield from _hosts(variable["name"].text, variable["value"].text)
        program = [("", word.text) for word in container["command"]][:1]
        for flag, value in (pair for pair in arguments_of(container) if pair not in program):
            yield from _hosts(flag, value)
    for name, taken in config_maps_of(workload).items():
        for key, value in config(name).items():
            if taken is None or key in taken:
                yield from _hosts(key, value)


def _hosts(name: str, value: str) -> Iterator[str]:
    """A bare word, such as "orders", is a host only where it is the whole value, or follows a word such as "host"."""
    value = re.sub(r"(?m)^[ \t]*#.*", "", value.lower())
    for authority in _URL.findall(value):
        yield from (address.partition(":")[0] for address in authority.split(","))
    alone = bool(re.fullmatch(r"[\w.:-]+(, ?[\w.:-]+)*", value.strip())) and not _NAMES_NO_HOST.search(name.lower())
    before = ""
    for word in _WORD.findall(_URL.sub(" ", value)):
        found = _ADDRESS.fullmatch(word) if len(word) <= _LONGEST_WORD else None
        if found and (alone or found["port"] or "." in found["host"] or _NAMES_A_HOST.search(before)):
            yield found["host"]
        before = word if word != ":" else before
