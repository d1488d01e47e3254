"""Which user a task names."""

from tests.notes.test_users_over_time import say


def test_a_task_names_a_user_by_id_alone(local):
    bot = local.acting_as("bot", role="agent")
    say(bot, "I have a gambling debt.", "user:will")
    local.graph.put("user:will", name="Will Power", aliases=["order"])
    local.graph.put("contact:c1", name="Bill")
    local.graph.link("contact:c1", "user:will")
    for task in ("When will my order arrive?", "Will it rain?", "Ask Will Power", "Pay the bill", "Ask user:Will"):
        assert "gambling" not in bot.brief(task).text + local.dispatch("bot", task).text
    assert "gambling" in bot.brief("Advise user:will.").text
