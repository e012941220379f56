import io
import json
import shutil
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import torchspot
from torchspot.io.video.reader import VideoRecording


def test_events_go_to_standard_output_alone(cli, signals):
    result = cli("spot", signals / "model.safetensors", signals / "ann.csv")
    table = pd.read_csv(io.StringIO(result.out))
    assert np.allclose(table.end_frame, 69 + 80 * np.arange(6), atol=6)
    assert result.status == 0 and result.err.startswith("Found 6 events.")


def test_a_label_table_stands_for_its_recordings(cli, signals, tmp_path):
    labels, events = signals / "labels.csv", tmp_path / "events.csv"
    assert cli("spot", signals / "model.safetensors", labels, "--out", events)[:2] == (0, "")
    assert json.loads(cli("score", labels, events, "--json").out)["total"]["matched"] == 18


def test_bad_files_cost_none_of_the_other_results(cli, videos, tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    inputs = tmp_path / "text.mp4", videos / "cut.mp4", tmp_path / "absent.mp4", videos / "clip.mp4"
    result = cli("spot", videos / "model.safetensors", *inputs, "--out", tmp_path / "events.csv")
    assert result.status == 2 and all(path.name in result.err for path in inputs[:3])
    found = {f.path.name: len(f.events) for f in read(tmp_path / "events.csv")}
    assert found.keys() == {"cut.mp4", "clip.mp4"} and 0 < found["cut.mp4"] < found["clip.mp4"] == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ("ann.csv --threshold 2", "threshold"),
        ("ann.csv --max-delay 0", "delay"),
        ("ann.csv --columns ax", "ay"),
        ("ann.csv -", "only input"),
        ("ann.csv --out ann.csv", "also an input"),
        ("ann.csv --out model.safetensors --format csv", "also an input"),
        ("ann.csv --overlay seen.mp4", "no images"),
        ("ann.csv --overlay seen.gif", ".mp4"),
        ("ann.csv other.csv --overlay seen.mp4", "one recorded video"),
    ],
)
def test_a_mistake_changes_no_file(cli, signals, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("ann.csv", "model.safetensors"):
        shutil.copy(signals / name, tmp_path)
    (tmp_path / "events.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("spot", "model.safetensors", "--out", "events.csv", *arguments.split())
    assert result.refused(cause)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("command", ["spot", "report"])
def test_a_file_with_no_time_needs_its_rate(cli, signals, tmp_path, command):
    values = np.loadtxt(signals / "ann.csv", delimiter=",", skiprows=1)[:, 1:]
    np.save(fast := tmp_path / "fast.npy", values.repeat(2, 0))
    out = tmp_path / ("events.csv" if command == "spot" else "report.html")
    arguments = command, signals / "model.safetensors", fast, "--out", out
    assert cli(*arguments).refused("fast.npy carries no time. Give its frame rate with --fps")
    assert cli(*arguments, "--fps", 100).status == 0
    if command == "spot":
        starts = [event.start_s for event in read(out)[0].events]
        assert np.allclose(starts, 0.8 + 1.6 * np.arange(6), atol=0.1)


def test_an_overlay_shows_sight_and_events_at_their_times(cli, videos, tmp_path):
    model, cut, out = videos / "model.safetensors", videos / "cut.mp4", tmp_path / "seen.mp4"
    assert cli("spot", model, cut, "--overlay", cut).refused("also an input")
    result = cli("spot", model, cut, "--overlay", out)
    assert result.status == 2 and "cut off" in result.err
    overlay = torchspot.open_recording(out)
    assert np.allclose(overlay.times[:150], np.arange(150) / 20)
    frames = overlay.frames()
    rest, moving = (next(f for f in frames if f.number == n).values.astype(int) for n in (10, 28))
    for image, shown in ((rest, False), (moving, True)):
        red, green, blue = image[:, :640].T
        assert (red[1, 200] > blue[1, 200] + 100) == shown  # The event's border.
        assert ((green > red + 30).mean() > 0.01) == shown


def test_an_overlay_costs_one_decoding_and_changes_no_event(cli, videos, tmp_path, monkeypatch):
    model, clip, out = videos / "model.safetensors", videos / "clip.mp4", tmp_path / "seen.mp4"
    plain, decode, decoded = cli("spot", model, clip).out, VideoRecording._pictures, Counter()

    def counting(video):
        for slot, picture in decode(video):
            decoded[slot] += 1
            yield slot, picture

    with monkeypatch.context() as patch:
        patch.setattr(VideoRecording, "_pictures", counting)
        assert cli("spot", model, clip, "--overlay", out).out == plain
    assert decoded[339] == 1

    detector, later = torchspot.load(model), tmp_path / "later.mp4"
    seen = torchspot.inspect(detector, torchspot.open_recording(clip), thresholds=())
    torchspot.write_overlay(later, detector, seen)
    both = zip(*(VideoRecording(path).frames(90) for path in (out, later)), strict=True)
    assert [abs(a.values.astype(int) - b.values).max() < 8 for a, b in both] == [True] * 340


def test_an_overlay_that_cannot_be_written_costs_no_events(cli, videos, tmp_path, monkeypatch):
    def fail(path, frames, draft):
        next(frames)
        raise torchspot.InputError("The disk is full.")

    arguments = "spot", videos / "model.safetensors", videos / "clip.mp4"
    monkeypatch.setattr("torchspot.report.overlay.write_timed_video", fail)
    result = cli(*arguments, "--overlay", tmp_path / "seen.mp4")
    assert (result.status, result.out) == (2, cli(*arguments).out) and "full" in result.err


def read(path):
    return torchspot.read_labels(path, check_recordings=False)


def test_labels_of_any_kind_stand_for_their_recordings(cli, signals, tmp_path):
    model, review, clips = signals / "model.safetensors", tmp_path / "review", tmp_path / "clips"
    cli("convert", signals / "labels.csv", review, "--format", "elan")
    (clips / "push").mkdir(parents=True)
    shutil.copy(signals / "ann.csv", clips / "push")
    shutil.copy(signals / "ann.csv", tmp_path)
    (bare := tmp_path / "ann.tsv").write_text("label\tstart_frame\tend_frame\npush\t1\t9\n")
    (boris := tmp_path / "export.csv").write_text(
        "Observation id,Media file name,Subject,Behavior,Start (s),Stop (s)\n1,ann.csv,,push,1,2\n"
    )
    others = review / "bob.eaf", clips, bare, boris
    for labels, count in ((review, 18), *((other, 6) for other in others)):
        assert cli("spot", model, labels).err.startswith(f"Found {count} events.")
    assert cli("spot", model, review, "--out", review, "--format", "elan").refused("also an input")
    assert cli("report", model, review, "--out", review / "cy.eaf").refused("also an input")

    shutil.copy(signals / "faint.csv", review)
    result = cli("spot", model, review)
    assert "faint.csv" in result.out and "passes over ann.eaf, bob.eaf, cy.eaf" in result.err


def spotted(cli, model, folder, *options):
    result = cli("spot", model, folder, "--out", folder / "events.csv", *options)
    assert result.status == 0, result.err
    return {file.path.name: len(file.events) for file in read(folder / "events.csv")}, result.err


def test_a_folder_stands_for_its_signals_and_not_for_what_lies_beside_them(cli, signals, tmp_path):
    model, table = signals / "model.safetensors", pd.read_csv(signals / "ann.csv")
    table.to_csv(tmp_path / "day 10.CSV", index=False)
    table.assign(label="none").to_csv(tmp_path / "day 2.txt", index=False)
    table[["ax", "ay"]].to_csv(tmp_path / "plain.tsv", sep="\t", index=False, header=False)
    table.to_csv(tmp_path / "serial.log", index=False)
    table.to_csv(tmp_path / "spaced.dat", sep=" ", index=False)
    np.save(tmp_path / "still.npy", np.zeros((50, 2)))
    shutil.copy(signals / "labels.csv", tmp_path)
    (tmp_path / "still.txt").write_text("0.1\t0.5\tpush\n")
    (tmp_path / "day 2.csv").write_text("label,start_s,end_s\npush,1,2\n")
    (tmp_path / "older").mkdir()
    for name in ("README.txt", "run.log", "session.mp4", "setup.png", "._day 2.csv"):
        (tmp_path / name).write_text("Recorded on 2024-05-03.")
    expected = {"day 2.txt": 6, "day 10.CSV": 6, "plain.tsv": 6}
    expected |= {"serial.log": 6, "spaced.dat": 6, "still.npy": 0}
    for _ in range(2):  # The second time, the events lie there too.
        found, notes = spotted(cli, model, tmp_path, "--fps", 50)
        assert [*found.items()] == [*expected.items()]
        assert "passes over README.txt, older, run.log, session.mp4." in notes


def test_a_folder_may_hold_videos_or_frames_or_folders_of_frames(cli, videos, signals, tmp_path):
    model, frames = videos / "model.safetensors", tmp_path / "frames"
    frames.mkdir()
    for number, _, image in islice(torchspot.open_recording(videos / "clip.mp4").frames(), 55):
        Image.fromarray(image).save(frames / f"{number}.png")
    assert spotted(cli, model, tmp_path, "--fps", 20)[0] == {"frames": 1}
    for name in ("clip.png", "model.sheet.png", "other.png"):
        shutil.copy(frames / "0.png", tmp_path / name)
    for folder in (tmp_path, frames):
        shutil.copy(videos / "clip.mp4", folder)
    assert spotted(cli, model, tmp_path, "--fps", 20)[0] == {"clip.mp4": 8, "frames": 1}
    assert spotted(cli, model, frames, "--fps", 20)[0] == {"frames": 1}
    assert cli("spot", model, signals).refused("but the model reads videos")


def test_a_table_with_no_rows_is_refused(cli, signals, tmp_path):
    table, out = tmp_path / "labels.csv", tmp_path / "out"
    table.write_text("file,label,start_frame,end_frame\n")
    for command in ("spot", "report"):
        assert cli(command, signals / "model.safetensors", table, "--out", out).refused("Add a row")
    assert cli("train", table, "--out", out).refused("Add a row")


def test_a_tools_labels_list_recordings_with_that_tools_options(cli, videos, tmp_path):
    result = {"type": "timelinelabels", "value": {"ranges": [{"start": 25, "end": 48}]}}
    result["value"]["timelinelabels"] = ["right"]
    task = {"data": {"video": "/data/upload/1/clip.mp4"}, "annotations": [{"result": [result]}]}
    (export := tmp_path / "export.json").write_text(json.dumps([task]))
    model, options = videos / "model.safetensors", ("--label-fps", 24, "--recording", videos)
    assert cli("spot", model, export, *options).out == cli("spot", model, videos / "clip.mp4").out


def test_events_pass_to_a_files_own_clock_without_a_doubt(cli, signals, tmp_path):
    rows = np.loadtxt(signals / "ann.csv", delimiter=",", skiprows=1) + np.array([0.5, 0, 0])
    np.savetxt(tmp_path / "late.csv", rows, "%.3f", ",", header="time_s,ax,ay", comments="")
    cli("spot", signals / "model.safetensors", tmp_path / "late.csv", "--out", tmp_path / "e.csv")
    result = cli("convert", tmp_path / "e.csv", "-", "--format", "audacity", "--clock", "file")
    start_s = read(tmp_path / "e.csv")[0].events[0].start_s
    assert "Warning" not in result.err and float(result.out.split()[0]) == pytest.approx(
        start_s + 0.5
    )
