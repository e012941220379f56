"""Train with the defaults on public video, and score its test set as filmed and as moved.

TORCHSPOT_DATA=path/to/data python scripts/accuracy_video.py [RUN ...] [--seeds 0 1 2]

The pictures are moved by OpenCV at their full size, and so by nothing that training uses.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import torch

import torchspot
from torchspot.recording import Chunk, Recording, RecordingView


class Move(NamedTuple):
    """Shares of the picture's sides, a factor and degrees. A shake is drawn anew for each frame."""

    right: float = 0
    down: float = 0
    scale: float = 1
    turn: float = 0
    shake: float = 0


def either(size: float, random: np.random.Generator) -> float:
    return size * random.choice([-1, 1])


MOVES: dict[str, Callable[[np.random.Generator], Move]] = {
    "as filmed": lambda r: Move(),
    "aside": lambda r: Move(right=either(0.15, r)),
    "up or down": lambda r: Move(down=either(0.15, r)),
    "scaled": lambda r: Move(scale=r.uniform(0.7, 1.3), turn=either(5, r)),
    "by 0.7": lambda r: Move(scale=0.7, turn=either(5, r)),
    "by 1.3": lambda r: Move(scale=1.3, turn=either(5, r)),
    "shaken": lambda r: Move(shake=0.02),
}


class Run(NamedTuple):
    folder: str
    iou: float
    tables: str = ""
    is_moved: bool = False


RUNS = {
    "cgd-colour": Run("cgd2011_devel01", 0.5, is_moved=True),
    "cgd-depth": Run("cgd2011_devel01", 0.5, "_depth", is_moved=True),
    "zdanski": Run("zdanski_hand", 0.25),
    "hupba": Run("hupba_actions", 0.25),
    "ceiling": Run("ceiling_actions", 0.25),
}


class Moved(RecordingView):
    """A video whose pictures are moved, with their edges drawn out to fill the frame."""

    def __init__(self, recording: Recording, name: str, seed: int) -> None:
        super().__init__(recording)
        self.random = np.random.default_rng(seed)
        self.move = MOVES[name](self.random)

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        if self.move == Move():
            yield from self.recording.chunks(max_side)
            return
        for chunk in self.recording.chunks():
            images = np.stack([self.moved(image) for image in chunk.frames.numpy()])
            yield chunk._replace(frames=torch.from_numpy(images))

    def moved(self, image: np.ndarray) -> np.ndarray:
        size, (right, down, scale, turn, shake) = image.shape[1::-1], self.move
        x, y, roll = self.random.uniform(-shake, shake, 3)
        matrix = cv2.getRotationMatrix2D(np.divide(size, 2), turn + np.degrees(roll) / 2, scale)
        matrix[:, 2] += np.multiply(size, (right + x, down + y))
        return cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)


def measure(run: Run, data: Path, seed: int, features: str | None, moves: list[str]) -> dict:
    train, test = (
        torchspot.read_labels(data / run.folder / f"{name}{run.tables}.csv")
        for name in ("train", "test")
    )
    start = time.process_time()
    model = torchspot.GestureSpotter(features=features, seed=seed).fit(
        [torchspot.open_recording(file.path) for file in train],
        [file.events for file in train],
        subjects=[file.subject for file in train],
    )
    figures = {"model": model.frontend.kind, "training_cpu_s": time.process_time() - start}
    print(*model.summary.sentences(), sep="\n", flush=True)
    for name in moves if run.is_moved else ["as filmed"]:
        videos = (Moved(torchspot.open_recording(f.path), name, n) for n, f in enumerate(test))
        with warnings.catch_warnings(action="ignore"):
            found = [model.spot(video) for video in videos]
        parts = [torchspot.Comparison(f.events, own) for f, own in zip(test, found, strict=True)]
        figures[name] = torchspot.score(parts, iou=run.iou).total.f1
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=[*RUNS])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--moves", nargs="+", choices=MOVES, default=[*MOVES])
    parser.add_argument("--features")
    arguments = parser.parse_args()
    how = Path(os.environ["TORCHSPOT_DATA"]), arguments.features, arguments.moves

    for name in arguments.runs:
        rows = [measure(RUNS[name], how[0], seed, *how[1:]) for seed in arguments.seeds]
        table = pd.DataFrame(rows, index=arguments.seeds)
        table.loc["mean"] = table.mean(numeric_only=True)
        print(f"{name}, F1 at IoU {RUNS[name].iou}\n{table.round(3).to_string(na_rep='')}\n")


if __name__ == "__main__":
    main()
