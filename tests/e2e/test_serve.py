import json
import signal
import socket
import subprocess
import sys
import uuid
from datetime import UTC, datetime

import httpx2

import watchkeep
from tests.support.processes import eventually, serve_command, serving, started
from watchkeep.core import limits


def token_for(target, name, role):
    with watchkeep.open(target, embedder=None) as admin:
        return admin.token.create(name, role=role).token


def test_a_first_start_says_how_to_get_in_and_a_stop_finishes_what_is_in_hand(target, tmp_path):
    with started(serve_command(target), tmp_path / "log") as server:
        url = server.stdout.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        assert "watchkeep token create" in server.stdout.readline() + server.stdout.readline()
        token = token_for(target, "ada", "admin")
        with watchkeep.open(url, token=token) as memory:
            eventually(lambda: memory.status().chores)

        def slowly():
            yield b'{"text": "the merger '
            eventually(lambda: "active 2.0" in httpx2.get(f"{url}/metrics", headers=headers).text)
            server.send_signal(signal.SIGTERM)
            eventually(lambda: is_closed(url))
            yield b'is off"}'

        headers = {"Authorization": f"Bearer {token}"}
        assert httpx2.post(f"{url}/v1/remember", content=slowly(), headers=headers, timeout=60).status_code == 200
        assert server.wait(60) == 0
    log = (tmp_path / "log").read_text()
    assert "/v1/remember" in {json.loads(line).get("route") for line in log.splitlines()}
    assert "merger" not in log and token[-20:] not in log
    with watchkeep.open(target, embedder=None) as admin:
        assert [note.text for note in admin.notes()] == ["the merger is off"]
        assert (admin.status().chores, admin.status().signed) == ([], admin.position())


def is_closed(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx2.URL(url).port)) != 0


def test_the_openlineage_client_builds_the_graph(target, tmp_path):
    from openlineage.client import OpenLineageClient
    from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState

    token = token_for(target, "airflow", "ingest")
    with serving(target, tmp_path / "log") as url:
        for job, source, sink, options in (
            ("load", "raw", "orders", {}),
            ("sum", "orders", "revenue", {"compression": "gzip"}),
        ):
            transport = {"type": "http", "url": url, "auth": {"type": "api_key", "apiKey": token}, **options}
            client, run = OpenLineageClient(config={"transport": transport}), Run(str(uuid.uuid4()))
            datasets = {"inputs": [InputDataset("shop", source)], "outputs": [OutputDataset("shop", sink)]}
            for state in (RunState.START, RunState.COMPLETE):
                now = datetime.now(UTC).isoformat()
                client.emit(RunEvent(eventType=state, eventTime=now, run=run, job=Job("etl", job), **datasets))
    with watchkeep.open(target, embedder=None) as admin:
        name = {entity.id: entity.id.rpartition("/")[2] for entity in admin.graph.entities()}
        edges = {(name[fact.subject], name[fact.object]) for fact in admin.graph.facts(predicate="depends_on")}
    assert edges == {("load", "raw"), ("orders", "load"), ("sum", "orders"), ("revenue", "sum")}


def test_a_ci_job_pushes_a_dbt_target_of_100_mib(new_target, tmp_path):
    models, folder = 2_000, tmp_path / "target"
    nodes = {
        f"model.shop.m{number}": {
            "unique_id": f"model.shop.m{number}",
            "resource_type": "model",
            "name": f"m{number}",
            "package_name": "shop",
            "depends_on": {"nodes": [f"model.shop.m{number // 2}"] if number else []},
            "compiled_code": " ".join(uuid.uuid4().hex for _ in range(1_600)),
        }
        for number in range(models)
    }
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "generated_at": "2026-06-01T00:00:00Z",
        "project_name": "shop",
    }
    (folder / "compiled").mkdir(parents=True)
    assert (folder / "manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes})) > 100 * limits.MIB
    token = token_for(target := new_target("sqlite"), "ci", "ingest")
    with serving(target, tmp_path / "log") as url:
        subprocess.run([sys.executable, "-m", "watchkeep", "--db", url, "--token", token, "import", folder], check=True)
    with watchkeep.open(target, embedder=None) as admin:
        assert (len(admin.graph.entities("model")), len(admin.graph.facts())) == (models, models - 1)
