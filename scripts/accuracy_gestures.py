"""Train with the defaults on each public set's train.csv, and score its test.csv.

TORCHSPOT_DATA=path/to/data python scripts/accuracy_gestures.py [RUN ...] [--seeds 0 1 2]
"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

import torchspot
from torchspot import ArrayRecording, Event, Recording
from torchspot.evaluation.protocols import shrec21
from torchspot.frontends.mask import MaskFrontEnd
from torchspot.ops.ragged import pad_clips

Examples = list[tuple[Recording, list[Event]]]


def cut_out(examples: Examples) -> Examples:
    """Keep each gesture as a clip of its own, and no background."""
    return [
        (
            ArrayRecording(recording.frames[event.start_frame : event.end_frame + 1]),
            [Event(event.label, 0, event.length - 1)],
        )
        for recording, events in examples
        for event in events
    ]


def about_five(examples: Examples) -> Examples:
    """Keep whole recordings, in order, while they bring the classes nearer to five examples."""
    kept, counts = [], Counter()
    for recording, events in examples:
        if sum(1 if counts[event.label] < 5 else -1 for event in events) > 0:
            kept.append((recording, events))
            counts.update(event.label for event in events)
    return kept


class Run(NamedTuple):
    folder: str
    fps: float | None = None
    features: str | None = None
    tables: str = ""
    choose: Callable[[Examples], Examples] = list
    train: str = "train"
    personal: bool = False  # Whether each test person has a model of their own examples.


RUNS = {
    "bulling": Run("bulling_imu", 32),
    "cgd-colour": Run("cgd2011_devel01"),
    "cgd-depth": Run("cgd2011_devel01", tables="_depth"),
    "zdanski": Run("zdanski_hand"),
    "shrec": Run("shrec2021", 50, "pose"),
    "shrec-cut": Run("shrec2021", 50, "pose", choose=cut_out),
    "shrec-five": Run("shrec2021", 50, "pose", choose=about_five),
    "machete": Run("machete_mouse"),
    "machete-own": Run("machete_mouse", train="examples", personal=True),
}


def read(table: Path, subject: str | None = None) -> Examples:
    files = (file for file in torchspot.read_labels(table) if subject in (None, file.subject))
    return [(torchspot.open_recording(file.path), file.events) for file in files]


def splits(run: Run, data: Path) -> list[tuple[Examples, Examples]]:
    """Return what each of a run's models learns from, and what it is tested on."""
    train, test = (data / run.folder / f"{name}{run.tables}.csv" for name in (run.train, "test"))
    people = {file.subject for file in torchspot.read_labels(test)} if run.personal else {None}
    return [(run.choose(read(train, person)), read(test, person)) for person in sorted(people)]


def measure(run: Run, data: Path, seed: int, preset: str | None) -> tuple[dict, np.ndarray]:
    """Return a run's figures, and each event's confidence beside whether it is right."""
    models, seconds, parts = [], [], []
    for train, test in splits(run, data):
        start = time.perf_counter()
        model = torchspot.GestureSpotter(run.fps, features=run.features, seed=seed, preset=preset)
        models.append(model.fit(*zip(*train, strict=True)))
        seconds.append(time.perf_counter() - start)
        parts += [torchspot.Comparison(truth, model.spot(r), fps=model.fps) for r, truth in test]

    close, loose, contest = torchspot.score(parts), torchspot.score(parts, iou=0.25), shrec21(parts)
    outcomes = [
        (event.confidence, partner is not None)
        for part in map(torchspot.Comparison.counted, parts)
        for event, partner in zip(part.found, part.match(), strict=True)
    ]
    chosen = {"{features} {emissions}".format_map(model.describe()) for model in models}
    figures = {
        "model": ", ".join(sorted(chosen)),
        "F1@0.5": close.total.f1,
        "F1@0.25": loose.total.f1,
        "expected@0.5": np.array([model.summary.expected_f1 for model in models], float).mean(),
        "detection": contest.detection_rate,
        "false": contest.false_positive_score,
        "delay_s": close.emission_delay and close.emission_delay.mean_s,
        "training_s": np.mean(seconds),
    }
    return figures, np.array(outcomes).reshape(-1, 2)


def weizmann_accuracy(data: Path, mirrored: bool) -> float:
    """Classify cut clips of silhouettes through a bank alone.

    The actions may face either way, so with `mirrored` each training clip is also used mirrored.
    """
    frontend = MaskFrontEnd()

    def clips(split: str, mirrored: bool = False) -> tuple[list, list[str]]:
        features, labels = [], []
        for recording, (event,) in read(data / "weizmann_masks" / f"{split}.csv"):
            masks = torch.tensor(recording.frames)
            for view in (masks, masks.flip(-1))[: 1 + mirrored]:
                features.append(frontend.extract(view, fps=25))
                labels.append(event.label)
        return features, labels

    bank = torchspot.fit_bank(*clips("train", mirrored))
    features, labels = clips("test")
    found = bank.classify(*pad_clips(features)).tolist()
    return float(np.mean([bank.labels[n] == label for n, label in zip(found, labels, strict=True)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=[*RUNS, "weizmann"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--preset")
    arguments = parser.parse_args()
    data = Path(os.environ["TORCHSPOT_DATA"])

    for name in arguments.runs:
        if name == "weizmann":
            plain, mirrored = (weizmann_accuracy(data, mirrored) for mirrored in (False, True))
            print(f"weizmann: accuracy {mirrored:.3f}, and {plain:.3f} without mirrored clips\n")
            continue
        results = [measure(RUNS[name], data, seed, arguments.preset) for seed in arguments.seeds]
        table = pd.DataFrame([figures for figures, _ in results], index=arguments.seeds)
        table.loc["mean"] = table.mean(numeric_only=True)
        print(f"{name}\n{table.round(3).to_string(na_rep='')}")
        confidence, right = np.concatenate([outcomes for _, outcomes in results]).T
        for low, high in ((0, 0.7), (0.7, 0.85), (0.85, 0.95), (0.95, 1.01)):
            if (near := (low <= confidence) & (confidence < high)).any():
                share = f"{right[near].mean():.3f} of {near.sum()} are right"
                print(f"  at a mean confidence of {confidence[near].mean():.3f}, {share}")
        print(flush=True)


if __name__ == "__main__":
    main()
