"""A renewal: what a brief knows about time and decisions that a search by similarity does not."""

from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import watchkeep.memory
from watchkeep.core.text import count_tokens
from watchkeep.demo.stage import Stage
from watchkeep.memory import Memory
from watchkeep.notes.api import NewFact

ACCOUNT = "account:summit-hikes"
TASK = "Prepare the Summit Hikes renewal"
BUDGET = 400

_CONTRACT, _CHAMPION, _BUYER = "contract:summit-annual", "person:casey-champion", "person:blake-buyer"
_CALL_NOTES = (
    "Summit Hikes renewal call: Casey Champion loves the product and will push the renewal through.",
    "Summit Hikes is on a 15% discount and is happy with the price ahead of the renewal.",
    "Casey Champion is the person to call about anything at Summit Hikes.",
    "Prepare a usage summary for Summit Hikes before the renewal.",
    "Summit Hikes asked for the renewal deck as a PDF.",
    "Sent the Summit Hikes team a calendar invitation for the renewal kick-off.",
    "The Summit Hikes renewal folder has moved to the shared drive.",
)
_OTHER_NOTES = (
    "Prepare the River Rafts renewal early: their lawyers take six weeks.",
    "River Rafts signed their renewal at list price.",
)


def tell(stage: Stage) -> None:
    today = stage.today.date()
    year = today.year if today > date(today.year, 7, 1) else today.year - 1
    spring = date(year, 5, 15)
    _record_the_year(stage.memory, year)

    stage.scene("A renewal: what holds now, and what only used to")
    stage.ask(f'brief "{TASK}" --budget {BUDGET}')
    stage.answer(stage.memory.brief(TASK, budget=BUDGET).text)

    stage.narrate("The same statements as plain text, top 10 by similarity, in the same budget:")
    stage.answer("\n".join(f"- {text}" for text in _most_similar(stage)))

    stage.ask(f'brief "{TASK}" --budget {BUDGET} --at {spring}')
    then = stage.memory.brief(TASK, budget=BUDGET, at=spring)
    stage.answer("\n".join(["## Holds now", *(item.text for item in then.items if item.section == "facts"), "…"]))


def _record_the_year(memory: Memory, year: int) -> None:
    graph, start, left = memory.graph, date(year, 1, 1), date(year, 6, 20)
    with memory.batch():
        graph.put(ACCOUNT, name="Summit Hikes")
        graph.declare("discount", single=True)
        graph.state(ACCOUNT, "has_contract", _CONTRACT, valid_from=start)
        graph.state(_CONTRACT, "discount", value="none", valid_from=start)
        graph.state(ACCOUNT, "buyer", _BUYER, valid_from=start)
        graph.state(_BUYER, "signs", value="only in the last week of a quarter", valid_from=start)
        champion = graph.state(ACCOUNT, "championed_by", _CHAMPION, valid_from=start)
        graph.end(champion.id, valid_to=left, reason="left the company")
        memory.decide(
            "A one-time 15% off, for four months",
            about=ACCOUNT,
            why="two late deliveries in February",
            decided_by="Alex Seller",
            approved_by="Fran Finance",
            exception_to="the 5% cap",
            facts=[NewFact(subject=_CONTRACT, predicate="discount", value="15%", valid_to=date(year, 7, 1))],
            occurred_at=date(year, 3, 1),
        )
        for week, text in enumerate(_CALL_NOTES):
            day = date(year, 3, 10) + timedelta(weeks=week)
            memory.acting_as("call-recorder", role="agent").remember(text, about=ACCOUNT, occurred_at=day)
        for text in _OTHER_NOTES:
            memory.remember(text, about="account:river-rafts", occurred_at=date(year, 4, 1))


def _most_similar(stage: Stage) -> list[str]:
    """From a store that holds the same facts, decisions and notes as bare sentences, with no graph and no dates."""
    known = [stage.memory.about(entity) for entity in (ACCOUNT, _CONTRACT, _BUYER)]
    facts = [f"{f.subject} {f.predicate} {f.said()}" for found in known for f in (*found.facts, *found.ended)]
    decisions = [f"Summit Hikes: {d.text}, approved by {d.approved_by}: {d.why}" for d in known[0].decisions]
    embedder = stage.embedder
    with (
        TemporaryDirectory() as folder,
        watchkeep.memory.open(Path(folder, "plain.db"), embedder=embedder, key=Path(folder, "plain.key")) as plain,
    ):
        with plain.batch():
            for text in (*facts, *decisions, *_CALL_NOTES, *_OTHER_NOTES):
                plain.remember(text)
        texts = [hit.text for hit in plain.recall(TASK, limit=10).hits]
    while count_tokens("\n".join(texts)) > BUDGET:
        texts.pop()
    return texts
