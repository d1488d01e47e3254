"""A clock that runs years ahead destroys nothing, while it is wrong or after it is put right."""

from datetime import timedelta

import pytest

YEARS = timedelta(days=3650)


def write_years_ahead(mem, clock):
    clock.now += YEARS
    episode = mem.episodes.open("Seen on a host with a wrong clock", payload="raw")
    clock.now -= YEARS
    return episode


def test_tokens_go_by_the_clock_once_it_is_put_right(mem, clock):
    mem.token.create("old", role="agent", expires_in="90d")
    write_years_ahead(mem, clock)
    new = mem.token.create("new", role="agent", expires_in="1d")
    assert new.expires_at == clock.now + timedelta(days=1)
    clock.advance(days=2)
    assert [mem.token.list(name)[0].state for name in ("old", "new")] == ["live", "expired"]
    assert "ahead of this clock" in mem.status().degraded[0]


def test_a_clock_that_is_reset_revives_no_token_and_ages_no_record(local, clock):
    local.token.create("bot", role="agent", expires_in="1d")
    clock.advance(days=2)
    local.remember("the token has expired by now")
    clock.now -= YEARS
    episode = local.episodes.open("Seen just after a reboot", payload="raw")
    assert local.token.list()[0].state == "expired"
    clock.now += YEARS
    local.retention.run()
    assert local.payload(episode.id).state == "kept"


def test_retention_goes_on_by_the_clock_once_it_is_put_right(local, clock):
    before = local.episodes.open("Before", payload="raw")
    clock.advance(days=10)
    during = write_years_ahead(local, clock)
    local.remember("the first write after the correction")
    clock.advance(days=10)
    after = local.episodes.open("After", payload="raw")
    kept = []
    for _ in range(4):
        local.retention.run()
        kept.append([one.id for one in (before, during, after) if local.payload(one.id).state == "kept"])
        clock.advance(days=10)
    assert kept == [[before.id, during.id, after.id], [during.id, after.id], [after.id], []]


@pytest.mark.parametrize("writes", [False, True])
def test_dropping_pauses_after_a_jump_until_an_admin_trusts_the_clock(mem, clock, writes):
    episode = mem.episodes.open("Slow", payload="raw")
    clock.now += YEARS
    if writes:
        mem.remember("written after the jump")
    position, paused = mem.position(), mem.retention.run()
    assert (paused.expired, mem.position()) == ({}, position)
    assert "--trust-clock" in paused.degraded[0]
    assert "the clock jumped by 3650 days" in mem.status().degraded[0]
    assert mem.retention.run(trust_clock=True, dry_run=True).expired == {"payloads": 1}
    assert mem.retention.run(trust_clock=True).expired == {"payloads": 1}
    assert (mem.payload(episode.id).state, mem.status().degraded) == ("expired", [])


def test_ages_run_on_after_a_jump_as_if_it_had_not_happened(local, clock):
    local.episodes.open("Slow", payload="raw")
    for _ in range(2):
        clock.advance(days=10)
        local.remember(f"before a jump from {clock.now}")
        clock.now += YEARS
        local.remember(f"after a jump to {clock.now}")
    clock.advance(days=9)
    assert local.retention.run().expired == {}
    clock.advance(days=2)
    assert local.retention.run().expired == {"payloads": 1}


YEAR = timedelta(days=365)


@pytest.mark.parametrize("writes", [False, True])
def test_a_clock_that_is_one_year_fast_expires_nothing(local, clock, writes):
    local.retention.set("narratives", "90d")
    note = local.remember("keep me")
    for _ in range(2):
        clock.now += YEAR
        if writes:
            local.graph.state("db:orders", "seen", value=str(clock.now))
        paused = local.retention.run()
        assert (paused.expired, "--trust-clock" in paused.degraded[0]) == ({}, True)
        clock.now -= YEAR
        clock.advance(days=31)
        assert local.retention.run().expired == {}
        if writes:
            break
    assert local.note(note.id).text == "keep me"


@pytest.mark.parametrize("writes", [False, True])
def test_a_store_that_was_closed_for_a_year_expires_a_month_after_it_is_opened(local, clock, writes):
    local.retention.set("narratives", "180d")
    local.remember("old")
    clock.advance(days=400)
    if writes:
        local.remember("new")
    expired = []
    for days in 29, 1, 0:
        expired.append(local.retention.run().expired)
        clock.advance(days=days)
    assert (expired, local.status().degraded) == ([{}, {}, {"narratives": 1}], [])


def test_an_idle_store_whose_retention_runs_expires_on_time(local, clock):
    local.retention.set("narratives", "750d")
    local.remember("old")
    runs = []
    for _ in range(25):
        clock.advance(days=30)
        runs.append(local.retention.run())
    assert [run.expired for run in runs] == [{}] * 24 + [{"narratives": 1}]
    assert not any(run.degraded for run in runs)
