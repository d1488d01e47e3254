"""The watch's lines in `status`."""

from collections import Counter

from watchkeep.core.view import View
from watchkeep.watch.acting.proposals import pending, present
from watchkeep.watch.acting.settings import ROUTES
from watchkeep.watch.baselines.learning import is_known, watched
from watchkeep.watch.notices.listing import open_notices


def status_lines(view: View) -> dict[str, str | int]:
    """Only what there is some of."""
    notices = open_notices(view)
    proposals = Counter("retrying" if one.last == "deferred" else present(view, one).state for one in pending(view))
    counts = {
        "series": sum(is_known(view, item) for item in watched(view)),
        "open notices": len(notices),
        "of which quiet": sum(notice.quiet for notice in notices),
        "proposals waiting for approval": proposals["waiting"],
        "messages to be tried again": proposals["retrying"],
    }
    lines: dict[str, str | int] = {label: count for label, count in counts.items() if count}
    if not ROUTES.all(view) and not all(notice.quiet for notice in notices):
        lines["routes"] = "none, so nobody is told; add one with `watchkeep watch route`"
    return lines
