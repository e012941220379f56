"""`spot` keeps what it has finished, and goes on from there."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import torchspot
from tests.cli.processes import PATIENCE_S, WAYS, Command
from torchspot import spotting
from torchspot.io.partial import PartialTable

NAMES = "ann.csv", "=still.csv", "bob.csv", "cy.csv"
SPOT = "spot", "model.safetensors", *NAMES, "--out", "events.csv"


def fill(folder, signals):
    folder.mkdir(exist_ok=True)
    for name in ("model.safetensors", "ann.csv", "bob.csv", "cy.csv"):
        shutil.copy(signals / name, folder)
    rows = (signals / "ann.csv").read_text().splitlines(keepends=True)
    (folder / "=still.csv").write_text("".join(rows[:30]))
    return folder


def counts(path):
    files = torchspot.read_labels(path, check_recordings=False)
    return {file.path.name: len(file.events) for file in files}


@pytest.fixture
def run(cli, signals, tmp_path, monkeypatch):
    """Spot in four files, perhaps with Ctrl-C at one. Return the result and which were read."""
    monkeypatch.chdir(fill(tmp_path, signals))
    usual = spotting.open_input

    def run(*options, stop=None):
        opened = []

        def open_input(model, inputs, name, options):
            if name == stop:
                raise KeyboardInterrupt
            opened.append(name)
            return usual(model, inputs, name, options)

        monkeypatch.setattr(spotting, "open_input", open_input)
        return cli(*SPOT, *options), opened

    return run


@pytest.fixture
def whole(run):
    run("--out", "whole.csv")
    return Path("whole.csv").read_bytes()


def test_only_the_rest_is_read_and_the_table_is_that_of_one_run(run, whole):
    before = set(Path().iterdir())
    assert "--resume" in run(stop="bob.csv")[0].err
    assert counts("events.partial.csv") == {"ann.csv": 6, "=still.csv": 0}
    assert run("--resume", stop="cy.csv")[1] == ["bob.csv"]
    result, opened = run("--resume", "events.partial.csv")  # As *.csv would name it.
    assert (result.status, opened, Path("events.csv").read_bytes()) == (0, ["cy.csv"], whole)
    assert set(Path().iterdir()) == before | {Path("events.csv")}
    assert run("--resume")[1] == list(NAMES)


@pytest.mark.parametrize("other", ["--threshold 0.9", "--max-delay 0.5", "--fps 20", "model"])
def test_the_events_of_another_model_or_other_options_are_never_mixed_in(run, other):
    run(stop="cy.csv")
    earlier, options = Path("events.partial.csv").read_bytes(), other.split() * (other != "model")
    if not options:
        model = torchspot.load("model.safetensors")
        next(model.parameters()).data += 0.01
        torchspot.save(model, "model.safetensors")
    assert run("--resume", *options)[0].refused("another model or other options")
    assert Path("events.partial.csv").read_bytes() == earlier
    assert run(*options, stop="=still.csv")[1] == ["ann.csv"]
    assert run("--resume", *options)[1] == list(NAMES[1:])


def test_a_changed_recording_is_read_again_and_a_removed_one_keeps_its_events(run):
    run(stop="cy.csv")
    shutil.copy("ann.csv", "=still.csv")
    Path("bob.csv").unlink()
    assert run("--resume", stop="cy.csv")[1] == ["=still.csv"]
    assert counts("events.partial.csv") == dict.fromkeys(NAMES[:3], 6)
    assert run("--resume")[0].status == 0 and counts("events.csv") == dict.fromkeys(NAMES, 6)


def test_forgetting_to_resume_costs_nothing(run, whole):
    run(stop="cy.csv")
    assert "With --resume" in run(stop="=still.csv")[0].err
    assert run("--resume")[1] == ["cy.csv"] and Path("events.csv").read_bytes() == whole


def test_only_the_recordings_that_failed_are_read_again(run, whole):
    Path("bob.csv").rename("elsewhere.csv")
    result, _ = run()
    assert result.status == 2 and "--resume" in result.err and len(counts("events.csv")) == 3
    Path("elsewhere.csv").rename("bob.csv")
    assert run("--resume")[1] == ["bob.csv"] and Path("events.csv").read_bytes() == whole


def test_a_table_that_is_cut_off_anywhere_gives_whole_recordings_only(tmp_path):
    label = '=1,\r\n"é'
    events = [torchspot.Event(label, n, n + 1, 0.5, "-", 0.0, 0.1, 9, 0.2, "arms") for n in (0, 4)]
    files = [torchspot.LabelledFile(tmp_path / name, events) for name in "ab"]
    table, ends = PartialTable(tmp_path / "out.csv", "job"), []
    for file in files:
        table.add(file, 16 * "0")
        ends.append(len(data := table.path.read_bytes()) - 1)
    for size in range(data.index(b"\n"), len(data) + 1):
        table.path.write_bytes(data[:size])
        table.load()
        assert [*map(table.events, files)] == [events if size >= end else None for end in ends]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ann.csv --resume", "--out"),
        ("- --resume --out a.csv", "files"),
        ("ann.csv --out b", "way"),
    ],
)
def test_mistakes(cli, run, arguments, cause):
    Path("b.partial.csv").write_text("My own notes")
    assert cli("spot", "model.safetensors", *arguments.split()).refused(cause)


def spot_until(way, folder):
    """End the command while it waits for its third file, and return its status."""
    os.mkfifo(folder / "slow.npy")
    inputs = (folder / name for name in ("model.safetensors", *NAMES[:2], "slow.npy", "bob.csv"))
    partial, deadline = folder / "events.partial.csv", time.monotonic() + PATIENCE_S
    with Command("spot", *inputs, "--out", folder / "events.csv") as command:
        while not (partial.exists() and b"still" in partial.read_bytes()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        command.end(way, room=partial.stat().st_size + 100)
        if way == "full disk":
            pipe = os.open(folder / "slow.npy", os.O_RDWR)
            os.unlink(folder / "slow.npy")  # noqa: PTH108
            os.close(pipe)
        return command.status()


def watch_until(way, folder):
    """End a live run after its first event, and return its status."""
    source = f"camera:{folder / 'ann.csv'}"
    with Command(
        "spot", folder / "model.safetensors", source, "--out", folder / "a.csv"
    ) as command:
        command.wait_for("end_frame")
        command.end(way)
        return command.status()


def in_each_way(until, ways, signals, tmp_path):
    with ThreadPoolExecutor(len(ways)) as pool:
        statuses = pool.map(lambda way: until(way, fill(tmp_path / way, signals)), ways)
    return zip(ways, statuses, strict=True)


def test_finished_files_outlast_every_end_of_the_process(cli, signals, tmp_path, monkeypatch):
    for way, status in in_each_way(spot_until, WAYS, signals, tmp_path):
        monkeypatch.chdir(tmp_path / way)
        assert status not in (0, None) and not Path("events.csv").exists(), way
        assert counts("events.partial.csv") == {"ann.csv": 6, "=still.csv": 0}, way
        assert "partial.csv: 2." in cli(*SPOT, "--resume").err
        cli(*SPOT, "--out", "whole.csv")
        assert Path("events.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_live_runs_events_outlast_every_signal(signals, tmp_path):
    for way, status in in_each_way(watch_until, WAYS[:-1], signals, tmp_path):
        (table,) = (tmp_path / way).glob("a.*csv")
        assert table.name == ("a.partial.csv" if way == "SIGKILL" else "a.csv")
        assert sum(counts(table).values()) >= 1
        assert status == {"SIGKILL": -9}.get(way, 0) or way == "closed terminal"
