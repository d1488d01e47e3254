from pathlib import Path

import pytest

import watchkeep
from tests.support import server
from watchkeep import Conflict, Forbidden, InvalidInput, NotFound
from watchkeep.access.api import token_domains
from watchkeep.core.principals import Principal
from watchkeep.memory import open_session


def test_a_token_carries_its_name_role_and_domains(site):
    with site.open("triage-bot", "agent", domains=["finance"]) as bot:
        caller = bot.whoami()
    assert (caller.name, caller.role, caller.domains) == ("triage-bot", "agent", ["finance"])


def test_a_token_is_listed_but_never_shown_again(mem):
    made = mem.token.create("bot", role="agent", idempotency_key="once")
    (listed,) = mem.token.list("bot")
    assert (listed.id, listed.state) == (made.id, "live")
    assert made.token not in listed.model_dump_json()
    with pytest.raises(Conflict, match=f"{made.id}, which cannot be shown again"):
        mem.token.create("bot", role="agent", idempotency_key="once")
    assert len(mem.token.list("bot")) == 1


def test_the_store_holds_no_byte_of_a_token(new_target, clock):
    path = Path(new_target("sqlite"))
    with server.served(path, clock=clock) as memory:
        secret = memory.token.create("bot", role="agent").token.rpartition("_")[2]
        assert not any(secret.encode() in file.read_bytes() for file in path.parent.iterdir())


def test_a_revocation_holds_at_once_on_every_server(target):
    with server.site(target) as first, server.site(target) as second:
        with watchkeep.open(second.url, token=first.token("bot", "agent")) as bot:
            assert bot.whoami().name == "bot"
            first.admin.token.revoke("bot")
            with pytest.raises(Forbidden, match="revoked"):
                bot.whoami()
        with pytest.raises(NotFound):
            first.admin.token.revoke("bot")


def test_revoking_by_id_leaves_the_names_other_token(site):
    old, new = (site.admin.token.create("bot", role="agent") for _ in range(2))
    site.admin.token.revoke(old.id)
    assert [site.post("/v1/whoami", made.token).status_code for made in (old, new)] == [401, 200]


def test_a_token_expires(site, clock):
    token = site.token(expires_in="1h")
    clock.advance(minutes=59)
    assert site.post("/v1/whoami", token).status_code == 200
    clock.advance(minutes=1)
    assert site.post("/v1/whoami", token).json()["detail"] == "the token of tester is expired"


def test_a_mistyped_token_is_refused(site):
    token = site.token()
    for wrong in (token[:-1] + "01"[token[-1] == "0"], token[:-1], "nonsense"):
        assert site.post("/v1/whoami", wrong).status_code == 401


def test_a_token_never_holds_more_than_its_maker(mem):
    wide = mem.token.create("wide", role="agent")
    limited = mem.acting_as("finance-admin", domains=["finance"])
    assert limited.token.create("bot", role="agent").domains == ["finance"]
    assert [token.name for token in limited.token.list()] == ["bot"]
    with pytest.raises(Forbidden):
        limited.token.create("bot", role="agent", domains=["people"])
    with pytest.raises(NotFound):
        limited.token.revoke(wide.id)


def test_an_admins_token_cannot_be_limited_to_domains(mem):
    for domains in (["finance"], []):
        with pytest.raises(InvalidInput, match="use the role operator"):
            mem.token.create("ada", role="admin", domains=domains)
    with pytest.raises(InvalidInput, match="every domain"):
        mem.acting_as("finance-admin", domains=["finance"]).token.create("ada", role="admin")
    assert not mem.token.list("ada")


def test_a_recipient_holds_the_domains_that_its_live_tokens_share(local, target, clock):
    local.token.create("one", role="worker", domains=["finance", "shop"])
    local.token.create("one", role="worker", domains=["shop"])
    local.token.create("all", role="worker")
    local.token.revoke(local.token.create("gone", role="worker").id)
    session = open_session(target, Principal("admin"), embedder=None, clock=clock)
    with session.read() as view:
        assert [token_domains(view, name) for name in ("one", "all", "gone", "nobody")] == [["shop"], None, [], []]
    session.store.close()


def test_the_commands(cli):
    made = cli("token", "create", "bot", "--role", "agent", "--domain", "finance", "--json").json()
    assert made["token"].startswith("wk_")
    assert cli("token", "create", "ci", "--role", "ingest", "--shared-only").out.strip().startswith("wk_")
    assert cli("token", "revoke", "bot").out == "Revoked 1 token of bot.\n"
    rows = [line.split()[1:5] for line in cli("token", "list").out.splitlines()[1:]]
    assert rows == [["bot", "agent", "finance", "revoked"], ["ci", "ingest", "no", "domain"]]
