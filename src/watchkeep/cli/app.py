"""Every command, for what documents or checks them. A run loads only its own."""

from watchkeep.cli.tree import whole_app

app = whole_app()
