"""What a brief picks from a customer's messages, and how it shows them."""

import re
from datetime import date, timedelta
from itertools import count

import pytest

import watchkeep
from watchkeep.briefs import conversations, cues

TASK = "Prepare the Acme renewal"
SMALL_TALK = [
    f"{opening} {thing}{end}"
    for opening, end in [("Thanks for the", "."), ("Did you get the", "?"), ("I'll send the", " tomorrow.")]
    for thing in ("slides", "calendar invite", "recording", "parking map", "renewal agenda", "holiday photos")
]


@pytest.fixture
def say(local):
    local.graph.put("account:acme", name="Acme Inc")
    days, bot = count(), local.acting_as("bot", role="agent")

    def write(text, speaker="Petra", thread=None):
        day = date(2026, 1, 1) + timedelta(next(days))
        return bot.remember(text, about="account:acme", speaker=speaker, thread=thread, occurred_at=day)

    return write


def line(brief, record):
    (found,) = [item.text for item in brief.items if item.cited[-1:] == [record.id]]
    return found


def test_what_must_be_known_beats_newer_small_talk_with_the_tasks_words(local, say):
    rule = say("Hope you had a good weekend! I only sign on Thursdays. Thanks again for the coffee.")
    exception = say("The 15% was a one-off.", "Dana")
    for text in SMALL_TALK:
        say(text)
    brief = local.brief(TASK)
    assert set(brief.cited) == {rule.id, exception.id}
    assert line(brief, rule) == f"- [{rule.id}] I only sign on Thursdays. (Petra, 2026-01-01; unconfirmed, from bot)"
    assert brief.omitted == len(SMALL_TALK)
    assert "parking map" in local.brief("Where is Acme's parking map?").text


def test_an_answer_comes_with_its_question_and_goes_with_it(local, say):
    question = say("Lovely to see you. Can we pay quarterly?", thread="terms")
    answer = say("Yes, fine.", "Ingrid", thread="terms")
    (item,) = local.brief(TASK).items
    assert item.cited == [question.id, answer.id]
    assert "Petra: “Can we pay quarterly?” — Yes, fine. (Ingrid, 2026-01-02" in item.text
    bundle = local.dispatch("seller", TASK)
    local.erase(question.id, reason="asked")
    assert "quarterly" not in local.ledger.bundle(bundle.id).text + local.brief(TASK).text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Our budget is capped at 100,000.", "The budget was raised to 150,000."),
        ("We have €80k to spend on this.", "Bad news: the budget is now 60k."),
        ("We need 200 licences.", "Change of plan. We'll take 120 seats."),
        ("The launch is on 1 September.", "Go-live has slipped to February 15th."),
        ("We pay at net 30.", "From January we pay at net 60."),
        ("We are running a trial of Quarrystone.", "We have dropped Quarrystone."),
        ("There is a hiring freeze.", "The freeze has been lifted."),
    ],
)
def test_of_two_statements_on_one_matter_the_later_leads(local, say, first, second):
    earlier, later = say(first), say(second)
    brief = local.brief(TASK)
    assert brief.cited == [later.id, earlier.id]
    assert "earlier statement, superseded on 2026-01-02" in line(brief, earlier)
    assert "earlier" not in line(brief, later) + local.brief(TASK, at="2026-01-01T12:00").text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Our budget is 100,000.", "Our training budget is 5,000."),
        ("Our budget for 2026 is 100,000.", "Our budget for 2027 is 150,000."),
        ("Our budget is 100,000.", "As I said, the budget is 100k."),
        ("Our budget is 100,000.", "Could the budget go to 150,000?"),
        ("The 15% discount was a one-off.", "I have now approved a discount of 8%."),
        ("Maria is on maternity leave, her mobile is +1 415 555 0142.", "We can go down to 190,000."),
        ("They are asking for a refund of 12,000.", "Our budget was cut to 70,000."),
        ("They must never learn our floor is 61,000.", "They are asking for a refund of 12,000."),
        ("They got a secret 22% discount.", "They will cut 40% of seats."),
        ("The audit is in March.", "Our notice period ends in January."),
    ],
)
def test_another_matter_supersedes_nothing(local, say, first, second):
    earlier = say(first)
    say(second)
    assert "earlier" not in line(local.brief(TASK), earlier)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("We'd be happy with a three-year deal.", "One year is as far as we'll go."),
        ("Send all invoices to Maureen in Leeds.", "Invoices now go through the portal."),
        ("They can have 10% off.", "There will be no discount."),
    ],
)
def test_a_loose_tie_is_marked_as_such(local, say, first, second):
    earlier = say(first)
    say(second)
    assert "earlier statement, perhaps superseded on 2026-01-02" in line(local.brief(TASK), earlier)


def test_a_message_cannot_supersede_what_is_confirmed(local, say):
    note = local.remember("Their budget is 100,000.", about="account:acme", occurred_at="2025-12-20")
    say("Our budget is now 150,000.")
    assert "contradicted, unconfirmed, on 2026-01-01" in line(local.brief(TASK), note)


def test_form_letters_are_one_line(local, say):
    letters = [say(f"Your usage report: {number} seats were active.", "Reports") for number in range(40, 46)]
    brief = local.brief(TASK)
    assert brief.cited == [letters[-1].id]
    assert "latest of 6 alike" in brief.text


def test_an_old_promise_is_found_among_more_messages_than_are_read(local, say, monkeypatch):
    monkeypatch.setattr(conversations, "_LATEST", 4)
    monkeypatch.setattr(conversations, "_OLDER", 2)
    promise = say("We guarantee a refund if it ships late.")
    for text in SMALL_TALK:
        say(text)
    brief = local.brief(TASK)
    assert brief.cited == [promise.id]
    assert re.match("of 19 notes, the brief read the latest 4", brief.degraded[0])


def test_a_hidden_or_later_message_marks_nothing(local, say):
    say("Our budget is 100,000.")
    bot = local.acting_as("bot", role="agent", domains=[])
    before = bot.brief(TASK)
    local.remember("The budget is now 150,000.", about="account:acme", speaker="Petra", domain="board")
    assert bot.brief(TASK).text == before.text
    assert local.brief(TASK, at=before.at, known_at=before.position).text == before.text
    assert "superseded" in local.brief(TASK).text


def test_a_note_that_names_someone_who_has_left_says_so(local, say):
    local.graph.put("contact:c1", name="Jonas Weber", retired_at="2026-04-01")
    local.graph.state("contact:c1", "account", "account:acme", valid_from="2025-01-01")
    advice = say("Every decision goes through Jonas.", "Dana")
    assert "Jonas Weber has since left" in line(local.brief(TASK), advice)
    assert "left" not in line(local.brief(TASK, at="2026-03-01"), advice)


def test_meaning_lifts_a_message_that_has_no_cue(tmp_path, clock):
    class Embedder:
        def embed_query(self, text):
            telling = text in cues.TELLING or "elephants" in text
            return [float(telling), float(not telling), 0.1]

        def embed_documents(self, texts):
            return list(map(self.embed_query, texts))

    with watchkeep.open(tmp_path / "store.db", embedder=Embedder(), clock=clock) as mem:
        notes = [
            mem.remember(f"The {animal} crossed the valley.", about="account:acme", speaker="Petra")
            for animal in ("elephants", "antelopes", "buffaloes", "giraffes", "leopards", "ostriches", "zebras", "owls")
        ]
        assert mem.brief(TASK).cited[0] == notes[0].id
