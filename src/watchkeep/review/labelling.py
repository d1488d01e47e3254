"""Proposing an entity and a fault for a cause that is only prose. A person accepts or changes them."""

import re
from collections.abc import Iterable

from watchkeep.core.view import View
from watchkeep.core.words import stems
from watchkeep.episodes.models import Cause, Episode
from watchkeep.episodes.vocabulary import FAULTS, usual_spelling
from watchkeep.graph.entities import describe, named_in
from watchkeep.graph.people import PERSON_TYPES

_NEVER_AT_FAULT = {*PERSON_TYPES, "team", "group"}
# What sets trouble off comes before what it leads to, and the first that is found is proposed.
_COMMON_FAULTS = {
    "cert_expired": r"cert\w*\b.{,60}\b(expired|renew)|expired\b.{,30}\bcert",
    "stale_credential": r"(stale|expired|revoked|rotated)\b.{,40}\b(credential|password|secret|token|key)s?\b",
    "memory_leak": r"memory leak|leak\w* memory",
    "connection_leak": r"connection leak|leak\w* connections",
    "missing_index": r"(missing|dropped|no)\b.{,20}\bindex\b|index\b.{,30}\b(missing|dropped)",
    "schema_change": r"(renamed|dropped|removed)\b.{,30}\bcolumn|column\b.{,40}\b(renamed|dropped)|schema change",
    "lock_contention": r"deadlock|lock contention|(held|took|holding)\b.{,30}\block\b",
    "provider_outage": r"(provider|vendor|third.party|regional|upstream)\b.{,40}\boutage",
    "log_flood": r"debug log|log level|log (flood|spam)",
    "dns_failure": r"(core|kube-?)?dns\b",
    "network_partition": r"network partition|split.brain",
    "retry_storm": r"retry storm|thundering herd",
    "poison_message": r"poison (message|pill)",
    "failing_probe": r"(liveness|readiness|startup) probe",
    "node_failure": r"nodes?\b.{,30}\b(failed|failure|died|crashed|restarted|rebooted)",
    "quota_exceeded": r"quota|rate.limit",
    "pool_exhausted": r"pool\b.{,60}\b(exhaust|too small|connections)|(too many|ran out of) connections",
    "disk_full": r"(disk|volume|filesystem)\b.{,30}\b(full|filled)|no space left|out of (disk|space)",
    "out_of_memory": r"oom(\b|.?kill)|out of (memory|ram)\b|memory (limit|exhaustion)|more memory",
    "too_few_resources": r"resource (request|limit|guarantee)s|under.?provisioned|cpu throttl",
    "traffic_spike": r"(spike|surge) (in|of) (traffic|requests|users|load)|traffic (spike|surge)",
    "bad_config": r"misconfigur|(wrong|bad|invalid|incorrect)\b.{,20}\b(config|setting)|config\w* (change|error)",
}
_DENIAL = re.compile(r"\b(not|n[’']t|ruled out|rather than|instead of)\s+(\w+\s+){,2}$", re.IGNORECASE)


def proposed_cause(view: View, episode: Episode, faults_in_use: Iterable[str]) -> Cause | None:
    """Only from the stated cause, since a symptom says neither where the fault lay nor what it was."""
    if not (episode.cause and (stated := episode.cause.description)):
        return None
    entity, fault = _entity(view, stated, episode), _fault(view, stated, faults_in_use)
    return Cause(entity=entity, fault=fault) if entity or fault else None


def _entity(view: View, stated: str, episode: Episode) -> str | None:
    """The first that the cause names, or else the only one that the incident is about or has in its title."""
    named = _systems_in(view, stated)[:1] or episode.about or _systems_in(view, episode.summary.partition("\n")[0])
    return named[0] if len(named) == 1 else None


def _systems_in(view: View, text: str) -> list[str]:
    described = describe(view, named := named_in(view, text))
    return [described[one].id for one in named if described[one].type not in _NEVER_AT_FAULT]


def _fault(view: View, stated: str, in_use: Iterable[str]) -> str | None:
    """The store's own term is preferred, so that repeats are counted together."""
    said = set(stems(stated))
    for fault in in_use:
        if (words := stems(fault.replace("_", " "))) and said.issuperset(words):
            return fault
    for fault, pattern in _COMMON_FAULTS.items():
        found = re.finditer(rf"\b(?:{pattern})", stated, re.IGNORECASE)
        if any(not _DENIAL.search(stated, 0, match.start()) for match in found):
            spelt = usual_spelling(view, fault)
            return FAULTS.renames(view).get(spelt, spelt)
    return None
