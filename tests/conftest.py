import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

from petgui.cli.main import main
from petgui.compute.workers import Workers
from petgui.model.progress import Progress

os.environ["QT_QPA_PLATFORM"] = "offscreen"
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PETGUI_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("PETGUI_SAMPLES"):
        pytest.skip("PETGUI_SAMPLES does not name the folder of outside sample files")
    return Path(os.environ["PETGUI_SAMPLES"])


@pytest.fixture(scope="session")
def expected(samples):
    return json.loads((samples / "expected.json").read_text())


@pytest.fixture
def workers():
    with Workers(Progress(), 2) as pool:
        yield pool


@pytest.fixture
def petgui(capsys, tmp_path, monkeypatch):
    """Runs a command with --json, and returns its result."""
    monkeypatch.chdir(tmp_path)

    def run(command, *paths):
        name, *options = command.split()
        assert main([name, *map(str, paths), *options, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def refusal(capsys, tmp_path, monkeypatch):
    """Runs a command that must end with status 2, and returns its message."""
    monkeypatch.chdir(tmp_path)

    def run(command, *paths):
        assert main([*command.split(), *map(str, paths)]) == 2
        return capsys.readouterr().err

    return run
