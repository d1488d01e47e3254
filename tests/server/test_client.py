import math
import socket

import pytest

import watchkeep
from tests.support import server
from watchkeep import Forbidden, InvalidInput, Unavailable
from watchkeep.client import mirror, remote
from watchkeep.surface import OPERATIONS


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", (0, 0, 0))


@pytest.fixture
def dead():
    """The URL of a port that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_the_operations_that_the_client_treats_apart_exist():
    assert not (remote._LONG | mirror._MIRRORED | mirror._QUEUED) - OPERATIONS.keys()


def test_a_write_whose_answer_is_lost_is_done_once(flaky):
    flaky.losing = 2
    with watchkeep.open(flaky.url, token=flaky.site.token()) as memory:
        note = memory.remember("the cache is cold on Mondays")
    assert flaky.losing == 0
    assert [(found.id, found.sightings) for found in flaky.admin.notes()] == [(note.id, 1)]


def test_the_next_server_answers_when_one_is_down(site, dead):
    with watchkeep.open(f"{dead},{site.url}", token=site.token()) as memory:
        assert memory.remember("still here").text == "still here"


def test_an_unreachable_server_is_named(site, dead):
    with watchkeep.open(dead, token=site.token()) as memory, pytest.raises(Unavailable, match=dead):
        memory.recall("anything")


def test_a_server_that_hangs_is_given_up_on(site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}?timeout=0.1s"
        with watchkeep.open(url, token=site.token()) as memory, pytest.raises(Unavailable, match="timed out"):
            memory.position()


def test_the_client_waits_out_the_rate_limit(new_target):
    with server.site(new_target("sqlite"), rate_limit=0.9) as site, site.open() as memory:
        assert len({memory.position() for _ in range(11)}) == 1


def test_bytes_and_numbers_that_json_lacks_arrive(site):
    signals = {"db:orders": {"lag": math.inf, "load": {"before": [math.nan, 1], "during": [-math.inf]}}}
    with site.open() as memory:
        sent = memory.episodes.open("slow", signals=signals, payload=bytes(range(256)))
    same = site.admin.episodes.open("slow", signals=signals, payload=bytes(range(256)))
    assert site.admin.payload(sent.id).content == site.admin.payload(same.id).content == bytes(range(256))
    assert repr(site.admin.episodes.get(sent.id).signals) == repr(site.admin.episodes.get(same.id).signals)


def test_what_needs_the_stores_file_says_so(site, tmp_path):
    with site.open() as memory:
        with pytest.raises(InvalidInput, match="batch"), memory.batch():
            pass
        with pytest.raises(InvalidInput, match="not on a server's URL"):
            memory.export(tmp_path / "all.jsonl")
        with pytest.raises(InvalidInput, match="no mirror"):
            memory.sync()


@pytest.mark.parametrize(
    "url", ["http://", "http://user:pw@127.0.0.1", "http://127.0.0.1:99999", "http://127.0.0.1?a=1"]
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(InvalidInput):
        watchkeep.open(url, token="wk_x")


@pytest.mark.parametrize("token", [None, "", "two\nlines"])
def test_a_server_needs_a_token(site, token):
    with pytest.raises(Forbidden, match="needs a token"):
        watchkeep.open(site.url, token=token)


def test_the_command_works_on_a_server_and_writes_as_a_person(site, cli, monkeypatch):
    monkeypatch.setenv("WATCHKEEP_TOKEN", site.token("ada", "operator"))
    monkeypatch.delenv("WATCHKEEP_AUTHOR")
    note = cli("remember", "by hand", "--db", site.url, "--json").json()
    assert (note["author"], note["source"]) == ("ada", "human")
    refused = cli("token", "list", "--db", site.url)
    assert (refused.code, refused.err) == (1, "error: token.list needs the role admin; ada is operator\n")
