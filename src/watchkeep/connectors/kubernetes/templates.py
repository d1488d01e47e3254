"""A pod template as flat settings, and which of their values are safe to show.

Environment variables, arguments and ConfigMaps hold passwords under any name, so a value is shown only where it
cannot be one.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from watchkeep.connectors.kubernetes.objects import Fields, Object

SECRET_NAME = re.compile(
    r"pass|pwd|secret|token|key|credential|auth|salt|cert|dsn|(?<![a-z])(?:pin|pw|sk)(?![a-z])", re.IGNORECASE
)

_PLAIN = re.compile(
    r"-?\d{1,4}(\.\d{1,3})?(ms|[smhd%]|[KMG]i?B?)?|true|false|yes|no|on|off|trace|debug|info|warn|warning|error",
    re.IGNORECASE,
)
_SAFE_SETTING = re.compile(
    r"(^| )(image|resources|ports|nodeSelector|nodeName|affinity|tolerations|topologySpreadConstraints|schedulerName"
    r"|serviceAccountName|priorityClassName|dnsPolicy|dnsConfig|hostNetwork|securityContext|volumeMounts|valueFrom"
    r"|envFrom|configMap|secretName|claimName|label)( |$)|Probe (\w+Seconds|\w+Threshold|\w+ port|httpGet path)$"
)
_NOISE = re.compile(r"(pod-template-hash|controller-revision-hash|defaultMode|protocol|apiVersion|^serviceAccount)$")
_FLAG = re.compile(r"--[a-zA-Z][\w.-]{0,60}")


class Setting(NamedTuple):
    value: str
    safe: bool


def is_plain(name: str, value: str) -> bool:
    """A small number, a flag or a log level, under a name that is no credential's."""
    return bool(_PLAIN.fullmatch(value)) and not SECRET_NAME.search(name)


def settings_of(workload: Object) -> dict[str, Setting]:
    """By a path such as `app resources limits memory`, which begins with the container's name."""
    template, found = workload.template, dict[str, Setting]()
    for container in workload.containers:
        name = container["name"].text
        found |= _flat(name, container, but=("name", "env", "args", "command"))
        for variable in container["env"]:
            label = f"{name} env {variable['name'].text}"
            found |= _flat(f"{label} valueFrom", variable["valueFrom"])
            if not variable["valueFrom"]:
                found[label] = Setting(value := variable["value"].text, is_plain(variable["name"].text, value))
        for flag, value in arguments_of(container):
            label = f"{name} argument {flag}" if _FLAG.fullmatch(flag) else f"{name} arguments"
            both = f"{found[label].value} {flag} {value}" if label in found else value
            found[label] = Setting(both, bool(_FLAG.fullmatch(flag)) and is_plain(flag, both))
    found |= _flat("", template["spec"], but=("containers", "initContainers"))
    found |= _flat("label", template["metadata.labels"])
    found |= {f"annotation {key}": Setting(text, False) for key, text in template["metadata.annotations"].texts.items()}
    return {path: setting for path, setting in found.items() if not _NOISE.search(path)}


def _flat(path: str, fields: Fields, but: tuple[str, ...] = ()) -> dict[str, Setting]:
    found: dict[str, Setting] = {}
    if isinstance(fields.value, dict):
        for key, value in fields.value.items():
            if key not in but and not key.startswith("$"):
                found |= _flat(f"{path} {key}".strip(), Fields(value))
    for item in fields:
        name = item["name"].text
        for key, setting in _flat(f"{path} {name}".strip(), item, but=("name",)).items():
            found[key] = setting._replace(value=f"{found[key].value}, {setting.value}") if key in found else setting
    if fields.text:
        # A container may be called "image", and a probe's path may have a query.
        is_free_text = re.search(r" (exec|httpHeaders|options|volumeAttributes)( |$)", path) or "?" in fields.text
        found[path] = Setting(fields.text, bool(_SAFE_SETTING.search(path)) and not is_free_text)
    return found


def arguments_of(container: Fields) -> Iterator[tuple[str, str]]:
    """Each value on the command line, after the flag that it belongs to, if any. A flag alone is "true"."""
    flag = ""
    for word in (one.text for one in (*container["command"], *container["args"])):
        if not re.fullmatch(r"--?[\w.-]+(=.*)?", word, re.DOTALL) or SECRET_NAME.search(flag):
            yield flag, word
            flag = ""
            continue
        if flag:
            yield flag, "true"
        flag, equals, value = word.partition("=")
        if equals:
            yield flag, value
            flag = ""
    if flag:
        yield flag, "true"


def differences(before: Mapping[str, Setting], after: Mapping[str, Setting]) -> list[str]:
    """What changed, in words. Images come first, and then the other values that can be shown."""
    found: dict[str, tuple[bool, bool]] = {}
    for path in {**after, **before}:
        old, new = before.get(path), after.get(path)
        if old != new:
            safe = all(one.safe for one in (old, new) if one)
            found[_difference(path, old, new, safe=safe)] = not path.endswith(" image"), not safe
    return sorted(found, key=found.__getitem__)


def _difference(path: str, old: Setting | None, new: Setting | None, *, safe: bool) -> str:
    if path.endswith("kubectl.kubernetes.io/restartedAt"):
        return "restarted"
    if new is None:
        return f"{path} removed"
    if old is None:
        return f"{path} set to {new.value}" if safe else f"{path} added"
    if not safe:
        return f"{path} changed"
    if path.endswith(" image") and old.value.rpartition("/")[0] == new.value.rpartition("/")[0]:
        return f"{path} {old.value.rpartition('/')[2]} → {new.value.rpartition('/')[2]}"
    return f"{path} {old.value} → {new.value}"
