"""A renewal: what a brief finds in the CRM, mail, Slack and a call that a search by similarity does not."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from watchkeep.demo.renewal_files import write_files
from watchkeep.demo.stage import Stage

TASK = "Prepare the Summit Hikes renewal"
BUDGET = 500
_CONVERSATIONS = ("sales.mbox", "slack", "calls")


def tell(stage: Stage) -> None:
    memory = stage.memory
    stage.scene("A renewal: what the CRM does not know")
    stage.ask(f"import crm --mapping crm.yaml && watchkeep import {' '.join(_CONVERSATIONS)}")
    with TemporaryDirectory() as folder:
        write_files(Path(folder), stage.today)
        a_year_ago = stage.today - timedelta(days=365)
        memory.import_file(Path(folder, "crm"), mapping=Path(folder, "crm.yaml"), origin="crm", at=a_year_ago)
        for name in _CONVERSATIONS:
            memory.import_file(Path(folder, name), origin=name)

    stage.ask(f'brief "{TASK}" --budget {BUDGET}')
    stage.answer(memory.brief(TASK, budget=BUDGET).text)

    stage.narrate("Plain search for the same words finds the logistics:")
    stage.answer("\n".join(f"- {hit.text}" for hit in memory.recall(TASK, limit=4)))

    (departure,) = [fact for fact in memory.about("contact:c1").observations if fact.predicate == "left"]
    stage.ask(f"settle {departure.id} confirm")
    memory.settle(departure.id, "confirm")
    stage.narrate("The brief now says:")
    stage.answer("\n".join(item.text for item in memory.brief(TASK, budget=BUDGET).items if item.section == "changes"))
