"""What a model still has in its context, by the deliveries that were made to one of its sessions."""

from pydantic_core import from_json

from watchkeep.core.view import View

# Looking no further back bounds the work. At worst a line is given again.
_DELIVERIES = 1_000


def lines_given(view: View, session: str) -> list[str]:
    """The lines that the reader was given in a session since its last fresh start, the oldest first."""
    sql = (
        "SELECT position, body FROM custody JOIN parts USING (position) WHERE agent = ? AND step = 'delivery'"
        f" AND position <= ? AND name = 'request' AND body IS NOT NULL ORDER BY position DESC LIMIT {_DELIVERIES}"
    )
    rows = view.db.query(sql, view.names.number("author", view.reader.name), view.position)
    requests = {position: from_json(body) for position, body in rows}
    answers = []
    for delivery in view.stream([p for p, request in requests.items() if request.get("session") == session]):
        answers.append(delivery.json("answer", {}))
        if delivery.data["operation"] == "boot" and not requests[delivery.position].get("resumed"):
            break
    return [item["text"] for answer in reversed(answers) for item in answer.get("items", ())]
