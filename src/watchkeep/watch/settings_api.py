"""`memory.watch`: the weights, routes, policies and handlers that an admin sets."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import get_args

from watchkeep.core import lookups
from watchkeep.core.errors import Conflict, NotFound
from watchkeep.core.inputs import Count, Duration, Fraction, Name, Names, Text, listed
from watchkeep.core.operations import Calls, CallStyle, listing, read, task, write
from watchkeep.core.principals import ADMINS, OPERATORS
from watchkeep.core.records import SHARED
from watchkeep.core.results import Answer, Written
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import mention, resolve
from watchkeep.importers.documents import shaped
from watchkeep.watch.monitors.api import Configured
from watchkeep.watch.records import Action
from watchkeep.watch.settings import (
    FALLBACK,
    HANDLERS,
    POLICIES,
    ROUTES,
    SETTINGS,
    BoundHandlers,
    Factor,
    Handler,
    Mode,
    Policy,
    Remedy,
    Route,
    WatchSettings,
    Weight,
    default_format,
    default_policy,
    policy_key,
    put_policy,
    watch_settings,
)


class CurrentSettings(WatchSettings, Answer):
    pass


class SavedSettings(WatchSettings, Written):
    pass


class SavedPolicy(Policy, Written):
    pass


@read(command="watch settings")
def settings(view: View) -> CurrentSettings:
    """The weights of a notice's score, and the scores from which something is done."""
    return CurrentSettings(**dict(watch_settings(view)))


@write(ADMINS, command="watch configure --weight criticality=0.4 --notify-from 0.35", creates_store=True)
def configure(
    tx: Writer,
    *,
    weights: dict[Factor, Weight] | None = None,
    notify_from: Fraction | None = None,
    incident_from: Fraction | None = None,
    group_wait: Duration | None = None,
    recovery_wait: Duration | None = None,
    console_url: str | None = None,
) -> SavedSettings:
    """Change the settings given, and only the weights given.

    Args:
        weights: The weight of a factor of the score.
        notify_from: The score from which the owner is told.
        incident_from: The score from which an incident is proposed.
        group_wait: How long an alert waits for others.
        recovery_wait: How long a recovery must last.
        console_url: What messages link to; "" removes it.
    """
    held = watch_settings(tx)
    given = {
        "notify_from": notify_from,
        "incident_from": incident_from,
        "group_wait": group_wait,
        "recovery_wait": recovery_wait,
    }
    fields = dict(held) | {name: value for name, value in given.items() if value is not None}
    fields["weights"] = held.weights | (weights or {})
    fields["console_url"] = held.console_url if console_url is None else console_url or None
    if (value := shaped(WatchSettings, fields)) != held:
        SETTINGS.put(tx, value)
    return SavedSettings(**dict(value))


@write(ADMINS)
def route(
    tx: Writer,
    owner: Name | None = None,
    *,
    url: Text,
    format: Name | None = None,
    secret: Text | None = None,
    domains: Names = (),
    replace: bool = True,
) -> Configured:
    """Send an owner's notices to a webhook or, with no owner, all that have no other route.

    `url` and `secret` are references: env:NAME or file:PATH. With a secret the format is `signed`, else `slack`.
    For a Slack app, `url` is slack:#CHANNEL and `secret` names its bot token.
    With `replace=False`, it is a Conflict if there is a route already.
    """
    about = [mention(tx, owner)] if owner else []
    key = tx.names.text(about[0]) if about else FALLBACK
    if not replace and ROUTES.get(tx, key):
        raise Conflict(f"there is already a route for {key or 'everyone else'}")
    format = format or default_format(url, secret)
    fields = {"owner": key or None, "url": url, "format": format, "secret": secret, "domains": listed(domains)}
    value = shaped(Route, fields)
    return Configured(name=key or "fallback", changed=ROUTES.put(tx, value, key, about=about) is not None)


@write(ADMINS, command="watch unroute team:payments")
def unroute(tx: Writer, owner: Name | None = None) -> Configured:
    """Remove an owner's route, or the fallback.

    Args:
        owner: A team or a person. With none, the fallback is removed.
    """
    about = [resolve(tx, owner)] if owner else []
    key = tx.names.text(about[0]) if about else FALLBACK
    if ROUTES.put(tx, None, key, about=about) is None:
        raise NotFound(f"there is no route for {key}" if key else "there is no fallback route")
    return Configured(name=key or "fallback", changed=True, removed=True)


@listing(OPERATORS, command="watch routes")
def routes(view: View) -> Iterable[Route]:
    """Every route, the fallback first, with those of its domains that the reader holds."""
    for one in ROUTES.all(view).values():
        yield one.model_copy(update={"domains": list(filter(view.reader.holds, one.domains))})


