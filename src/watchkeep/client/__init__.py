"""The transport to a server."""

import os
from pathlib import Path
from typing import Any

from watchkeep.client.remote import Connection, RemoteTransport
from watchkeep.core.operations import Transport


def connect(
    url: str,
    *,
    token: str | None,
    mirror: str | os.PathLike[str] | None = None,
    embedder: Any = "default",
    by_hand: bool = False,
) -> Transport:
    """`url` may list several servers of one store, with commas between them. `embedder` is the mirror's."""
    if mirror is None:
        return RemoteTransport(Connection(url, token, by_hand=by_hand))
    from watchkeep.client.mirror import Mirror, MirroredTransport

    # With a copy to fall back on, a server that hangs is given up on sooner.
    connection = Connection(url, token, by_hand=by_hand, timeout=10)
    return MirroredTransport(RemoteTransport(connection), Mirror(connection, Path(mirror).expanduser(), embedder))
