"""The manual's options exist, and each page's commands run in order on small made-up files."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

from tests.hits.scenes import net_play, rally
from torchspot import ArrayRecording, Event, LabelledFile, models, read_labels, write_events
from torchspot.cli import app
from torchspot.io.video.h264 import write_video
from torchspot.sweeping import plan
from torchspot.synthetic.match import squash_match

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES["checkpoints"] = ROOT / "checkpoints/README.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
COMMANDS = get_command(app).commands

NOT_RUN = re.compile(r"^record |^label |camera:0|DATA/|\[")
"""Commands that need a camera, a user or public data, and synopses."""


def blocks(page, *languages):
    found = BLOCK.findall(PAGES[page].read_text("utf-8"))
    return [block for language, block in found if language in languages]


def shown(page):
    """Yield the arguments of each `torchspot` in a page's shell blocks."""
    for line in "".join(blocks(page, "", "sh")).replace("\\\n", " ").splitlines():
        if call := re.search(r"(?:^|\| |-m )torchspot (.*?)(?: [|>] |$)", line):
            yield shlex.split(call[1], comments=True)


def runnable(page):
    return [arguments for arguments in shown(page) if not NOT_RUN.search(" ".join(arguments))]


def options(*commands):
    known = (option for command in commands for option in command.params)
    return {name for option in known for name in (*option.opts, *option.secondary_opts)}


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse(page):
    for name, *arguments in shown(page):
        if any(word.startswith("[") for word in arguments):  # A synopsis.
            assert set(OPTION.findall(" ".join(arguments))) <= options(COMMANDS[name])
        else:
            COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("page", PAGES)
def test_options_in_the_text_exist(page):
    text = BLOCK.sub("", PAGES[page].read_text("utf-8"))
    for span in re.findall(r"`([^`]+)`", text):
        first = span.removeprefix("torchspot ").split(" ")[0]
        if first in COMMANDS or OPTION.fullmatch(first):
            commands = [COMMANDS[first]] if first in COMMANDS else COMMANDS.values()
            assert set(OPTION.findall(span)) <= options(*commands) | {"--help"}, span


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_settings_are_valid(page):
    for grid in map(tomllib.loads, blocks(page, "toml")):
        label = Event("a", 0, 0 if grid.get("preset") == "pers" else 9)
        assert plan(grid, [ArrayRecording(np.zeros((20, 2)))], [[label]]).fixed


def table_with(page, heading):
    return next(block for block in blocks(page, "", "csv") if block.startswith(heading))


@pytest.fixture(scope="module")
def gesture_files(tmp_path_factory, film, videos):
    """The files that the guides name, which all show one short video."""
    folder = tmp_path_factory.mktemp("manual")
    moves = [(("right", "down")[n % 2], n + 0.3, n + 0.9) for n in range(4)]
    video = film(folder / "anna.mp4", moves, 4.4)
    tables = {
        "labels.csv": ["anna.mp4", "take1.mp4"],
        "ben.csv": ["ben.mp4"],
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
    film(folder / "take1.mp4", moves, 4.6)  # A copy would be no second person.
    film(folder / "match.mp4", moves, 30)
    shutil.copytree(folder / "takes", folder / "videos")
    shutil.copy(videos / "model.safetensors", folder)
    write_events(read_labels(folder / "events.csv"), folder / "anna.eaf")
    write_events(read_labels(folder / "takes/labels.csv"), folder / "export.json")
    return folder


@pytest.fixture(scope="module")
def match_files(tmp_path_factory):
    """A rally with its labels, and again with a long enough rest to cut highlights from."""
    folder, match = tmp_path_factory.mktemp("match"), squash_match(300, seed=1)
    write_video(folder / "match.mp4", [match.frames()], match.fps)
    (folder / "marks.csv").write_text(table_with("tracking.md", "mark,x,y"))
    rows = [f"match.mp4,{e.label},{e.start_frame},{e.actor}\n" for e in match.events]
    (folder / "hits.csv").write_text("file,label,frame,actor\n" + "".join(rows))
    write_video(folder / "singles.mp4", [net_play(200, 1)[0].frames], 20)
    rest = [match.frames(0, 1).expand(100, -1, -1, -1)] * 12
    write_video(folder / "final.mp4", [*rest[:1], match.frames(0, 150), *rest[1:]], match.fps)
    return folder


@pytest.fixture(scope="module")
def signal_files(tmp_path_factory, signals):
    folder = shutil.copytree(signals, tmp_path_factory.mktemp("sweeps") / "files")
    for name, source in {"train": "labels", "archive": "labels", "test": "truth"}.items():
        shutil.copy(folder / f"{source}.csv", folder / f"{name}.csv")
    shutil.copy(folder / "labels.csv", folder / "gestures.csv")
    positions, hits = rally(900, 0)
    np.savez(folder / "tracks.npz", frames=positions, fps=15)
    write_events([LabelledFile(folder / "tracks.npz", hits)], folder / "hits.csv")
    (folder / "grid.toml").write_text(blocks("sweeps.md", "toml")[0])
    return folder


FILES = {"hits.md": "match_files", "tracking.md": "match_files"}
FILES |= {"sweeps.md": "signal_files", "papers.md": "signal_files"}


@pytest.fixture
def quick(monkeypatch):
    """Shorten every training that the commands start."""
    new_model = models.new_model

    def quick_model(recordings, labels, fps, settings):
        hits = labels[0][0].length == 1
        short = {"training_steps": 30} if hits else {"emissions": "gaussian", "folds": 2}
        short = {"prototypes": 16} if settings.get("preset") == "morguet-lang" else short
        return new_model(recordings, labels, fps, settings | short)

    monkeypatch.setattr(models, "new_model", quick_model)


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_commands_run(page, cli, quick, signals, request, tmp_path, monkeypatch):
    """Those under `torchrun` run as one process here, and as two in test_sweep.py."""
    files = request.getfixturevalue(FILES.get(page, "gesture_files"))
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    for arguments in runnable(page):
        if arguments[0] == "demo":
            continue  # It has a test of its own.
        with (signals / "ann.csv").open() as rows:
            if "-" in arguments:
                shutil.copy(signals / "model.safetensors", ".")
                monkeypatch.setattr("sys.stdin", rows)
            result = cli(*arguments)
        assert result.status == 0, (arguments, result.err)
