import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import torchspot
from torchspot.frontends.reader import Reader
from torchspot.io.labels.writer import event_json


@contextmanager
def spotting(folder, source, *options):
    command = [sys.executable, "-m", "torchspot", "spot", folder / "model.safetensors", source]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*command, *options],
        bufsize=0,
        env=os.environ | {"PYTHONUNBUFFERED": ""},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it.
        **pipes,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def next_event(process):
    assert select.select([process.stdout], [], [], 120)[0], "The event was not flushed."
    return json.loads(process.stdout.readline())


def in_batch(folder, name):
    model = torchspot.load(folder / "model.safetensors")
    events = model.spot(torchspot.open_recording(folder / name))
    return [json.loads(event_json("-", event)) for event in events]


def test_each_event_comes_with_the_row_that_makes_it_final(signals, tmp_path):
    rows, sent = (signals / "ann.csv").read_bytes().splitlines(keepends=True), 0
    with spotting(signals, "-", "--out", tmp_path / "events.csv") as process:
        for event in in_batch(signals, "ann.csv")[:3]:
            for row in rows[sent : (sent := event["emitted_frame"] + 2)]:
                process.stdin.write(row)
                time.sleep(0.001)
            assert next_event(process) == pytest.approx(event, abs=1e-3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert process.stderr.read().decode().startswith("Found 3 events.")
    assert len((tmp_path / "events.csv").read_text().splitlines()) == 4


def test_a_camera_gives_events_while_it_runs_and_a_closed_pipe_ends_quietly(videos):
    with spotting(videos, f"camera:{videos / 'clip.mp4'}") as process:
        event = next_event(process)
        assert event["label"] in ("right", "down") and event["emitted_s"] - event["end_s"] <= 2
        process.stdout.close()
        # Status 1 shows that events were still to come, as they are only in a live run.
        assert (process.wait(60), process.stderr.read()) == (1, b"")


def test_a_slow_model_keeps_up_by_taking_all_that_has_arrived(
    cli, videos, film, tmp_path, monkeypatch
):
    clip = film(tmp_path / "short.mp4", [("down", 0.3, 1.3)], 1.5)  # Fits the camera's backlog.
    model = videos / "model.safetensors"
    (event,) = torchspot.load(model).spot(torchspot.open_recording(clip))
    push, sizes = Reader.push, []

    def slowly(self, frames, times, *more):
        time.sleep(0.2)  # Four frames' time.
        sizes.append(len(times))
        return push(self, frames, times, *more)

    monkeypatch.setattr(Reader, "push", slowly)
    result = cli("spot", model, f"camera:{clip}")
    assert sum(sizes) == 30 and len(sizes) < 15
    assert (result.status, result.err) == (0, "")
    expected = json.loads(event_json(f"camera:{clip}", event))
    assert json.loads(result.out) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("piped", [False, True])
def test_each_event_is_announced_before_it_ends(cli, signals, tmp_path, monkeypatch, piped):
    model, out = signals / "model.safetensors", tmp_path / "events.csv"
    with (signals / "ann.csv").open() as rows:
        monkeypatch.setattr("sys.stdin", rows)
        result = cli("spot", model, "-" if piped else rows.name, "--ongoing", "--out", out)
    begun, ended = [], []
    for line in map(json.loads, result.out.splitlines()):
        if (phase := line.pop("phase")) == "begin":
            begun.append(line)
            continue
        announced = begun.pop([one["label"] for one in begun].index(line["label"]))
        if phase == "end":
            assert announced["progress"] < 1 and announced["start_frame"] < line["end_frame"]
            ended.append(line | {"file": "-"})
    assert not begun and ended == [pytest.approx(e, abs=1e-3) for e in in_batch(signals, "ann.csv")]
    assert len(out.read_text().splitlines()) == 1 + len(ended) == 7
    assert cli("spot", model, signals / "labels.csv", "--ongoing").refused("follows one source")
