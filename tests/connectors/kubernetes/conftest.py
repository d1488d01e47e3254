import pytest

import watchkeep
from tests.conftest import assert_sound
from tests.support.kubernetes import TOKEN, kubeconfig, stand_in
from tests.watch.notices.conftest import hook as hook


@pytest.fixture
def api(clock):
    with stand_in(clock) as server:
        yield server


@pytest.fixture
def ops(new_target, clock):
    with watchkeep.open(new_target("sqlite"), embedder=None, clock=clock) as memory:
        yield memory
        assert_sound(memory)


@pytest.fixture
def config(api, tmp_path):
    return kubeconfig(tmp_path / "kubeconfig", api.url, {"token": TOKEN})
