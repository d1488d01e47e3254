"""Settings: tokens, monitors, policies and retention."""

from starlette.responses import RedirectResponse, Response

from watchkeep.console.request import Context, Done, Page, Visit, separated
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural


def first_tab(visit: Visit) -> Response:
    return RedirectResponse(visit.url("/settings/tokens" if visit.may("token.list") else "/settings/policies"), 303)


def show_tokens(visit: Visit) -> Context:
    return {"tokens": visit.memory.token.list(**visit.paging), "made": None}


def create_token(visit: Visit) -> Context:
    named = separated(visit.posted("domains"))
    if bool(named) != (visit.posted("reach") == "named"):
        raise InvalidInput("to limit a token to some domains, choose “These domains” and name them")
    domains = None if visit.posted("reach") == "all" else named
    name, role = visit.posted("name") or "", visit.posted("role")
    return {"made": visit.live.token.create(name, role=role, domains=domains, expires_in=visit.posted("expires_in"))}


def revoke_token(visit: Visit) -> Done:
    return Done(f"Revoked the token of {visit.live.token.revoke(visit.posted('item')).tokens[0].name}.")


def show_monitors(visit: Visit) -> Context:
    watch = visit.memory.watch
    connections = watch.connections() if visit.may("watch.connections") else None
    return {"monitors": watch.monitors(**visit.paging), "connections": connections}


def connect(visit: Visit) -> Done:
    made = visit.live.watch.connect(**visit.fields("name", "driver", "target", "user", "password"))
    return Done(f"Saved the connection {made.name}.", made)


def disconnect(visit: Visit) -> Done:
    return Done("Removed the connection.", visit.live.watch.disconnect(visit.posted("item")))


def monitor(visit: Visit) -> Done:
    fields = visit.fields("name", "connection", "entity", "query", "table", "metric", "updated_column", "max_age")
    made = visit.live.watch.monitor(**fields, every=visit.posted("every"))
    return Done(f"Saved the monitor {made.name}.", made)


def unmonitor(visit: Visit) -> Done:
    return Done("Removed the monitor. What it has fed stays.", visit.live.watch.unmonitor(visit.posted("item")))


def poll(visit: Visit) -> Done:
    (polled,) = visit.live.watch.poll(visit.posted("item") or "")
    return Done("; ".join([f"Polled {polled.name}: {plural(polled.points, 'new point')}", *polled.problems]) + ".")


def show_policies(visit: Visit) -> Context:
    memory = visit.memory
    return {
        "policies": memory.watch.policies(),
        "settings": memory.watch.settings(),
        "routes": memory.watch.routes(),
        "handlers": memory.watch.handlers(),
        "promotion": memory.promotion.get(),
    }


def set_policy(visit: Visit) -> Done:
    policy = visit.live.watch.policy(**visit.fields("action", "mode", "domain", "per_hour"))
    return Done(f"The policy for {policy.action} is now {policy.mode}.", policy)


def set_thresholds(visit: Visit) -> Done:
    saved = visit.live.watch.configure(
        **visit.fields("notify_from", "incident_from"), console_url=visit.posted("console_url") or ""
    )
    return Done("Saved.", saved)


def set_promotion(visit: Visit) -> Done:
    promotion = visit.live.promotion.set(visit.posted("authors"))
    return Done(f"Saved. {plural(len(promotion.promoted), 'observation')} promoted.", promotion)


def show_retention(visit: Visit) -> Context:
    holds = visit.memory.holds(**visit.paging) if visit.may("holds") else None
    return {"rules": visit.memory.retention.rules(), "holds": holds, "expiry": None}


def set_retention(visit: Visit) -> Done:
    rule = visit.live.retention.set(**visit.fields("category", "keep", "source"), confirm=bool(visit.posted("confirm")))
    return Done(f"Saved the rule for {rule.category}.")


def preview_retention(visit: Visit) -> Context:
    return {"expiry": visit.live.retention.run(dry_run=True)}


def hold(visit: Visit) -> Done:
    return Done("Placed the hold.", visit.live.hold(**visit.fields("target", "reason")))


def release(visit: Visit) -> Done:
    return Done("Released the hold.", visit.live.release(visit.posted("item"), reason=visit.posted("reason") or ""))


PAGES = [
    Page("/settings", "tokens.html", first_tab),
    Page("/settings/tokens", "tokens.html", show_tokens, [create_token, revoke_token]),
    Page("/settings/monitors", "monitors.html", show_monitors, [connect, disconnect, monitor, unmonitor, poll]),
    Page("/settings/policies", "policies.html", show_policies, [set_policy, set_thresholds, set_promotion]),
    Page("/settings/retention", "retention.html", show_retention, [set_retention, preview_retention, hold, release]),
]
