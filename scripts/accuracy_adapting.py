"""Add a person or a class to a default model with `adapt`, and score test.csv.

TORCHSPOT_DATA=path/to/data python scripts/accuracy_adapting.py [person] [bulling] [shrec]
"""

import argparse
import copy
import os
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

import torchspot
from accuracy_gestures import RUNS, Examples, read
from torchspot import ArrayRecording, Event, GestureSpotter, Recording

CLASSES, EXAMPLES = 4, 5

Trainer = Callable[[str, str, Examples], GestureSpotter]


def excerpt(recording: Recording, events: list[Event], start: int, stop: int) -> Examples:
    """Return some frames as a recording of their own, with the events that lie in them."""
    moved = [
        replace(e, start_frame=e.start_frame - start, end_frame=e.end_frame - start)
        for e in events
        if start <= e.start_frame and e.end_frame < stop
    ]
    return [(ArrayRecording(recording.frames[start:stop]), moved)]


def first_five(examples: Examples, label: str, seconds: float, fps: float) -> Examples:
    """Cut out a label's first examples, with so many seconds around each and no other labels."""
    kept, margin = [], round(seconds * fps)
    for recording, events in examples:
        own = [event for event in events if event.label == label]
        for event in own:
            start, stop = max(0, event.start_frame - margin), event.end_frame + 1 + margin
            kept += excerpt(recording, own, start, stop)
    return kept[:EXAMPLES]


def f1(
    model: GestureSpotter, test: Examples, *groups: Collection[str]
) -> Iterator[tuple[float, float]]:
    """Yield the F1 over each group of labels, at an IoU of 0.5 and of 0.25."""
    pairs = [(truth, model.spot(recording)) for recording, truth in test]
    for labels in groups:
        parts = [
            torchspot.Comparison(*([e for e in one if e.label in labels] for one in pair))
            for pair in pairs
        ]
        yield torchspot.score(parts).total.f1, torchspot.score(parts, iou=0.25).total.f1


def adapted(model: GestureSpotter, examples: Examples, seed: int) -> tuple[GestureSpotter, float]:
    """Return an adapted copy, and the seconds of CPU time that it took."""
    model, start = copy.deepcopy(model), time.process_time()
    return model.adapt(*zip(*examples, strict=True), seed=seed), time.process_time() - start


def new_person(data: Path, trained: Trainer, seeds: list[int]) -> Iterator[dict]:
    """Give person 1's model the first round of person 2, which has one example a class."""
    train, test = (
        read(data / RUNS["bulling"].folder / f"{name}.csv") for name in ("train", "test")
    )
    model, (recording, events) = trained("bulling", "person", train[:1]), train[1]
    last, following = events[len(model.labels) - 1 : len(model.labels) + 1]
    lesson = excerpt(recording, events, 0, (last.end_frame + following.start_frame) // 2 + 1)
    for seed in seeds:
        after, seconds = adapted(model, lesson, seed)
        yield {"case": "person", "name": seed, "cpu_s": seconds} | {
            f"person {person + 1} {when}": next(f1(one, [test[person]], model.labels))[0]
            for person in (1, 0)
            for when, one in {"before": model, "after": after}.items()
        }


def new_classes(name: str, data: Path, trained: Trainer, seeds: list[int]) -> Iterator[dict]:
    """Leave out one class at a time, evenly spaced by name, and add it from five examples.

    The first model learns that class as background. Ten seconds around an example hold other
    gestures, unlabelled, and half a second holds none.
    """
    run = RUNS[name]
    train, test = (read(data / run.folder / f"{split}.csv") for split in ("train", "test"))
    labels = sorted({event.label for _, events in train for event in events})
    for label in (labels[n * len(labels) // CLASSES] for n in range(CLASSES)):
        rest = [(one, [e for e in events if e.label != label]) for one, events in train]
        model = trained(name, label, rest)
        ((before, _),) = f1(model, test, model.labels)
        for seconds, seed in ((seconds, seed) for seconds in (10, 0.5) for seed in seeds):
            after, cpu_s = adapted(model, first_five(train, label, seconds, model.rate), seed)
            (close, loose), (others, _) = f1(after, test, [label], model.labels)
            yield {"case": f"{name}, {seconds} s", "name": label, "cpu_s": cpu_s} | {
                "F1@0.5": close,
                "F1@0.25": loose,
                "others before": before,
                "others' change": others - before,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=["person", "bulling", "shrec"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="Those of adapt.")
    parser.add_argument("--models", type=Path, help="A folder that keeps the first models.")
    arguments = parser.parse_args()
    data = Path(os.environ["TORCHSPOT_DATA"])

    def trained(name: str, case: str, examples: Examples) -> GestureSpotter:
        path = arguments.models and arguments.models / f"{name}-{case}.safetensors"
        if path and path.exists():
            return torchspot.load(path)
        model = GestureSpotter(RUNS[name].fps, features=RUNS[name].features)
        model.fit(*zip(*examples, strict=True))
        if path:
            torchspot.save(model, path)
        return model

    for name in arguments.runs:
        how = data, trained, arguments.seeds
        table = pd.DataFrame(new_person(*how) if name == "person" else new_classes(name, *how))
        means = table.groupby("case").mean(numeric_only=True).reset_index().assign(name="mean")
        print(pd.concat([table, means]).round(3).to_string(index=False), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
