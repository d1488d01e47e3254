"""Settings: tokens, monitors, policies and retention."""

from contextlib import AbstractContextManager, suppress
from typing import cast

from starlette.responses import RedirectResponse, Response

from watchkeep.console.refusals import asking
from watchkeep.console.request import Context, Done, Page, PageRequest, separated
from watchkeep.core.errors import Conflict, InvalidInput, NotFound
from watchkeep.core.text import plural
from watchkeep.watch.records import Action
from watchkeep.watch.settings import default_policy


def first_tab(request: PageRequest) -> Response:
    return RedirectResponse(request.url("/settings/tokens" if request.may("token.list") else "/settings/policies"), 303)


def show_tokens(request: PageRequest) -> Context:
    return {"tokens": request.memory.token.list(**request.paging), "made": None}


def create_token(request: PageRequest) -> Context:
    named = separated(request.posted("domains"))
    if bool(named) != (request.posted("reach") == "named"):
        raise InvalidInput("domains: to limit a token to some domains, choose “These domains” and name them")
    domains = None if request.posted("reach") == "all" else named
    name, role = request.posted("name") or "", request.posted("role")
    expires_in, once = request.posted("expires_in", blank="never"), request.posted("once")
    made = request.live.token.create(name, role=role, domains=domains, expires_in=expires_in, idempotency_key=once)
    return {"made": made}


def revoke_token(request: PageRequest) -> Done:
    return Done(f"Revoked the token of {request.live.token.revoke(request.posted('item')).tokens[0].name}.")


def show_monitors(request: PageRequest) -> Context:
    watch = request.memory.watch
    connections = watch.connections() if request.may("watch.connections") else None
    return {
        "monitors": watch.monitors(**request.paging),
        "connections": connections,
        "tables": watch.tables(),
        "coverage": None,
    }


def _asking_to_replace(thing: str, name: str) -> AbstractContextManager[None]:
    return asking(Conflict, "there is already", answer=f"Replace that {thing}", about=name)


def connect(request: PageRequest) -> Done:
    """A cluster is visited at once, so that a missing permission shows now."""
    watch, name = request.live.watch, request.posted("name") or ""
    fields = request.fields("driver", "target", "user", "password")
    with _asking_to_replace("connection", name):
        made = watch.connect(name, **fields, options=_options(request), replace=request.is_sure(name))
    problems = []
    if name not in [one.name for one in watch.monitors()]:
        with suppress(NotFound):  # Only some connections are visited with no monitor.
            problems = [problem for polled in watch.poll(name) for problem in polled.problems]
    return Done("; ".join([f"Saved the connection {name}", *problems]) + ".", made, tone="bad" if problems else "good")


def _options(request: PageRequest) -> dict[str, int | str]:
    return {
        name: int(value) if name.endswith(("port", "timeout")) and value.isdecimal() else value
        for name, value in _pairs(request, "options").items()
    }


