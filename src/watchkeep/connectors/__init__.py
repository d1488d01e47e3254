"""Outside systems. Each has one module or package, with its parser, its poller and its sender."""
