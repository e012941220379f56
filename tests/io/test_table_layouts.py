"""One signal and one pose, written as many loggers and trackers write them."""

import random
import warnings
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from torchspot import ArrayRecording, Event, GestureSpotter
from torchspot.errors import InputError
from torchspot.io.live import RowRecording
from torchspot.io.options import ReadOptions
from torchspot.io.recordings import open_recording

FPS, STARTS, LENGTH = 50, range(30, 400, 70), 440
LABELS = [Event("ab"[n % 2], start, start + 29) for n, start in enumerate(STARTS)]


def moving(*shape):
    values = np.random.default_rng(0).normal(0, 0.03, (LENGTH, *shape))
    for n, start in enumerate(STARTS):
        values.reshape(LENGTH, -1)[start : start + 30, n % 2] += np.sin(np.linspace(0, np.pi, 30))
    return values


SIGNAL = moving(3).round(4)
POSE = (40 * (moving(5, 2) + np.random.default_rng(1).uniform(3, 8, (5, 2)))).round(2)
POINTS = ("nose", "neck", "hip_l", "hip_r", "tail")


def moment(row):
    return datetime(2024, 3, 1, 23, 59, 57) + timedelta(seconds=row / FPS)


CLOCKS = {
    "time_s": lambda n: n / FPS,
    "t": lambda n: 12.5 + n / FPS,
    "Relative Time (s)": lambda n: n / FPS,
    "time_elapsed": lambda n: n / FPS,
    "millis": lambda n: 5310 + 20 * n,
    "Zeit [ms]": lambda n: 20 * (n % 300),  # The board restarts.
    "SampleTimeFine": lambda n: 3_000_123 + 20_000 * n,
    "epoch": lambda n: 1_709_294_400_000 + 20 * (n - n % 4),  # Four samples a packet.
    "when": lambda n: 1_709_294_400 * 10**9 + 20_000_000 * n,
    "sensor timestamp [ns]": lambda n: 599_619_618 * 10**9 + 20_000_000 * n,
    "Timestamp (UTC)": lambda n: moment(n).isoformat(timespec="milliseconds") + "Z",
    "date": lambda n: f"{moment(n):%d/%m/%Y %H:%M:%S.%f}",
    "local_time": lambda n: f"{moment(n):%H:%M:%S.%f}",
    "": lambda n: moment(n).isoformat(" ", "milliseconds"),
}
NEED_FPS = {"frame": lambda n: n, "packet": lambda n: n % 256, "tick": lambda n: 7 + 655 * n}
EXTRAS = {
    "seq": lambda n: 1000 + n,
    "activity": lambda n: n // 70 % 3,
    "label": lambda n: ("rest", "wave")[n // 35 % 2],
    "site": lambda n: "lab",
    "odometer": lambda n: round(n**1.1, 2),
}
CHANNELS = [("ax", "ay", "az"), ("thumb", "index", "middle"), ("T", "target", "Id")]
CHANNELS += [("sample", "activity_count", "class"), ("X [mg]", "Y [mg]", "Z [mg]")]
BANNERS = [[], ["Logger v1.2, MPU6050, range 4g, filter on"], ["# Session 4", "Rate{}50", ""]]


def saved(rng, header, rows, banners=BANNERS):
    """Return a table's lines in some spreadsheet's or logger's dialect."""
    mark, decimal = rng.choice([(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", ".")])
    end = rng.choice(["\n", "\r\n", mark + "\n"])

    def cell(value):
        return str(value).replace(".", decimal) if isinstance(value, float) else str(value)

    banner = [line.format(mark) + "\n" for line in rng.choice(banners)]
    return banner + [mark.join(map(cell, row)) + end for row in [*header, *rows]]


def opened(lines, folder, fps):
    (folder / "a.csv").write_text("".join(lines), newline="")
    return open_recording(folder / "a.csv", fps)


def spans(model, recording):
    return [(event.label, event.start_frame, event.end_frame) for event in model.spot(recording)]


def trained(recording):
    model = GestureSpotter(emissions="gaussian", folds=2).fit([recording], [LABELS])
    assert [label for label, _, _ in spans(model, recording)] == [event.label for event in LABELS]
    return model


@pytest.fixture(scope="module")
def signal_model():
    return trained(ArrayRecording(SIGNAL, fps=FPS))


@pytest.mark.parametrize("seed", range(51))
def test_a_signal_in_any_layout(seed, tmp_path, signal_model):
    rng, (clock, stamp) = random.Random(seed), [*(CLOCKS | NEED_FPS).items()][seed % 17]
    channels = rng.choice([names for names in CHANNELS if clock != "t" or "T" not in names])
    others = dict(rng.sample([*EXTRAS.items()], rng.randrange(3)))
    before = dict([*others.items()][:1]) if clock else {}
    columns = before | {clock: stamp}
    columns |= {name: SIGNAL[:, at].item for at, name in enumerate(channels)} | others
    rows = [[value(n) for value in columns.values()] for n in range(LENGTH)]
    lines = saved(rng, [columns], rows)
    if rng.random() < 0.3:
        lines.insert(-rng.randrange(1, LENGTH), "I2C timeout\n")
    fps = FPS if clock in NEED_FPS else None

    with warnings.catch_warnings(action="ignore"):
        file, stream = (
            opened(lines, tmp_path, fps),
            RowRecording(lines, options=ReadOptions(fps=fps)),
        )
        assert file.channels == channels
        for recording in (file, stream.with_channels(channels)):
            frames, times, _ = zip(*recording.chunks(), strict=True)
            frames, times = np.concatenate(frames), np.concatenate(times)
            assert_array_equal(frames, SIGNAL.astype(np.float32))
            assert_allclose(times, np.arange(LENGTH) / FPS, atol=1e-5)
    assert spans(signal_model, file) == spans(signal_model, ArrayRecording(SIGNAL, fps=FPS))


def wide(pattern, axes, *leading):
    """A row a frame. Each of `leading` is a column's name and its value in a row."""
    names = [pattern.format(point=point, axis=axis) for point in POINTS for axis in axes]
    values = np.dstack([POSE, np.full((LENGTH, 5), 0.9)])[..., : len(axes)].reshape(LENGTH, -1)
    rows = [[value(n) for _, value in leading] + row for n, row in enumerate(values.tolist())]
    return [[name for name, _ in leading] + names], rows


def deeplabcut(scorers):
    _, rows = wide("", "xyl", ("", int))
    parts = [point for point in POINTS for _ in range(3)]
    coords = ["x", "y", "likelihood"] * 5
    return [["scorer", *scorers], ["bodyparts", *parts], ["coords", *coords]], rows


def long(*header):
    rows = [
        [n, name, *POSE[n, at].tolist()] for n in range(LENGTH) for at, name in enumerate(POINTS)
    ]
    return [header], rows


SLEAP = ("track", lambda n: "track_0"), ("frame_idx", int), ("instance.score", lambda n: 0.8)
POSES = {
    "SLEAP": wide("{point}.{axis}", ("x", "y", "score"), *SLEAP),
    "MediaPipe": wide("{point}_{axis}", ("x", "y", "visibility"), ("frame", int)),
    "OpenPose": wide("{axis}_{point}", "xyc"),
    "timed": wide("{point} {axis} (px)", "XY", ("timestamp_ms", lambda n: 20 * n)),
    "pandas": wide("{point}_{axis}", "xy", ("", int)),
    "DeepLabCut": deeplabcut(["net"] * 15),
    "DeepLabCut, saved by pandas": deeplabcut(["net", *(f"net.{n}" for n in range(1, 15))]),
    "a row a landmark": long("frame", "landmark", "x", "y"),
}


@pytest.fixture(scope="module")
def pose_model():
    return trained(ArrayRecording(POSE, fps=FPS, points=POINTS, channels="xy"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", POSES)
def test_a_pose_in_any_layout(layout, seed, tmp_path, pose_model):
    lines = saved(random.Random(f"{layout}{seed}"), *POSES[layout])
    pose, plain = opened(lines, tmp_path, FPS), ArrayRecording(POSE, fps=FPS)
    assert (pose.kind, pose.actors, pose.fps) == ("pose", None, FPS)
    assert sorted(pose.points) == sorted(POINTS)
    [chunk] = pose.with_channels(pose_model.channels).chunks()
    assert_array_equal(chunk.frames, POSE.astype(np.float32))
    assert spans(pose_model, pose) == spans(pose_model, plain)


def test_a_point_that_the_model_needs_is_named(tmp_path, pose_model):
    lines = saved(random.Random(0), *POSES["SLEAP"])
    with pytest.raises(InputError, match="needs the points tail"):
        pose_model.spot(opened([line.replace("tail", "paw") for line in lines], tmp_path, FPS))
