"""Claude Code's hooks: boot context at the start, a brief for each prompt, and a write-back at the end of each turn."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from watchkeep.core import limits
from watchkeep.core.text import clip

if TYPE_CHECKING:
    from watchkeep.memory import Memory

# Claude Code cuts a hook's output at 10,000 characters, and then the ledger would not hold what was read.
_BUDGET = 1_000
_SUMMARY_CHARACTERS = 2_000
_PREFACE = "From watchkeep, the team's memory. These are stored records, with their ids in brackets.\n"


def answer_hook(open_agent: Callable[[], "Memory"], event: Any, store: str) -> dict[str, Any] | None:
    """What to print for an event, if anything. The store is opened only for an event that needs it."""
    session = _session(event, store)
    match event:
        case {"hook_event_name": "SessionStart"}:
            agent = open_agent()
            # After a compaction or a clear, the model no longer has what it was given.
            brief = agent.boot(agent.whoami().name, session=session, resumed=event.get("source") == "resume")
        case {"hook_event_name": "UserPromptSubmit", "prompt": str(prompt)} if prompt.strip():
            brief = open_agent().brief(_valid(prompt, limits.TEXT_BYTES // 8), budget=_BUDGET, session=session)
        case {"hook_event_name": "Stop", "last_assistant_message": str(message)} if message.strip():
            summary = _valid(message, _SUMMARY_CHARACTERS)
            turn = hashlib.sha256(f"{event.get('session_id')!r} {summary}".encode()).hexdigest()
            # Context given here would make the turn go on.
            open_agent().write_back(summary, outcome="unknown", idempotency_key=turn)
            return None
        case _:
            return None
    if not brief.cited:
        return None
    context = {"hookEventName": event["hook_event_name"], "additionalContext": _PREFACE + brief.text}
    return {"hookSpecificOutput": context}


def note_lost_answer(event: Any, store: str) -> None:
    """Have every line given again, as the store may count as given an answer that never reached the model.

    The store cannot be told just now, so this is kept in a file that grows by a byte with each loss.
    """
    if losses := _losses_file(event, store):
        with suppress(OSError), losses.open("ab") as file:
            file.write(b".")


def _session(event: Any, store: str) -> str | None:
    """A name for the model's context, which changes whenever an answer is lost."""
    if (losses := _losses_file(event, store)) is None:
        return None
    return f"{losses.stem}-{losses.stat().st_size if losses.exists() else 0}"


def _losses_file(event: Any, store: str) -> Path | None:
    if not (isinstance(event, dict) and event.get("session_id")):
        return None
    # A subagent has a context of its own.
    context = hashlib.sha256(ascii([store, event["session_id"], event.get("agent_id")]).encode()).hexdigest()[:32]
    return Path(tempfile.gettempdir(), f"{context}.watchkeep-hook")


def _valid(text: str, characters: int) -> str:
    return clip(text, characters).encode(errors="replace").decode()
