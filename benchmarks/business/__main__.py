"""How much of what a colleague must know reaches the default brief, beside plain search in the same budget.

    python -m benchmarks.business [--accounts development] [--show] [--keywords-only]

The accounts, their people and their conversations are fictional. A model wrote and labelled them before the ranking
was written, and the ranking was developed without sight of those in `held_out`. Every file is imported with the
defaults, and the CRM by the drafted mapping, unedited. The exit status is 1 if a target is missed.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import watchkeep
from benchmarks.business.files import people_of, read_accounts, write_conversations, write_crm
from watchkeep.core.text import count_tokens

TARGET = 0.9
BRIEF_TOKENS = 1500
TODAY = "2026-12-01"
SETS = ("development", "held_out")
MARKED = re.compile(r"earlier|supersed|out of date|replaced|no longer|former|\bleft\b|retired|ended|contradict", re.I)


def load(mem, folder, accounts):
    write_crm(folder / "crm", accounts)
    write_conversations(folder, accounts)
    command = [sys.executable, "-m", "watchkeep", "--db", folder / "draft.db", "--embedder", "none"]
    draft = subprocess.run([*command, "import", folder / "crm", "--suggest-mapping"], capture_output=True, check=True)
    (folder / "crm.yaml").write_bytes(draft.stdout)
    mem.import_file(folder / "crm", mapping=folder / "crm.yaml", origin="crm", at="2026-01-02")
    for name in ("sales.mbox", "slack", "calls"):
        mem.import_file(folder / name)


def top_hits(mem, task, **scope):
    lines = []
    for hit in mem.recall(task, limit=200, **scope):
        if count_tokens("\n".join([*lines, hit.text])) > BRIEF_TOKENS:
            break
        lines.append(hit.text)
    return "\n".join(lines)


def grade(text, account, accounts):
    """What is missing, what is out of date and not marked so on its line, and which other customers appear."""
    missing = [what for what, sign in account["must_know"].items() if not re.search(sign, text, re.I)]
    unmarked = [line for line in text.splitlines() if not MARKED.search(line)]
    stale = [what for what, sign in account["out_of_date"].items() if any(re.search(sign, one) for one in unmarked)]
    others = [
        other["name"]
        for other in accounts
        if other is not account
        and any(name in text for name in (other["name"].split()[0], *(one.name for one in people_of(other).values())))
    ]
    return {"missing": missing, "out of date": stale, "other customers": others}


def measure(mem, graded, accounts, *, show):
    totals = {method: Counter() for method in ("brief", "search", "search about the account")}
    for account in graded:
        task = account["task"]
        texts = mem.brief(task).text, top_hits(mem, task), top_hits(mem, task, about=account["name"])
        for method, text in zip(totals, texts, strict=True):
            faults = grade(text, account, accounts)
            totals[method].update({"things": len(account["must_know"])} | {k: len(v) for k, v in faults.items()})
            if show and method == "brief":
                print(f"{text}\n\n{faults}\n")
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--accounts", choices=SETS, help="load and grade only these")
    parser.add_argument("--show", action="store_true", help="print each brief and its faults")
    parser.add_argument("--keywords-only", action="store_true")
    options = parser.parse_args()
    sets = {name: read_accounts(name) for name in SETS if options.accounts in (None, name)}
    accounts = [account for members in sets.values() for account in members]
    embedder = {"embedder": None} if options.keywords_only else {}
    met = True
    with tempfile.TemporaryDirectory() as folder, watchkeep.open(Path(folder, "business.db"), **embedder) as mem:
        load(mem, Path(folder), accounts)
        for name, graded in sets.items():
            for method, total in measure(mem.as_of(TODAY), graded, accounts, show=options.show).items():
                reached = total["things"] - total["missing"]
                print(
                    f"{name:12} {method:25} {reached} of {total['things']} reached, "
                    f"{total['out of date']} out of date, {total['other customers']} other customers"
                )
                if method == "brief":
                    met &= reached >= TARGET * total["things"] and not total["out of date"] + total["other customers"]
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
