"""The manual's examples run as they stand."""

import re
import shlex
from pathlib import Path

import pytest

from petgui.cli.main import main
from petgui.formats.scanners import find_scanner

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_commands():
    for line in example("commands.md", "sh").splitlines():
        assert main(shlex.split(line)[1:]) == 0, line


def test_python():
    exec(example("python.md", "python"), {})
    assert Path("maps.pdf").read_bytes().startswith(b"%PDF")


def test_scanner_file():
    Path("mine.toml").write_text(example("formats.md", "toml"))
    assert find_scanner("mine.toml").ring_efficiency().sum() == 52
