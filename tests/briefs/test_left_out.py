"""What a brief counts as left out."""

from tests.notes.test_users_over_time import say


def test_a_brief_does_not_count_what_is_personal_as_left_out(local):
    local.graph.put("account:acme", name="Acme")
    local.graph.put("service:checkout")
    for number in range(30):
        say(local, f"I use checkout at Acme on desk {number}.", "user:dave")
    for task in ("Acme renewal", "Why is checkout slow?"):
        assert local.brief(task, budget=100).left_out == {}
