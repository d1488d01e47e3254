import pytest

import watchkeep
from tests.support.warehouse import Shop


@pytest.fixture
def shop(clock, tmp_path):
    """On one back end, for what does not depend on the store."""
    with watchkeep.open(tmp_path / "store.db", embedder=None, clock=clock) as memory:
        yield Shop(memory, clock, tmp_path / "shop.db")


@pytest.fixture
def covered(shop):
    shop.create().watch.cover("shop")
    return shop
