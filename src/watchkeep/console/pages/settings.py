"""Settings: tokens, monitors, policies and retention."""

from starlette.responses import RedirectResponse, Response

from watchkeep.console.request import Context, Done, Page, PageRequest, separated
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural


def first_tab(request: PageRequest) -> Response:
    return RedirectResponse(request.url("/settings/tokens" if request.may("token.list") else "/settings/policies"), 303)


def show_tokens(request: PageRequest) -> Context:
    return {"tokens": request.memory.token.list(**request.paging), "made": None}


def create_token(request: PageRequest) -> Context:
    named = separated(request.posted("domains"))
    if bool(named) != (request.posted("reach") == "named"):
        raise InvalidInput("to limit a token to some domains, choose “These domains” and name them")
    domains = None if request.posted("reach") == "all" else named
    name, role = request.posted("name") or "", request.posted("role")
    return {
        "made": request.live.token.create(name, role=role, domains=domains, expires_in=request.posted("expires_in"))
    }


def revoke_token(request: PageRequest) -> Done:
    return Done(f"Revoked the token of {request.live.token.revoke(request.posted('item')).tokens[0].name}.")


def show_monitors(request: PageRequest) -> Context:
    watch = request.memory.watch
    connections = watch.connections() if request.may("watch.connections") else None
    return {"monitors": watch.monitors(**request.paging), "connections": connections}


def connect(request: PageRequest) -> Done:
    made = request.live.watch.connect(**request.fields("name", "driver", "target", "user", "password"))
    return Done(f"Saved the connection {made.name}.", made)


def disconnect(request: PageRequest) -> Done:
    return Done("Removed the connection.", request.live.watch.disconnect(request.posted("item")))


def monitor(request: PageRequest) -> Done:
    fields = request.fields("name", "connection", "entity", "query", "table", "metric", "updated_column", "max_age")
    made = request.live.watch.monitor(**fields, every=request.posted("every"))
    return Done(f"Saved the monitor {made.name}.", made)


def unmonitor(request: PageRequest) -> Done:
    return Done("Removed the monitor. What it has fed stays.", request.live.watch.unmonitor(request.posted("item")))


def poll(request: PageRequest) -> Done:
    (polled,) = request.live.watch.poll(request.posted("item") or "")
    return Done("; ".join([f"Polled {polled.name}: {plural(polled.points, 'new point')}", *polled.problems]) + ".")


def show_policies(request: PageRequest) -> Context:
    memory = request.memory
    return {
        "policies": memory.watch.policies(),
        "settings": memory.watch.settings(),
        "routes": memory.watch.routes(),
        "handlers": memory.watch.handlers(),
        "promotion": memory.promotion.get(),
    }


def set_policy(request: PageRequest) -> Done:
    policy = request.live.watch.policy(**request.fields("action", "mode", "domain", "per_hour"))
    return Done(f"The policy for {policy.action} is now {policy.mode}.", policy)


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
    rule = request.live.retention.set(
        **request.fields("category", "keep", "source"), confirm=bool(request.posted("confirm"))
    )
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
    Page("/settings/monitors", "monitors.html", show_monitors, [connect, disconnect, monitor, unmonitor, poll]),
    Page("/settings/policies", "policies.html", show_policies, [set_policy, set_thresholds, set_promotion]),
    Page("/settings/retention", "retention.html", show_retention, [set_retention, preview_retention, hold, release]),
]
