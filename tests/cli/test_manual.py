"""The manual's commands and options exist, and those of the gesture guides run in order."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from torchspot import training
from torchspot.cli import app

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SHELL = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
COMMANDS = get_command(app).commands

NOT_RUN = {"demo", "record", "camera:0", "-"}
"""These are slow or need a device, and have tests of their own."""


def shown(page):
    """Yield the arguments of each `torchspot` in a page's shell blocks."""
    for language, block in SHELL.findall(PAGES[page].read_text("utf-8")):
        lines = block.replace("\\\n", " ").splitlines() if language in ("", "sh") else []
        for line in lines:
            if call := re.search(r"(?:^|\| |-m )torchspot (.*?)(?: [|>] |$)", line):
                yield shlex.split(call[1], comments=True)


def options(*commands):
    return {name for command in commands for option in command.params for name in option.opts}


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse(page):
    for name, *arguments in shown(page):
        if any(word.startswith("[") for word in arguments):  # A synopsis.
            assert set(OPTION.findall(" ".join(arguments))) <= options(COMMANDS[name])
        else:
            COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES)
def test_options_in_the_text_exist(page):
    text = SHELL.sub("", PAGES[page].read_text("utf-8"))
    for span in re.findall(r"`([^`]+)`", text):
        first = span.removeprefix("torchspot ").split(" ")[0]
        if first in COMMANDS or OPTION.fullmatch(first):
            commands = [COMMANDS[first]] if first in COMMANDS else COMMANDS.values()
            assert set(OPTION.findall(span)) <= options(*commands) | {"--help"}, span


@pytest.fixture(scope="module")
def example_files(tmp_path_factory, film):
    """The files that the guides name, which all show one short video."""
    folder = tmp_path_factory.mktemp("manual")
    moves = [(("right", "down")[n % 2], n + 0.3, n + 0.9) for n in range(4)]
    video = film(folder / "anna.mp4", moves, 4.4)
    tables = {
        "labels.csv": ["anna.mp4", "take1.mp4"],
        "truth.csv": ["new.mp4"],
        "events.csv": ["anna.mp4"],
        "demo/test.csv": ["test.mp4"],
        "takes/labels.csv": ["take-001.mp4"],
    }
    for name, files in tables.items():
        table = folder / name
        table.parent.mkdir(exist_ok=True)
        rows = [f"{file},{a},{b},{c},{file}\n" for file in files for a, b, c in moves]
        table.write_text("file,label,start_s,end_s,subject\n" + "".join(rows))
        for file in set(files) - {video.name}:
            shutil.copy(video, table.parent / file)
    film(folder / "match.mp4", moves, 30)
    shutil.copytree(folder / "takes", folder / "videos")
    return folder


@pytest.mark.parametrize(
    "page", ["README.md", "gestures.md", "files.md", "formats.md", "live.md", "reports.md"]
)
def test_commands_run(page, cli, videos, example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "files"))
    shutil.copy(videos / "model.safetensors", ".")
    cli("convert", "events.csv", "anna.eaf")
    cli("convert", "takes/labels.csv", "export.json")
    quick, read = {"emissions": "gaussian", "folds": 2}, training.read_settings
    monkeypatch.setattr(training, "read_settings", lambda *a, **given: read(*a, **given) | quick)
    commands = [arguments for arguments in shown(page) if NOT_RUN.isdisjoint(arguments)]
    assert commands
    for arguments in commands:
        result = cli(*arguments)
        assert result.status == 0, (arguments, result.err)
