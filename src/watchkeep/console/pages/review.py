"""Review: the queue of what needs a person's judgement."""

from collections import Counter

from watchkeep.console.request import Context, Done, Page, Visit
from watchkeep.core.text import plural


def show_review(visit: Visit) -> Context:
    return {"queue": visit.memory.review(visit.query("kind"), about=visit.query("about") or (), **visit.paging)}


def settle(visit: Visit) -> Done:
    record = visit.posted("record") or visit.posted("item")
    settled = visit.live.settle(record, visit.posted("action"), **visit.fields("entity", "fault", "fix", "seen"))
    changes = [f"{plural(count, 'record')} {became}" for became, count in Counter(settled.changes.values()).items()]
    told = settled.spread.told if settled.spread else []
    warning = f" It had been told to {', '.join(one.agent for one in told)}." if told else ""
    return Done(f"Settled {record}: {', '.join(changes) or 'nothing had to change'}.{warning}", settled)


PAGES = [Page("/review", "review.html", show_review, [settle])]
