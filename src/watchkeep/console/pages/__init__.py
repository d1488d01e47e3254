"""Each page: the operations that it reads, and the forms that it takes."""

from watchkeep.console.pages import diagnose, entities, imports, ledger, memory, notices, settings

PAGES = [page for module in (notices, diagnose, memory, entities, ledger, settings, imports) for page in module.PAGES]
