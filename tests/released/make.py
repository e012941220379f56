"""Makes the files that these tests read. It must run on the code of commit de64343 (0.1.0):

    git worktree add ../released de64343
    PYTHONPATH=../released python tests/released/make.py

Never make the files again to pass a test: users still have theirs.
"""

import io
import json
import lzma
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

import torchspot
from torchspot import ArrayRecording, Event, Footage, GestureSpotter, HitDetector, HMMBank
from torchspot.synthetic import hands
from torchspot.synthetic.match import squash_match

if __name__ == "__main__":
    import stored

RELEASE = Path(torchspot.__file__).parents[1]
HERE = Path(__file__).parent
HAND_GESTURES = hands.GESTURES[0], hands.GESTURES[4], hands.GESTURES[8]
MATCH_FRAMES = 260

QUICK = {"folds": 2, "emissions": "gaussian"}
RULES = {"smoothing_before": 3, "peak_before": 10, "peak_after": 3, "least_distance": 10}
PAPER = {"preset": "morguet-lang", "prototypes": 16, "states": 8, "folds": 2}
VIEW = {"window": 40, "warmup_s": 4}
PERS = {
    "preset": "pers",
    "coarse": {"smoothing": [3, 7], "window": [15, 25], "delay": [-2, 0]},
    "fine": {"crop": 60, "size": 6, "length": 3, "delay": [-1, 0]},
}
EVERY = {"threshold": 0}

SPOTTED = {
    "signal_gaussian": [("signal", {}), ("uneven_signal", {}), ("signal", {"max_delay": 0.2})],
    "signal_neural": [("signal", {}), ("uneven_signal", EVERY), ("signal", {"max_delay": 0.5})],
    "signal_semicontinuous": [("tensor", {})],
    "identity": [("tensor", {})],
    "own_frontend": [("tensor", {})],
    "own_emissions": [("tensor", {})],
    "morguet_lang_n1": [("tensor", {}), ("tensor", {"threshold": 0.6})],
    "morguet_lang_n2": [("tensor", {})],
    "morguet_lang_background": [("hand", {}), ("hand", {"threshold": 0.5})],
    "pose_2d": [("pose_2d", {})],
    "pose_3d": [("pose_3d", {})],
    "hand": [("hand", {})],
    "hand_box": [("hand", {})],
    "motion": [("hand", {})],
    "mask": [("mask", {})],
    "mask_hu": [("mask", {})],
    "hits_tracks": [("tracks", {}), ("tracks", {"threshold": 0.02})],
    "hits_video": [("match", EVERY), ("match_with_pixels", EVERY)],
    "pers_tracks": [("tracks", {})],
    "pers_video": [("match", {}), ("match_with_pixels", {})],
    "pers_video_metres": [("match_with_metres", {})],
    "demo_gestures": [("hand", {})],
    "webcam_gestures": [("slow_near_hand", EVERY)],
    "squash_hits": [("tracks", {"threshold": 0.05})],
}
"""The recordings that each model spots in, and the limits."""


def signal(labels, seed):
    rng, parts, events = np.random.default_rng(seed), [np.zeros((30, 3))], []
    for label in labels:
        done = np.linspace(0, 1, rng.integers(18, 25))
        shape = np.stack([1 + 2 * done, 2 * np.cos(6 * done), 0 * done], 1) * rng.uniform(0.6, 1.2)
        start = sum(map(len, parts))
        events.append(Event(label, start, start + len(done) - 1))
        parts += [shape if label == "push" else -np.roll(shape, 1, 1), np.zeros((30, 3))]
    values = np.concatenate(parts)
    return (values + rng.normal(0, 0.2, values.shape)).round(2).astype(np.float32), events


def poses(labels, seed, axes):
    """Two actors who take turns to move one of five points, and lose another now and then."""
    moves, events = signal(labels, seed)
    rng, body = np.random.default_rng(seed), 5 * np.random.default_rng(0).normal(size=(5, axes))
    points = body + rng.normal(0, 0.03, (len(moves), 2, 5, axes))
    points[:, 1] = 1.5 * points[:, 1] + 20
    events = [replace(event, actor=str(n % 2)) for n, event in enumerate(events)]
    for event in events:
        span = slice(event.start_frame, event.end_frame + 1)
        points[span, int(event.actor), 0] += moves[span, :axes]
    points[::23, :, 3] = np.nan
    return points.round(2).astype(np.float32), events


