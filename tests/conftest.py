import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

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
