"""Measure the peak memory of `train` and `spot` on one rendered video of each length.

python scripts/memory_video.py [MINUTES ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from torchspot.io.video.h264 import write_video

FPS, WIDTH, HEIGHT = 30, 128, 96
TAKE, GESTURE = 10 * FPS, 2 * FPS
"""The frames from one gesture to the next, and of a gesture."""

WAYS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


def takes(labels: list[str], random: np.random.Generator) -> Iterator[np.ndarray]:
    """A figure in a textured room steps out in each direction and back, and sways in between."""
    noise = cv2.GaussianBlur(random.normal(size=(HEIGHT, WIDTH, 3)), (0, 0), 3)
    room = (110 + 30 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    for label in labels:
        places = np.outer(3 * np.sin(np.linspace(0, 6 * np.pi, TAKE)), random.uniform(-1, 1, 2))
        reach = random.uniform(12, 20) * np.sin(np.linspace(0, np.pi, GESTURE))
        places[-GESTURE:] += np.outer(reach, WAYS[label])
        places += WIDTH / 2, HEIGHT / 2
        frames = np.repeat(room[None], TAKE, 0)
        for frame, (x, y) in zip(frames, places.astype(int), strict=True):
            frame[y - 14 : y + 14, x - 7 : x + 7] = 250
        yield frames


def peak_gb(*arguments: object) -> float:
    """Run a command, and return its largest resident memory."""
    command = [sys.executable, "-m", "torchspot", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def measure(minutes: int, folder: Path) -> dict[str, float]:
    video, table, model = (folder / f"{minutes}.{end}" for end in ("mp4", "csv", "safetensors"))
    random = np.random.default_rng(0)
    labels = random.permutation(np.resize([*WAYS], 60 * FPS * minutes // TAKE)).tolist()
    write_video(video, takes(labels, random), FPS)
    stops = TAKE * np.arange(1, len(labels) + 1)
    bounds = {"start_frame": stops - GESTURE, "end_frame": stops - 1}
    pd.DataFrame({"file": video.name, "label": labels, **bounds}).to_csv(table, index=False)
    commands = {"train": [table, "--out", model], "spot": [model, video]}
    return {name: peak_gb(name, *own) for name, own in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=int, nargs="*", default=[5, 60])
    with tempfile.TemporaryDirectory() as folder:
        peaks = {n: measure(n, Path(folder)) for n in parser.parse_args().minutes}
    print(f"Peak memory in GB, by minutes of video\n{pd.DataFrame(peaks).round(2)}")


if __name__ == "__main__":
    main()
