"""Post-mortems in the styles that people write them in, and Markdown that is not one."""

import pytest

import watchkeep
from tests.support.imports import write

FIELDS = {"Date": "2025-03-14", "Services": "checkout", "Root cause": "A full disk.", "Resolution": "Cleared it."}


def each(pattern):
    return "".join(pattern.format(*field) for field in FIELDS.items())


def imported(memory, folder, text, name="report.md"):
    memory.import_file(write(folder / name, text))
    (episode,) = memory.episodes.find()
    return episode


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "# Orders lost\n\n| Field | Value |\n|---|---|\n" + each("| **{}** | {} |\n")),
        ("a.md", f"# Orders lost\n\n|{'|'.join(FIELDS)}|\n|-|-|-|-|\n|{'|'.join(FIELDS.values())}|\n"),
        ("a.md", "# Orders lost\n\n" + each("**{}:** {}\n") + "**Author:** ops\n"),
        ("a.md", "# Orders lost\n\n" + each("- {}: {}\n")),
        ("a.md", "# Orders lost\n\n" + each("## 🔥 {}\n{}\n")),
        ("a.md", "---\ntitle: Orders lost\n" + each("{}: {}\n") + "---\nNothing was charged.\n"),
        ("a.txt", "Incident report: Orders lost\n\n" + each("{}:\n{}\n\n")),
    ],
)
def test_fields_are_found_however_they_are_marked(local, tmp_path, name, text):
    episode = imported(local, tmp_path, text, name)
    assert "Orders lost" in episode.summary
    found = [str(episode.occurred_at.date()), episode.about, episode.cause.description, episode.fix]
    assert found == ["2025-03-14", ["service:checkout"], "A full disk.", "Cleared it."]


@pytest.mark.parametrize(
    ("section", "stated"),
    [
        ("## Root cause\nWe do not know.", False),
        ("## Root cause\nNo root cause was identified.", False),
        ("## Root cause\nUnknown at this time.", False),
        ("## Root cause\nThe cause has not been established.", False),
        ("## Root cause\n[Describe it here]", False),
        ("Customers left due to the outage.", False),
        ("## Root cause\nA client sent an unknown header.", True),
        ("It was slow due to a lock.", True),
    ],
)
def test_only_a_stated_cause_is_taken(local, tmp_path, section, stated):
    episode = imported(local, tmp_path, f"# Post-mortem\n\n## Summary\nSearch was slow.\n\n{section}\n")
    assert bool(episode.cause) is stated


@pytest.mark.parametrize(
    ("opening", "expected"),
    [
        ("Date: 2025-03-28 02:30 -08:00", "2025-03-28 10:30"),
        ("Date: 2025-03-28T02:30:00+05:30", "2025-03-27 21:00"),
        ("Date: 2025-03-28 10:00-11:30", "2025-03-28 10:00"),
        ("24 Mar 2025", "2025-03-24 00:00"),
        ("Published: 2025-04-09\n\nOn April 2nd it was down.", "2025-04-02 00:00"),
    ],
)
def test_the_date_is_the_incidents(local, tmp_path, opening, expected):
    text = f"---\ndate: 2025-04-10\n---\n# Post-mortem\n\n{opening}\n\n## Summary\nIt broke.\n"
    assert f"{imported(local, tmp_path, text).occurred_at:%Y-%m-%d %H:%M}" == expected


def test_a_runbook_with_a_cause_is_no_incident(local, tmp_path):
    text = "# Redis is full\n\nLast updated: 2025-03-14\n\n## Symptoms\nOOM.\n## Cause\nBig keys.\n## Fix\nFlush.\n"
    assert local.import_file(write(tmp_path / "README.md", text)).files[0].format == "notes"


def test_a_readme_is_notes_only_when_asked_for(local, tmp_path):
    readme = write(tmp_path / "README.md", "# Shop\n\nIt sells things.\n")
    with pytest.raises(watchkeep.InvalidInput, match="--format notes"):
        local.import_file(readme)
    assert local.import_file(write(tmp_path / "CLAUDE.md", "@README.md\n")).added == 1
    assert local.import_file(readme, format="notes").unchanged == 1


def test_a_colon_in_the_summary_is_no_label(local, tmp_path):
    text = "# Post-mortem\n\n## Summary\nSearch fell over: twice.\nImpact: all users.\n"
    assert imported(local, tmp_path, text).summary == "Post-mortem\nSearch fell over: twice.\nall users."
