import io
import shutil
import tarfile

import pytest

import watchkeep
from watchkeep import Conflict, Forbidden, InvalidInput
from watchkeep.client import wire
from watchkeep.core import limits

COMPOSE = b"services:\n  web:\n    depends_on: [db]\n  db:\n    image: postgres\n"


@pytest.mark.parametrize(
    "sample",
    [
        "dbt/v12_captured_failures",
        "backstage/rhdh_tree",
        "compose/otel_demo/compose.yaml",
        "postmortems/kubernetes_kubeadm-1.6.md",
    ],
)
def test_an_upload_gives_the_report_of_a_local_import(site, new_target, clock, shared, sample):
    path = (shared / "formats" / sample).resolve()
    with site.open() as remote, watchkeep.open(new_target("sqlite"), embedder=None, clock=clock) as local:
        unnumbered = {"files": {"__all__": {"episodes"}}}
        assert remote.import_file(path).model_dump(exclude=unnumbered) == local.import_file(path).model_dump(
            exclude=unnumbered
        )
        assert remote.import_file(path).added == 0


def test_what_a_named_file_includes_travels_with_it_and_nothing_else(site, tmp_path):
    (tmp_path / "CLAUDE.md").write_text("# Notes\n\n@docs/deploys.md\n")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/deploys.md").write_text("- Deploys wait until the migration has finished.\n")
    (tmp_path / "docs/private.md").write_text("- This is not for the server.\n")
    with site.open() as memory:
        memory.import_file(tmp_path / "CLAUDE.md")
    assert [note.text.endswith("has finished.") for note in site.admin.notes()] == [True]


def test_ingest_pushes_a_dbt_target_but_not_a_post_mortem(site, cli, shared, tmp_path, monkeypatch):
    shutil.copytree(shared / "formats/dbt/v12_captured_failures", tmp_path / "target")
    monkeypatch.setenv("WATCHKEEP_TOKEN", token := site.token("ci", "ingest"))
    assert cli("import", "target/", "--db", site.url, "--json").json()["added"]
    assert site.admin.graph.entities("model")
    with watchkeep.open(site.url, token=token) as ci, pytest.raises(Forbidden):
        ci.import_file(shared / "formats/postmortems/kubernetes_kubeadm-1.6.md")


def test_streams_options_and_keys_travel(site):
    with site.open() as memory:
        assert memory.import_file(io.BytesIO(COMPOSE), dry_run=True).added == 3
        assert site.admin.graph.facts() == []
        for _ in range(2):
            assert memory.import_file(io.BytesIO(COMPOSE), origin="shop", idempotency_key="run-1").added == 3
        with pytest.raises(Conflict):
            memory.import_file(io.BytesIO(COMPOSE + b"\n"), origin="shop", idempotency_key="run-1")
    assert [fact.origin for fact in site.admin.graph.facts()] == ["shop"]


def test_a_plain_body_is_one_file(site):
    assert site.post("/v1/import_file?origin=shop", site.token(), content=COMPOSE).json()["added"] == 3
    assert site.post("/v1/import_file?colour=red", site.token(), content=COMPOSE).status_code == 400


def test_a_missing_or_oversized_file_is_named(site, tmp_path):
    with site.open() as memory:
        with pytest.raises(InvalidInput, match=r"gone\.json: no such file"):
            memory.import_file(tmp_path / "gone.json")
        with (tmp_path / "huge.json").open("wb") as huge:
            huge.truncate(limits.IMPORT_BYTES + 1)
        with pytest.raises(InvalidInput, match="512 MiB"):
            memory.import_file(tmp_path / "huge.json")


@pytest.mark.parametrize("damage", ["absolute member", "climbing member", "link", "absolute path"])
def test_an_upload_cannot_reach_outside_its_folder(site, tmp_path, damage):
    outside = tmp_path / "compose.yaml"
    outside.write_bytes(COMPOSE)
    member = tarfile.TarInfo({"absolute member": str(outside), "climbing member": f"../..{outside}"}.get(damage, "a"))
    if damage == "link":
        member.type, member.linkname = tarfile.SYMTYPE, str(outside)
    paths = [str(outside) if damage == "absolute path" else "a"]
    described = wire.encode({"options": {}, "paths": paths, "streams": [], "idempotency_key": None})
    with tarfile.open(fileobj=(body := io.BytesIO()), mode="w") as tar:
        first = tarfile.TarInfo("upload.json")
        first.size = len(described)
        tar.addfile(first, io.BytesIO(described))
        tar.addfile(member)
    response = site.post(
        "/v1/import_file", site.token(), {"Content-Type": "application/x-tar"}, content=body.getvalue()
    )
    assert "not an upload" in response.json()["detail"]
    assert outside.read_bytes() == COMPOSE
    assert site.admin.graph.entities() == []
