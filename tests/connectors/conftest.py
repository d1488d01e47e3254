from tests.importers.conftest import formats

__all__ = ["formats"]