@write(ADMINS, command="watch policy fix auto --domain finance --per-hour 2", creates_store=True)
def policy(
    tx: Writer,
    action: Action,
    mode: Mode,
    *,
    domain: Name | None = None,
    per_hour: Count | None = None,
    new_domain: bool = True,
) -> SavedPolicy:
    """Say whether a kind of action is only suggested, asks for approval or is automatic, in one domain or in all.

    Automatic fixes go back to `ask` when one fails.

    Args:
        domain: Only in this domain. By default, in every domain that has no policy of its own.
        per_hour: Past this many in an hour, `auto` asks. By default the limit stays as it is, which is 3 for fixes.
        new_domain: Accept a domain that has no entity yet.
    """
    if domain and not new_domain:
        _require_domain(tx, domain)
    held = POLICIES.get(tx, policy_key(action, domain)) or default_policy(action)
    value = Policy(action=action, domain=domain, mode=mode, per_hour=per_hour or held.per_hour)
    put_policy(tx, value)
    return SavedPolicy(**dict(value))


def _require_domain(view: View, domain: str) -> None:
    used = sorted(map(view.names.text, set(dict(lookups.moves(view.db)).values()) - {SHARED}))
    if domain not in used:
        near = get_close_matches(domain.lower(), used, 1) if "," not in domain else []
        advice = f"did you mean {near[0]}?" if near else f"name one of those in use: {', '.join(used[:20]) or 'none'}"
        raise NotFound(f"no entity is in the domain {domain!r}; {advice}")


@write(ADMINS, command="watch unpolicy fix --domain finance")
def unpolicy(tx: Writer, action: Action, *, domain: Name | None = None) -> Configured:
    """Remove a policy and its limit. A domain then follows the general policy, and that goes back to the default.

    Args:
        domain: That of this domain.
    """
    key = policy_key(action, domain)
    if not (record := POLICIES.record(tx, key)) or not POLICIES.put(tx, None, key, domains=record.domains):
        raise NotFound(f"no policy has been set for {action}" + (f" in {domain}" if domain else ""))
    return Configured(name=key.strip(), changed=True, removed=True)


@listing(command="watch policies")
def policies(view: View) -> Iterable[Policy]:
    """The policy for each kind of action, and those of single domains."""
    defaults = {default.key: default for default in map(default_policy, get_args(Action))}
    return [value for _, value in sorted((defaults | POLICIES.all(view)).items())]


@write(
    ADMINS, command="watch register restart --fault stuck_worker --url env:HOOK --secret env:KEY", creates_store=True
)
def register(
    tx: Writer,
    name: Name,
    *,
    fault: Name,
    entity: Name | None = None,
    url: Text | None = None,
    secret: Text | None = None,
) -> Configured:
    """Register the handler that mends a fault: a signed webhook or, with no `url`, a function given to `bind`.

    Args:
        fault: The fault that it mends.
        entity: Only on this entity.
        url: Where the webhook's URL is kept: env:NAME or file:PATH.
        secret: Where the key that signs it is kept.
    """
    about = [mention(tx, entity)] if entity else []
    on = tx.names.text(about[0]) if about else None
    value = shaped(Handler, {"name": name, "fault": fault, "entity": on, "url": url, "secret": secret})
    return Configured(name=name, changed=HANDLERS.put(tx, value, name, about=about) is not None)


@write(ADMINS, command="watch unregister restart")
def unregister(tx: Writer, name: Name) -> Configured:
    """Remove a handler."""
    if not HANDLERS.remove(tx, name):
        raise NotFound(f"there is no handler {name!r}")
    return Configured(name=name, changed=True, removed=True)


@listing(OPERATORS, command="watch handlers")
def handlers(view: View) -> Iterable[Handler]:
    """Every handler, in order of name."""
    return HANDLERS.all(view).values()


@task(ADMINS, local=True)
def bind(session: Session, name: Name, function: Callable[[Remedy], object]) -> Configured:
    """Give a registered handler its function, for as long as this store is open. To fail, the function raises."""
    with session.read() as view:
        handler = HANDLERS.get(view, name)
    if handler is None or handler.url:
        raise NotFound(f"there is no handler {name!r} that takes a function; register it first, with no url")
    session.store.attach(BoundHandlers((session.store.attached(BoundHandlers) or {}) | {name: function}))
    return Configured(name=name, changed=True)


class SettingCalls(Calls[CallStyle]):
    settings = settings
    configure = configure
    route = route
    unroute = unroute
    routes = routes
    policy = policy
    unpolicy = unpolicy
    policies = policies
    register = register
    unregister = unregister
    handlers = handlers
    bind = bind
