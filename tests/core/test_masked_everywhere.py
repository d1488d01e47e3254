"""A made-up password goes in by each way, and is looked for in all that is stored, answered or sent."""

import watchkeep

SECRET = "Zq7vR2mXp9Lk"
TEXT = f"Checkout failed, so we ran mysql -u root -p{SECRET} shop"


class Listener:
    def __init__(self):
        self.heard = []

    def embed_query(self, text):
        self.heard.append(text)
        return [1.0, len(text)]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def test_no_file_answer_or_embedder_gets_a_credential(tmp_path):
    listener, runbook = Listener(), tmp_path / "in" / "runbook.md"
    runbook.parent.mkdir()
    runbook.write_text(
        f"# Access\n\n| Host | Password |\n|---|---|\n| db | {SECRET} |\n\n- **Password**: {SECRET}\n\n"
        f"```sh\nexport DB_PASS={SECRET}\nmysql -h db \\\n  -p{SECRET}\n```\n"
    )
    with watchkeep.open(tmp_path / "ops.db", embedder=listener) as mem:
        answers = [
            mem.import_file(runbook),
            mem.remember(TEXT, about="db:shop", idempotency_key="once"),
            mem.remember(TEXT.replace(SECRET, "[masked:password]"), about="db:shop", idempotency_key="once"),
            mem.graph.state("db:shop", "password", value=SECRET),
            mem.episodes.open(TEXT, payload=TEXT, idempotency_key="open"),
            mem.decide(TEXT, why=TEXT),
            mem.extract(TEXT, tool="sh"),
            mem.dispatch("bot", TEXT, about="db:shop"),
            mem.write_back(TEXT, learned=[TEXT]),
            mem.recall(TEXT),
            mem.notes(),
            *(mem.tools.call(tool, {name: TEXT}) for tool, name in [("brief", "task"), ("diagnose", "symptom")]),
        ]
        files = [path.read_bytes().decode(errors="replace") for path in tmp_path.glob("ops.db*")]
    assert answers[1].id == answers[2].id
    texts = [*files, *listener.heard, *(answer.model_dump_json() for answer in answers)]
    assert [text[:300] for text in texts if SECRET.lower() in text.lower()] == []
