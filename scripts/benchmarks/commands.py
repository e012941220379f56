"""Every feature as a command and within a running program, on a small input and on ten times that.

A command's time includes starting Python. Networks train for 100 steps at both sizes.
"""

import io
import shlex
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.inputs import write_inputs
from benchmarks.measuring import Row, best_time, python
from benchmarks.video import decode
from torchspot import load, open_recording
from torchspot.cli import main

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

LIVE_FRAMES = 200


def in_process(arguments: list[str]) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        try:
            main(arguments)
        except SystemExit as ending:
            if ending.code:
                raise RuntimeError(errors.getvalue()) from None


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
    with TemporaryDirectory() as name:
        top = Path(name)
        for kind, text in SETTINGS.items():
            (top / f"{kind}.toml").write_text(text)
        for scale in (1, 10):
            write_inputs(top / str(scale), scale)
        for feature, template in FEATURES.items():
            for scale in (1, 10):
                places = {"in": shlex.quote(str(top / str(scale))), "top": shlex.quote(name)}
                arguments = shlex.split(template.format(**places, device=f"--device {device}"))
                yield from _timed(f"{feature}, x{scale}", arguments, 2 if scale == 1 else 1)
                if feature.startswith("Spot") and scale == 1:
                    yield live(feature, *arguments[1:3], device)
                if (feature, scale) == ("Spot, pose", 1):
                    yield _start_up(arguments)


def _timed(work: str, arguments: list[str], repeats: int) -> Iterator[Row]:
    seconds, limit = best_time(lambda: in_process(arguments), repeats), ()
    if videos := [word for word in arguments[1:3] if word.endswith(".mp4")]:
        limit = "decoding alone", best_time(lambda: decode(Path(videos[0])), 1)
    yield Row(f"{work}, in Python", seconds, *limit)
    total, peak = python("-m", "torchspot", *arguments)
    yield Row(f"{work}, command", total, peak_mb=peak)


def _start_up(arguments: list[str]) -> Row:
    computing = best_time(lambda: in_process(arguments), 2)
    total = min(python("-m", "torchspot", *arguments)[0] for _ in range(4))
    floor = min(python("-c", "import torch")[0] for _ in range(4))
    return Row("Starting `spot`", total - computing, "`import torch`", floor)