def _pairs(request: PageRequest, field: str) -> dict[str, str]:
    lines = [line.partition("=") for line in (request.posted(field) or "").splitlines() if line.strip()]
    if not all(equals for _, equals, _ in lines):
        raise InvalidInput(f"{field}: write each on a line of its own, as NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in lines}


def cover(request: PageRequest) -> Context:
    coverage = request.live.watch.cover(
        request.posted("connection"),
        include=separated(request.posted("include", blank="all")),
        exclude=separated(request.posted("exclude", blank="none")),
        time_columns=_pairs(request, "time_columns"),
        every=request.posted("every"),
        dry_run=not request.posted("agreed"),
    )
    return {"coverage": coverage}


def uncover(request: PageRequest) -> Done:
    return Done("Its tables are no longer watched.", request.live.watch.uncover(request.posted("item")))


def disconnect(request: PageRequest) -> Done:
    return Done("Removed the connection.", request.live.watch.disconnect(request.posted("item")))


def monitor(request: PageRequest) -> Done:
    request.ask_about_new_entities("entity")
    name = request.posted("name") or ""
    fields = request.fields("connection", "entity", "query", "table", "metric", "updated_column", "max_age", "every")
    with _asking_to_replace("monitor", name):
        made = request.live.watch.monitor(name, **fields, replace=request.is_sure(name))
    return Done(f"Saved the monitor {made.name}.", made)


def unmonitor(request: PageRequest) -> Done:
    return Done("Removed the monitor. What it has fed stays.", request.live.watch.unmonitor(request.posted("item")))


def poll(request: PageRequest) -> Done:
    (polled,) = request.live.watch.poll(request.posted("item") or "")
    points = plural(polled.points, "new point")
    if polled.problems:
        return Done(f"Polling {polled.name} failed, with {points}: {'; '.join(polled.problems)}.", tone="bad")
    return Done(f"Polled {polled.name}: {points}.")


def show_policies(request: PageRequest) -> Context:
    memory = request.memory
    return {
        "policies": [(policy, policy != default_policy(policy.action)) for policy in memory.watch.policies()],
        "settings": memory.watch.settings(),
        "routes": memory.watch.routes(),
        "handlers": memory.watch.handlers(),
        "promotion": memory.promotion.get(),
    }


def set_policy(request: PageRequest) -> Done:
    domain = request.posted("domain", blank="any")
    with asking(NotFound, "no entity is in", answer=f"{domain} is a new domain; save it anyway", about=domain or ""):
        policy = request.live.watch.policy(
            **request.fields("action", "mode", "per_hour"), domain=domain, new_domain=request.is_sure(domain)
        )
    limit = f", at most {policy.per_hour} an hour" if policy.per_hour else ""
    return Done(f"The policy for {policy.action} in {domain or 'any domain'} is now {policy.mode}{limit}.", policy)


def remove_policy(request: PageRequest) -> Done:
    action, _, domain = (request.posted("item") or "").partition(" ")
    removed = request.live.watch.unpolicy(cast(Action, action), domain=domain or None)
    return Done("Removed the policy." if domain else "The policy is back to its default.", removed)


def route(request: PageRequest) -> Done:
    request.ask_about_new_entities("owner")
    owner = request.posted("owner", blank="everyone else")
    with _asking_to_replace("route", owner or "fallback"):
        saved = request.live.watch.route(
            owner, **request.fields("url", "secret"), replace=request.is_sure(owner or "fallback")
        )
    return Done(f"Saved the route for {owner or 'everyone else'}.", saved)


def unroute(request: PageRequest) -> Done:
    return Done("Removed the route.", request.live.watch.unroute(request.posted("item")))


def set_thresholds(request: PageRequest) -> Done:
    saved = request.live.watch.configure(
        **request.fields("notify_from", "incident_from"), console_url=request.posted("console_url") or ""
    )
    return Done("Saved.", saved)


def set_promotion(request: PageRequest) -> Done:
    promotion = request.live.promotion.set(request.posted("authors"))
    return Done(f"Saved. {plural(len(promotion.promoted), 'observation')} promoted.", promotion)


def show_retention(request: PageRequest) -> Context:
    holds = request.memory.holds(**request.paging) if request.may("holds") else None
    return {"rules": request.memory.retention.rules(), "holds": holds, "expiry": None}


def set_retention(request: PageRequest) -> Done:
    fields = request.fields("category", "keep", "source")
    rule = request.live.retention.set(**fields, confirm=bool(request.posted("confirm")))
    return Done(f"Saved the rule for {rule.category}.")


def preview_retention(request: PageRequest) -> Context:
    return {"expiry": request.live.retention.run(dry_run=True)}


def hold(request: PageRequest) -> Done:
    return Done("Placed the hold.", request.live.hold(**request.fields("target", "reason")))


def release(request: PageRequest) -> Done:
    return Done(
        "Released the hold.", request.live.release(request.posted("item"), reason=request.posted("reason") or "")
    )


PAGES = [
    Page("/settings", "tokens.html", first_tab),
    Page("/settings/tokens", "tokens.html", show_tokens, [create_token, revoke_token]),
    Page(
        "/settings/monitors",
        "monitors.html",
        show_monitors,
        [connect, disconnect, cover, uncover, monitor, unmonitor, poll],
    ),
    Page(
        "/settings/policies",
        "policies.html",
        show_policies,
        [set_policy, remove_policy, route, unroute, set_thresholds, set_promotion],
    ),
    Page("/settings/retention", "retention.html", show_retention, [set_retention, preview_retention, hold, release]),
]
