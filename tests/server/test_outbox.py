import watchkeep


def test_the_outbox_is_private_and_holds_no_credential(flaky, tmp_path):
    token = flaky.site.token("ada", "operator")
    with watchkeep.open(flaky.url, token=token, mirror=tmp_path / "local.db", embedder=None) as mem:
        flaky.stop()
        note = mem.remember("Use DB_PASS=letmein")
        report = mem.write_back("Done", learned=["Use mysql -pletmein"])
        assert (note.text, note.masked, report.queued) == ("Use DB_PASS=[masked:password]", ["password"], True)
        files = list(tmp_path.glob("local.db*"))
        assert {(b"letmein" in file.read_bytes(), file.stat().st_mode & 0o077) for file in files} == {(False, 0)}