def hand_video(repeats, seed):
    """Return a rendered hand at half the size and rate, in few colours and with no noise."""
    performer = hands._Performer(np.random.default_rng(seed))
    performer.idle()
    for label in HAND_GESTURES * repeats:
        performer.gesture(label, frames=round(70 * performer.rng.uniform(0.8, 1.2)))
        performer.idle()
    video = hands.HandRecording(performer.poses(), performer.events, 0)
    video._noise_level, video._light = 0, np.ones_like(video._light)
    frames = [cv2.resize(frame, (96, 72)) for frame in video.frames()[::2].numpy()]
    events = [Event(e.label, e.start_frame // 2, e.end_frame // 2) for e in video.events]
    return np.stack(frames) // 16 * 16, events


def match(frames, seed, filmed):
    """Return the first frames of a rendered match at half size, its tracks and its hits."""
    game = squash_match(frames, seed)
    game._noise[:] = 0
    points = game.tracks.frames.numpy() / np.float32([1, 1, 2, 2])
    return game.frames(0, filmed)[:, ::2, ::2].numpy().copy(), points.round(2), game.events


def pack(path, data):
    path.parent.mkdir(exist_ok=True)
    path.with_name(f"{path.name}.xz").write_bytes(lzma.compress(data))


def make_inputs():
    labels = ["push", "pull", "pull", "push", "push"]
    video, points, _ = match(600, 2, MATCH_FRAMES)
    points[400:406, 0] = points[500:540, 1] = np.nan
    inputs = {
        "signal": signal(labels, 1)[0],
        "pose_2d": poses(labels, 1, 2)[0],
        "pose_3d": poses(labels, 1, 3)[0],
        "hand": hand_video(1, 1)[0],
        "match": video,
        "tracks": points,
    }
    for name, values in inputs.items():
        np.save(data := io.BytesIO(), values)
        pack(HERE / "inputs" / f"{name}.npy", data.getvalue())


def trainings():
    """Yield each model's name, the model before training, its recording and its labels."""
    labels = ["push", "pull", "pull"] * 4 + ["push"] * 4
    values, events = signal(labels, 0)
    named = ArrayRecording(values, fps=25, channels=["ax", "ay", "az"])
    yield "signal_gaussian", GestureSpotter(**QUICK), named, events
    neural = GestureSpotter(emissions="neural", folds=2, training_steps=80)
    yield "signal_neural", neural, named, events
    pooled = {"emissions": "semicontinuous", "prototypes": 16, "stride": 3, "differences": False}
    module = stored.own_modules("own_emissions")["emissions"]
    for name, settings in {
        "signal_semicontinuous": QUICK | pooled,
        "identity": {"bank": HMMBank(["push", "pull"], 5, 3), "folds": 2},
        "own_frontend": QUICK | stored.own_modules("own_frontend"),
        "own_emissions": {"bank": HMMBank(["pull", "push"], 6, 3, module), "training_steps": 200},
        "morguet_lang_n1": PAPER | {"paper": RULES | {"normalisation": "N1"}},
        "morguet_lang_n2": PAPER | {"paper": RULES},
    }.items():
        yield name, GestureSpotter(25, **settings), values, events
    for axes in (2, 3):
        spotter = GestureSpotter(25, features="pose", **QUICK)
        yield f"pose_{axes}d", spotter, *poses(labels, 0, axes)

    frames, events = hand_video(4, 0)
    video, masks = stored.filmed(frames), frames[..., 0] > 128
    box = cv2.boundingRect(masks[0].astype(np.uint8))
    background = {"paper": RULES | {"background": 8}, "hand_side": 96}
    for name, settings, recording in (
        ("hand", QUICK | {"features": "hand"}, video),
        ("hand_box", QUICK | {"features": "hand", "hand_box": box}, video),
        ("motion", QUICK | {"features": "motion", "states": 6}, video),
        ("mask", QUICK | {"features": "mask"}, masks),
        ("mask_hu", QUICK | {"features": "mask", "hu_order": 3}, masks),
        ("morguet_lang_background", PAPER | background | {"features": "hand"}, video),
    ):
        yield name, GestureSpotter(25, **settings), recording, events

    frames, points, hits = match(10_000, 1, 3000)
    tracks = stored.match_tracks(points)
    yield "hits_tracks", HitDetector(training_steps=200), tracks, hits
    yield "pers_tracks", HitDetector(**PERS), tracks, hits
    video = ArrayRecording(stored.filmed(frames), fps=25)
    hits = [hit for hit in hits if hit.start_frame < len(frames)]
    yield "hits_video", HitDetector(training_steps=200, **VIEW), video, hits
    video, hits = ArrayRecording(video.frames[:900], fps=25), [h for h in hits if h.end_frame < 900]
    yield "pers_video", HitDetector(**PERS, **VIEW), video, hits
    footage = Footage(video, stored.match_tracks(points[:900]))
    yield "pers_video_metres", HitDetector(**PERS, **VIEW), footage, hits


def coarsen(model):
    """Round large tensors to few values, so that a network's file compresses to a tenth."""
    for tensor in model.state_dict().values():
        if torch.is_tensor(tensor) and tensor.is_floating_point() and tensor.numel() > 4000:
            step = 2 ** (tensor.std() / 2).log2().round()
            tensor.copy_((tensor / step).round() * step + 0.0)


def make_models(scratch):
    for name, model, recording, labels in trainings():
        print(name, flush=True)
        model.fit([recording], [labels])
        if name in ("signal_neural", "hits_tracks", "hits_video"):
            coarsen(model)
        torchspot.save(model, scratch / "model")
        pack(HERE / "models" / f"{name}.safetensors", (scratch / "model").read_bytes())
        if name == "signal_gaussian":
            torch.save(model.state_dict(), data := io.BytesIO())
            pack(HERE / "models" / "signal_gaussian.pt", data.getvalue())


def expect(name, value):
    (HERE / "expected").mkdir(exist_ok=True)
    text = json.dumps(value, indent=1)
    # A line for each event keeps the file readable.
    text = re.sub(r"\[[^\[\]{}]*\]", lambda row: json.dumps(json.loads(row[0])), text)
    (HERE / "expected" / f"{name}.json").write_text(text + "\n", "utf-8")


def make_events(scratch):
    found = {}
    for name, runs in SPOTTED.items():
        model = stored.load(name, scratch)
        found[name] = {"facts": stored.facts(model), "runs": []}
        for recording, limits in runs:
            events = model.spot(stored.RECORDINGS[recording](), **limits)
            assert events, (name, recording, limits)
            run = {"recording": recording, "limits": limits, "events": stored.rows(events)}
            found[name]["runs"].append(run)
    expect("events", found)


def command(*arguments, **more):
    arguments = sys.executable, "-m", "torchspot", *map(str, arguments)
    return subprocess.run(arguments, cwd=stored.TABLES, check=True, **more)


def make_tables(scratch):
    from torchspot.io.h264 import write_video

    folder = stored.TABLES
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    models = {name: stored.unpack(f"{name}.safetensors", scratch) for name in list(SPOTTED)[:-3]}

    write_video(scratch / "camera.mp4", [stored.array("hand")[:250]], 25)
    for subject in ("=Zoë", "bo"):
        options = "--repeats", 2, "--seconds", 1, "--countdown", 0.5, "--seed", len(subject)
        camera = "--camera", scratch / "camera.mp4"
        command("record", "wave", "+1, 手", "--out", ".", "--subject", subject, *camera, *options)

    values = stored.array("signal")
    timed = np.column_stack([np.arange(len(values)) / 25, values])
    np.savetxt(folder / "imu.csv", timed, "%.2f", ",", header="time_s,ax,ay,az", comments="")
    np.savetxt(folder / "untimed.csv", values[:150], "%.2f", ",", header="ax,ay,az", comments="")
    np.savetxt(folder / "rest.csv", timed[:25], "%.2f", ",", header="time_s,ax,ay,az", comments="")
    model = models["signal_gaussian"]
    command("spot", model, "imu.csv", "rest.csv", "--out", "events.csv")
    command("spot", model, "untimed.csv", "--out", "events_at_assumed_rate.csv")
    with (folder / "imu.csv").open() as rows, (folder / "events.jsonl").open("w") as lines:
        command("spot", model, "-", stdin=rows, stdout=lines)
    for name in ("imu.tsv", "imu.eaf", "imu.txt", "imu.e2e.json"):
        command("spot", model, "imu.csv", "--out", name)
    command("convert", "labels.csv", "label_studio.json")

    video, game = stored.array("match")[:110], squash_match(1)
    write_video(folder / "match.mp4", [video], 25)
    marks = [f"{name},{x / 2:.1f},{y / 2:.1f}\n" for name, (x, y) in game.marks.items()]
    (scratch / "marks.csv").write_text("mark,x,y\n" + "".join(marks))
    court = "--court", "squash", "--marks", scratch / "marks.csv"
    command("track", "match.mp4", "--out", "pixels.csv")
    command("track", "match.mp4", "--out", "metres.csv", "--players", 2, *court)
    (folder / "metres.court.png").unlink()
    tracks = "--tracks", "metres.csv", "--threshold", 0
    command("spot", models["pers_video_metres"], "match.mp4", *tracks, "--out", "hits.csv")

    names = "labels.csv events.csv events_at_assumed_rate.csv hits.csv label_studio.json"
    names += " imu.tsv imu.eaf imu.txt imu.e2e.json"
    expect("labels", {name: stored.meaning_of_labels(name) for name in names.split()})
    tracks = {name: stored.meaning_of_tracks(name) for name in ("pixels.csv", "metres.csv")}
    (HERE / "expected/tracks.json").write_text(json.dumps(tracks) + "\n")


def make_manual():
    block = re.compile(r"^(<!-- not run -->\s*)?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
    (HERE / "manual").mkdir(exist_ok=True)
    for page in [RELEASE / "README.md", *RELEASE.glob("docs/*.md")]:
        blocks = [found[2] for found in block.finditer(page.read_text("utf-8")) if not found[1]]
        if blocks:
            (HERE / "manual" / f"{page.stem}.txt").write_text("\n".join(blocks), "utf-8")


if __name__ == "__main__":
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=RELEASE, text=True)
    assert head.startswith("de64343"), __doc__
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        make_inputs()
        make_models(Path(scratch))
        make_events(Path(scratch))
        make_tables(Path(scratch))
        make_manual()
