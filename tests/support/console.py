"""A store with something on every page of the console, and a visitor who reads its HTML."""

import io
import json
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from urllib.parse import quote, urljoin

import httpx2
from bs4 import BeautifulSoup

from watchkeep import Cause

SETTINGS = [f"/settings/{tab}" for tab in ("tokens", "monitors", "policies", "retention", "imports")]
LISTS = ["/notices", "/notices/proposals", "/diagnose", "/diagnose/backtest", "/memory", "/review", "/entities"]
LISTS += ["/ledger", "/ledger?show=missions", *SETTINGS]


@dataclass
class World:
    service: str
    database: str
    notice: str
    incident: str
    precedent: str
    note: str
    decision: str
    bundle: str

    @property
    def pages(self):
        return [
            *LISTS,
            f"/notices/{self.notice}",
            f"/diagnose?episode={self.incident}",
            f"/diagnose?notice={self.notice}",
            "/diagnose?symptom=pool+exhausted",
            "/memory?q=pool",
            "/memory?kind=episode",
            *(f"/memory/{record}" for record in (self.note, self.precedent, self.decision, self.bundle)),
            *(f"/entities/{quote(entity, safe=':')}" for entity in (self.service, self.database)),
            f"/ledger/{self.bundle}",
        ]


def populate(memory, now, *, mark="", domain=None):
    """`mark` is added to every name and text. Two faults look alike, and the database now shows the first."""
    service, database, team, metric = (
        f"service:checkout{mark}",
        f"db:orders{mark}",
        f"team:storage{mark}",
        f"rows{mark}",
    )
    for entity in (service, database, team):
        memory.graph.put(entity, aliases=f"alias of {entity}", domain=domain, criticality=0.9)
    memory.graph.state(service, "depends_on", database, valid_from=now - timedelta(days=90))
    memory.graph.state(database, "owned_by", team, valid_from=now - timedelta(days=90))
    memory.graph.state(database, "tier", value=f"gold{mark}")

    def signals(rows, age):
        series = {metric: (100, rows), f"connection_age{mark}": (30, age)}
        return {database: {k: {"before": [a, a + 1, a - 1], "during": [b, b + 1]} for k, (a, b) in series.items()}}

    faults = [("missing_index", "Create the index", (9000, 30)), ("connection_leak", "Roll back", (100, 900))]
    for days in range(60, 0, -10):
        fault, fix, values = faults[days // 10 % 2]
        began = now - timedelta(days=days)
        past = memory.episodes.open(f"Pool exhausted{mark}", about=service, occurred_at=began, signals=signals(*values))
        memory.episodes.attempt(past.id, f"Restart{mark}", "failed", occurred_at=began)
        memory.episodes.close(
            past.id,
            "succeeded",
            cause=Cause(entity=database, fault=fault + mark, description=f"in words{mark}"),
            fix=fix + mark,
            discriminator=f"look closely{mark}",
            fixed_by=f"sam{mark}",
            occurred_at=began + timedelta(minutes=20),
        )
    incident = memory.episodes.open(f"Pool exhausted again{mark}", about=service, signals=signals(9100, 30))
    normal = [(now - timedelta(hours=hours), 100 + hours % 5) for hours in range(60, 0, -1)]
    memory.watch.observe(database, metric, [*normal, (now, 9000)])
    memory.watch.change(database, "deploy", f"new schema{mark}", occurred_at=now - timedelta(days=3))
    memory.watch.run()
    note = memory.remember(f"The pool holds 20 connections{mark}", about=database, tags=f"tag{mark}", key=f"k{mark}")
    decision = memory.decide(f"Keep the pool small{mark}", about=database, why=f"cost{mark}", decided_by=f"kim{mark}")
    agent = memory.acting_as(f"triage-bot{mark}", role="agent")
    agent.remember(f"Vacuum runs at noon{mark}", about=database)
    bundle = memory.dispatch(f"triage-bot{mark}", f"Size the pool{mark}", about=database, domains=domain or [])
    agent.write_back(f"Left it at 20{mark}", bundle=bundle.id, learned=[f"Traffic peaks on Fridays{mark}"])
    notice = memory.watch.notices(database)[0]
    return World(service, database, notice.id, incident.id, past.id, note.id, decision.id, bundle.id)


def compose_file(*services):
    return io.BytesIO(json.dumps({"services": {name: {"image": name} for name in services}}).encode())


@dataclass
class Seen:
    response: httpx2.Response

    @property
    def status(self):
        return self.response.status_code

    @cached_property
    def html(self):
        return BeautifulSoup(self.response.text, "html.parser")

    def text(self, selector="main"):
        return " ".join(" ".join(found.get_text() for found in self.html.select(selector)).split())

    def link(self, selector):
        return urljoin(str(self.response.url), self.html.select_one(selector)["href"])


class Visitor:
    def __init__(self, url):
        self.url = url
        # The tests speak plain HTTP, and loading the certificates would take most of their time.
        self.http = httpx2.Client(follow_redirects=True, timeout=120, verify=False)

    def sign_in(self, token):
        return Seen(self.http.post(f"{self.url}/sign-in", data={"token": token}))

    def open(self, path, **request):
        return Seen(self.http.get(self.url + path if path.startswith("/") else path, **request))

    def submit(self, page, do, /, *, files=None, headers=None, **fields):
        """Send the page's form as a browser would: what it was filled with, but for these fields."""
        item = f':has([name=item][value="{fields["item"]}"])' if "item" in fields else ""
        form = page.html.select_one(f"form:has([name=do][value={do}]){item}")
        filled = {one["name"]: one.get("value", "") for one in form.select("input:not([type=checkbox], [type=file])")}
        filled |= {one["name"]: one.get_text() for one in form.select("textarea")}
        filled |= {one["name"]: (one.select_one("[selected]") or one.option)["value"] for one in form.select("select")}
        return Seen(self.http.post(str(page.response.url), data=filled | fields, files=files, headers=headers))
