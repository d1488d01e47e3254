from watchkeep.cli.commands.serving import next_steps


def test_the_environment_is_activated_only_if_the_command_is_not_on_the_path(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/activate").touch()
    (tmp_path / "bin/watchkeep").touch(mode=0o755)
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert next_steps("my demo.db")[:2] == [f". {tmp_path}/bin/activate", "export WATCHKEEP_DB='my demo.db'"]
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert next_steps("demo.db")[:2] == ["export WATCHKEEP_DB=demo.db", "watchkeep watch notices"]
