"""Every feature as a command, and within a running program on a small input and on ten times that.

A command's time includes starting Python. Networks train for 100 steps at both sizes.
"""

import compileall
import json
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import torchspot
from benchmarks import process
from benchmarks.inputs import write_inputs
from benchmarks.measuring import Row, best_time, python
from benchmarks.video import decode
from torchspot import load, open_recording

SETTINGS = {
    "neural": 'emissions = "neural"\ntraining_steps = 100',
    "gaussian": 'emissions = "gaussian"',
    "paper": 'preset = "morguet-lang"',
    "hits": "training_steps = 100",
    "pers": 'preset = "pers"',
    "grid": 'emissions = "gaussian"\nentry_weight = [0, -3, -8]\nbonus = [0, 1, 2, 3]\n'
    "threshold = { from = 0.1, to = 0.9, step = 0.01 }",
}

TRAIN = "train {in}/%s.labels.csv --out {in}/%s.model --config {top}/%s.toml --fps %d {device}"
SPOT = "spot {top}/1/%s.model {in}/%s --out {in}/%s.events.csv --fps %d {device}"
SIGNAL = "{in}/signal.labels.csv --fps 50"

FEATURES = {
    "Train, signal": TRAIN % ("signal", "signal", "neural", 50),
    "Train, signal, Gaussian": TRAIN % ("signal", "gaussian", "gaussian", 50),
    "Train, signal, morguet-lang": TRAIN % ("signal", "paper", "paper", 50),
    "Train, pose": TRAIN % ("pose", "pose", "neural", 50),
    "Train, path": TRAIN % ("path", "path", "neural", 50) + " --features path",
    "Train, instants": TRAIN % ("taps", "taps", "hits", 50),
    "Train --from": TRAIN % ("signal", "later", "hits", 50) + " --from {top}/1/signal.model",
    "Train, hand": TRAIN % ("hand", "hand", "neural", 50) + " --features hand",
    "Train, motion": TRAIN % ("hand", "motion", "neural", 50) + " --features motion",
    "Train, subject": TRAIN % ("hand", "subject", "neural", 50) + " --features subject",
    "Train, mask": TRAIN % ("mask", "mask", "neural", 50),
    "Train, hits in tracks": TRAIN % ("tracks", "hits", "hits", 25),
    "Train, hits in tracks, pers": TRAIN % ("tracks", "pers", "pers", 25),
    "Train, hits in video": TRAIN % ("match", "match", "hits", 25),
    "Spot, signal": SPOT % ("signal", "signal.csv", "signal", 50),
    "Spot, pose": SPOT % ("pose", "pose.npy", "pose", 50),
    "Spot, path": SPOT % ("path", "path.npy", "path", 50),
    "Spot, instants": SPOT % ("taps", "taps.npy", "taps", 50),
    "Spot, hand": SPOT % ("hand", "hand.mp4", "hand", 50),
    "Spot, motion": SPOT % ("motion", "hand.mp4", "motion", 50),
    "Spot, subject": SPOT % ("subject", "hand.mp4", "subject", 50),
    "Spot, mask": SPOT % ("mask", "mask.npy", "mask", 50),
    "Spot, hits in tracks": SPOT % ("hits", "tracks.csv", "hits", 25),
    "Spot, hits in video": SPOT % ("match", "match.mp4", "match", 25),
    "Ongoing": SPOT % ("signal", "signal.csv", "signal", 50) + " --ongoing",
    "Info": "info {in}/signal.csv",
    "Track": "track {in}/match.mp4 --out {in}/found.csv --players 2 {device}",
    "Evaluate": "evaluate " + SIGNAL + " --config {top}/gaussian.toml {device}",
    "Sweep": "sweep " + SIGNAL + " --grid {top}/grid.toml --out {in}/sweep {device}",
    "Score": "score {in}/signal.labels.csv {in}/signal.events.csv --fps 50",
    "Summary": "summary {in}/signal.events.csv --out {in}/summary.csv --fps 50",
    "Convert to ELAN": "convert {in}/signal.labels.csv {in}/labels.eaf --fps 50",
    "Convert from ELAN": "convert {in}/labels.eaf {in}/labels.csv --fps 50",
    "Report": "report {top}/1/hand.model {in}/hand.labels.csv --out {in}/report.html {device}",
    "Overlay": SPOT % ("hand", "hand.mp4", "hand", 50) + " --overlay {in}/overlay.mp4",
    "Highlights": "highlights {in}/match.mp4 {in}/match.labels.csv --out {in}/best.mp4",
}

SCALES = 1, 10
LIVE_FRAMES = 200


def live(feature: str, model: str, path: str, device: torch.device) -> Row:
    """Push frames one at a time, after enough in one chunk to end any warm-up."""
    detector, recording = load(model, device), open_recording(path)
    source = detector.streams(1).reader.open(recording)
    stream = detector.stream(actors=source.actors)
    frames = torch.cat([chunk.frames for chunk in source.chunks(detector.frontend.max_side)])
    stream.push(frames[:-LIVE_FRAMES])
    singles = frames[-LIVE_FRAMES:].split(1)
    seconds = best_time(lambda: [stream.push(frame) for frame in singles], 3)
    work = f"{feature}, {LIVE_FRAMES} frames one at a time"
    return Row(work, seconds, "their source", LIVE_FRAMES / detector.rate)


def rows(device: torch.device) -> Iterator[Row]:
    compileall.compile_dir(Path(torchspot.__file__).parent, quiet=1)  # As installing it does.
    with TemporaryDirectory() as name:
        top = Path(name)
        for kind, text in SETTINGS.items():
            (top / f"{kind}.toml").write_text(text)
        for scale in SCALES:
            write_inputs(top / str(scale), scale)
        for feature, template in FEATURES.items():
            fixed = {"top": shlex.quote(name), "device": f"--device {device}"}
            folders = ({"in": shlex.quote(str(top / str(scale)))} for scale in SCALES)
            commands = [shlex.split(template.format(**fixed, **folder)) for folder in folders]
            small, *others = _timed(feature, commands, top / "results.json")
            yield from (small, *others)
            if feature.startswith("Spot"):
                yield live(feature, *commands[0][1:3], device)
            if feature == "Spot, pose":
                total = min(python("-m", "torchspot", *commands[0]) for _ in range(3))
                floor = min(python("-c", "import torch") for _ in range(3))
                yield Row("Starting `spot`", total - small.seconds, "`import torch`", floor)


def _timed(feature: str, commands: list[list[str]], results: Path) -> Iterator[Row]:
    """One process gives all three rows, so the large input is worked through only once."""
    total = python("-P", process.__file__, results, json.dumps(commands))
    later, seconds, peaks = json.loads(results.read_text())
    for scale, arguments, own, peak in zip(SCALES, commands, seconds, peaks, strict=True):
        videos = [word for word in arguments[1:3] if word.endswith(".mp4")]
        limit = ("decoding alone", _decoding(videos[0])) if videos else ("", None)
        yield Row(f"{feature}, x{scale}, in Python", own, *limit, peak)
    yield Row(f"{feature}, x1, command", total - later)


@cache
def _decoding(video: str) -> float:
    return best_time(lambda: decode(Path(video)), 1)
