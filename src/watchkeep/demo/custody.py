"""What did the agent know when it acted?"""

from watchkeep.core.proof.receipts import check_receipt
from watchkeep.core.text import plural
from watchkeep.demo.stage import Stage

_JOB = "job:refund-batch"


def tell(stage: Stage) -> None:
    memory = stage.memory
    memory.graph.put(_JOB, name="Refund batch")
    note = memory.remember("Safe to rerun: it skips refunds that were already paid.", about=_JOB)
    bundle = memory.dispatch("refund-bot", "The refund batch stopped halfway. Finish it.", about=_JOB)
    worker = memory.acting_as("refund-bot", role="worker")
    worker.missions.take()
    worker.write_back("Reran the batch, and 14 refunds were paid twice.", bundle=bundle.id, outcome="failed")
    memory.edit(note.id, "Never rerun it: it pays every refund again. Resume from the last cursor.")

    stage.scene("What did the agent know?")
    stage.narrate("An agent paid refunds twice, and the runbook note has since been corrected. What had it been told?")
    stage.ask(f"ledger bundle {bundle.id}")
    stage.answer(memory.ledger.bundle(bundle.id).text)
    stage.ask(f"ledger diff {bundle.id}")
    for change in memory.ledger.diff(bundle.id).changes:
        successor = f" by: {memory.note(change.successor).text}" if change.successor else ""
        stage.answer(f"{change.record} has been {change.became}{successor}")
    receipt = memory.ledger.receipt(bundle.id)
    proved = check_receipt(receipt.text, receipt.key)
    stage.narrate(f"Its receipt proves this offline: it is record {proved.record.position:,} of a signed log.")
    stage.ask("ledger verify")
    verified = memory.ledger.verify()
    stage.answer(f"{plural(verified.position, 'record')}, {plural(len(verified.problems), 'problem')}")
