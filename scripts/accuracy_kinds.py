"""Instants, layers and what is under way, with the defaults on public data.

TORCHSPOT_DATA=path/to/data python scripts/accuracy_kinds.py [CHECK ...] [--seeds 0 1 2]
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import torchspot
from accuracy_gestures import RUNS, Examples, read, splits
from torchspot import Comparison, Event, GestureSpotter, score
from torchspot.pipeline.phases import phases

BEAT_TOLERANCE_S = 0.15


def fitted(examples: Examples, fps: float | None, seed: int, **settings) -> GestureSpotter:
    return GestureSpotter(fps, seed=seed, **settings).fit(*zip(*examples, strict=True))


def heartbeats(data: Path, seed: int) -> dict[str, float]:
    """Find each beat of other patients' electrocardiograms, and its class."""
    train, test = (read(data / "mitbih_beats" / f"{split}.csv") for split in ("train", "test"))
    model = fitted(train, None, seed)
    parts = [Comparison(truth, model.spot(one), fps=model.fps) for one, truth in test]

    def as_one(events: list[Event]) -> list[Event]:
        return [event if event.is_marker else replace(event, label="beat") for event in events]

    merged = [replace(part, truth=as_one(part.truth), found=as_one(part.found)) for part in parts]
    classes = score(parts, tolerance_s=BEAT_TOLERANCE_S).classes
    figures = {"all as one": score(merged, tolerance_s=BEAT_TOLERANCE_S).total.f1}
    return figures | {label: counts.f1 for label, counts in classes.items()}


def announcements(name: str, data: Path, seed: int) -> dict[str, float]:
    """Return how far the median gesture has got when it is announced, and the cancels a gesture."""
    run, shares, cancels = RUNS[name], [], 0
    ((train, test),) = splits(run, data)
    model = fitted(train, run.fps, seed, features=run.features)
    for recording, truth in test:
        told, begun, found, announced = _Watched(recording), {}, [], []
        for phase, one in phases(model, told):
            if phase == "begin":
                begun.setdefault(one.label, []).append(told.frame)
            elif phase == "end":
                found.append(one)
                announced.append(begun[one.label].pop(0))
            else:
                begun[one.label].pop(0)
                cancels += 1
        frames = dict(zip(Comparison(truth, found).match(iou=0.25), announced, strict=True))
        shares += [(frames.get(n, np.inf) - e.start_frame) / e.length for n, e in enumerate(truth)]
    return {"share done": float(np.median(shares)), "cancels a gesture": cancels / len(shares)}


class _Watched(torchspot.ArrayRecording):
    """Gives two frames at a time, and knows how far it has been read."""

    def __init__(self, recording: torchspot.ArrayRecording) -> None:
        super().__init__(recording.frames)
        self.frame = 0

    def chunks(self, max_side=None):
        for chunk in super().chunks(max_side):
            for start in range(0, len(chunk.frames), 2):
                frames, first = chunk.frames[start : start + 2], chunk.first_frame + start
                self.frame = first + len(frames) - 1
                yield chunk._replace(frames=frames, first_frame=first)


def layers(data: Path, seed: int) -> dict[str, float]:
    """Put two people's sensors side by side, so that the gestures of one overlap the other's."""

    def side_by_side(split: str) -> Examples:
        people = read(data / "bulling_imu" / f"{split}.csv")
        length = min(len(recording.frames) for recording, _ in people)
        events = [
            replace(event, label=f"{number} {event.label}")
            for number, (_, own) in enumerate(people)
            for event in own
            if event.end_frame < length
        ]
        frames = np.hstack([recording.frames[:length] for recording, _ in people])
        return [(torchspot.ArrayRecording(frames), events)]

    ((signal, labels),), ((unseen, truth),) = side_by_side("train"), side_by_side("test")
    groups = [[event for event in labels if event.label[0] == person] for person in "01"]
    apart = [e for own in groups for e in fitted([(signal, own)], 32, seed).spot(unseen)]
    model = fitted([(signal, labels)], 32, seed)
    return {
        "layers": len(model.layers),
        "one model": score([Comparison(truth, model.spot(unseen))]).total.f1,
        "two models": score([Comparison(truth, apart)]).total.f1,
    }


CHECKS = {
    "heartbeats": heartbeats,
    "bulling-live": lambda data, seed: announcements("bulling", data, seed),
    "shrec-live": lambda data, seed: announcements("shrec", data, seed),
    "layers": layers,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=[*CHECKS])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    data, seeds = Path(os.environ["TORCHSPOT_DATA"]), arguments.seeds
    for name in arguments.checks:
        table = pd.DataFrame([CHECKS[name](data, seed) for seed in seeds], index=seeds)
        table.loc["mean"] = table.mean()
        print(f"{name}\n{table.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
