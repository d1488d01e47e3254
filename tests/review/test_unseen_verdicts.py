import pytest

from watchkeep import Conflict


@pytest.fixture
def people(local):
    return [
        local.acting_as(name, role=role) for name, role in [("ana", "operator"), ("ben", "operator"), ("bot", "agent")]
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [("retract", "confirm"), ("confirm", "retract"), ("confirm", "confirm")],
)
def test_what_a_colleague_has_settled_is_a_conflict(local, people, first, second):
    ana, ben, bot = people
    note = bot.remember("The pool limit is 50")
    ben.settle(note.id, first, reason="I checked")
    position = local.position()
    with pytest.raises(Conflict, match=rf"was {first}ed by ben at .* \(I checked\).*seen={position}"):
        ana.settle(note.id, second)
    assert local.position() == position
    assert ana.settle(note.id, second, seen=position).changes == {note.id: f"{second}ed"}


def test_a_dispute_since_the_review_is_a_conflict_until_it_has_been_seen(people):
    ana, _, bot = people
    note = bot.remember("The pool limit is 50")
    ana.review()
    bot.annotate(note.id, "disputed", reason="it is 80")
    with pytest.raises(Conflict, match="disputed by bot"):
        ana.settle(note.id, "confirm")
    ana.review()
    assert ana.settle(note.id, "confirm").changes == {note.id: "confirmed"}


def test_a_verdict_does_not_undo_a_retraction_or_miss_an_edit(people, clock):
    ana, ben, _ = people
    gone, edited = ana.remember("Restart it gently"), ana.remember("The pool limit is 50")
    ben.annotate(gone.id, "retracted")
    successor = ben.edit(edited.id, "The pool limit is 80")
    clock.advance(days=3)
    with pytest.raises(Conflict, match="retracted by ben"):
        ana.annotate(gone.id, "confirmed")
    for decide in (lambda: ana.annotate(edited.id, "retracted"), lambda: ana.edit(edited.id, "It is 60")):
        with pytest.raises(Conflict, match=f"replaced by ben.*{successor.id}"):
            decide()
    assert ben.annotate(gone.id, "confirmed").verdict == "confirmed"


def test_keeping_a_note_replaces_none_that_came_after_the_review(mem):
    ana, ben = (mem.acting_as(name, role="operator") for name in ("ana", "ben"))
    for limit in (50, 80):
        ana.remember(f"The pool limit is {limit}.", about="db:orders")
    (item,) = ana.review()
    ben.remember("The pool limit is 90.", about="db:orders")
    with pytest.raises(Conflict, match="written by ben"):
        ana.settle(item.id, "keep")
    assert len(mem.notes()) == 3


def test_the_loser_of_a_settled_conflict_says_who_ended_it(people):
    ana, ben, _ = people
    facts = [
        who.graph.state("db:a", "owned_by", f"team:{n}", valid_from="2026-01-01") for n, who in enumerate((ana, ben))
    ]
    ben.settle(facts[1].id, "keep")
    with pytest.raises(Conflict, match="ended by ben"):
        ana.settle(facts[0].id, "keep")


def test_a_hidden_verdict_gives_neither_author_nor_reason(local):
    note = local.remember("Restart it gently")
    local.acting_as("hana", role="operator", domains=["hr"]).annotate(note.id, "retracted", reason="layoffs")
    with pytest.raises(Conflict, match="retracted by someone else; look again"):
        local.acting_as("fin", role="operator", domains=["finance"]).annotate(note.id, "confirmed")


def test_the_command_that_review_prints_carries_its_position(cli):
    note = cli("remember", "Restart it gently", "--json").json()["id"]
    cli("annotate", note, "disputed")
    seen = cli("review").out.split()[-2:]
    cli("annotate", note, "retracted")
    refused = cli("settle", note, "confirm", *seen)
    assert (seen[0], refused.code != 0, "was retracted by" in refused.err) == ("--seen", True, True)
