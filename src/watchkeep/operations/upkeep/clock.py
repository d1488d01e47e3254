"""Saying what a wrong clock has done to the log, and what is being done about it."""

from watchkeep.model.time import show_duration, show_time
from watchkeep.store.view import View


def clock_warnings(view: View) -> list[str]:
    warnings = []
    if view.now < view.at:
        warnings.append(
            f"the log has reached {show_time(view.at)}, {show_duration(view.at - view.now)} ahead of this clock, so"
            " this clock is behind or a write was made under one that ran ahead; new records bear the log's time until"
            " the clock catches up, while tokens, retention, the sweeper and the watch go by the clock"
        )
    for jump in view.jumps():
        # The times of writes are hidden from a reader that lacks some domains.
        span = "" if view.restricted else f", from {show_time(jump.start)} to {show_time(jump.end)}"
        warnings.append(
            f"the clock jumped by {show_duration(jump.end - jump.start)}{span}, so dropping is paused: retention and"
            " the sweeper do not count that time; put the clock right or, if the store really lay idle, run"
            " `watchkeep retention run --trust-clock`"
        )
    return warnings
