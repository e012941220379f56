"""Every feature as a command and within a running program, on a small input and on ten times that.

A command's time includes starting Python and torch. Networks train for 100 steps at both sizes.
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
from torchspot.cli import main

TRAIN = "train {in}/%s.labels.csv --out {out}/%s.model --config {top}/short.toml --fps %d {device}"
SPOT = "spot {top}/1/%s.model {in}/%s --out {out}/%s.events.csv {device}"

FEATURES = {
    "Train, signal": TRAIN % ("signal", "signal", 50),
    "Train, pose": TRAIN % ("pose", "pose", 50),
    "Train, hand": TRAIN % ("hand", "hand", 50) + " --features hand",
    "Train, motion": TRAIN % ("hand", "motion", 50) + " --features motion",
    "Train, mask": TRAIN % ("mask", "mask", 50),
    "Train, morguet-lang": TRAIN % ("signal", "paper", 50) + " --preset morguet-lang",
    "Train, hits": TRAIN % ("tracks", "hits", 25),
    "Train, pers": TRAIN % ("tracks", "pers", 25) + " --preset pers",
    "Spot, signal": SPOT % ("signal", "signal.csv", "signal"),
    "Spot, pose": SPOT % ("pose", "pose.npy", "pose"),
    "Spot, hand": SPOT % ("hand", "hand.mp4", "hand"),
    "Spot, motion": SPOT % ("motion", "hand.mp4", "motion"),
    "Spot, mask": SPOT % ("mask", "mask.npy", "mask"),
    "Spot, hits": SPOT % ("hits", "tracks.csv", "hits"),
    "Track": "track {in}/match.mp4 --out {out}/found.csv --players 2 {device}",
    "Score": "score {in}/signal.labels.csv {out}/signal.events.csv --fps 50",
    "Convert": "convert {in}/signal.labels.csv {out}/labels.eaf --fps 50",
    "Report": "report {top}/1/hand.model {in}/hand.labels.csv --out {out}/report.html {device}",
    "Overlay": SPOT % ("hand", "hand.mp4", "hand") + " --overlay {out}/overlay.mp4",
    "Highlights": "highlights {in}/match.mp4 {in}/match.labels.csv --out {out}/best.mp4",
}


def in_process(arguments: list[str]) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        try:
            main(arguments)
        except SystemExit as ending:
            if ending.code:
                raise RuntimeError(errors.getvalue()) from None


def rows(device: torch.device) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        top = Path(name)
        (top / "short.toml").write_text("training_steps = 100\n")
        for scale in (1, 10):
            write_inputs(top / str(scale), scale)
        for feature, template in FEATURES.items():
            for scale in (1, 10):
                folder = shlex.quote(str(top / str(scale)))
                places = {"in": folder, "out": folder, "top": shlex.quote(name)}
                arguments = shlex.split(template.format(**places, device=f"--device {device}"))
                seconds = best_time(lambda a=arguments: in_process(a), 2 if scale == 1 else 1)
                limit: tuple = ()
                if videos := [word for word in arguments[1:3] if word.endswith(".mp4")]:
                    limit = "decoding alone", best_time(lambda v=videos: decode(Path(v[0])), 1)
                yield Row(f"{feature}, x{scale}, in Python", seconds, *limit)
                total, peak = python("-m", "torchspot", *arguments)
                yield Row(f"{feature}, x{scale}, command", total, peak_mb=peak)
                if (feature, scale) == ("Spot, pose", 1):
                    total = min(python("-m", "torchspot", *arguments)[0] for _ in range(4))
                    floor = min(python("-c", "import torch")[0] for _ in range(4))
                    yield Row("Starting `spot`", total - seconds, "`import torch`", floor)
