"""Training against window statistics and scikit-learn's extra trees, with accuracy beside time.

It uses the set bulling_imu if TORCHSPOT_DATA is given, and else a rendered signal.
"""

import os
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d
from sklearn.ensemble import ExtraTreesClassifier

from accuracy_gestures import Examples, read
from benchmarks.inputs import FPS, MODELS, gesture_stream
from benchmarks.measuring import Row, best_time, threads
from torchspot import ArrayRecording, Comparison, Event, GestureSpotter, score

HOPS_A_WINDOW, HOPS_A_GESTURE, SMOOTHED_HOPS = 8, 32, 13
"""Chosen on the last third of the inertial training data."""


class WindowTrees:
    """Names each window, smooths the votes, and takes the runs of one name as events."""

    def fit(self, recordings: list[ArrayRecording], labels: list[list[Event]]) -> None:
        lengths = [event.length for events in labels for event in events]
        self.hop, self.shortest = round(np.median(lengths) / HOPS_A_GESTURE), min(lengths) / 2
        names = [np.full(len(one.frames), "", object) for one in recordings]
        for own, events in zip(names, labels, strict=True):
            for event in events:
                own[event.start_frame : event.end_frame + 1] = event.label
        self.trees = ExtraTreesClassifier(random_state=0).fit(
            np.concatenate([*map(self.statistics, recordings)]),
            np.concatenate([own[:: self.hop] for own in names]),
        )

    def statistics(self, recording: ArrayRecording) -> np.ndarray:
        half = self.hop * HOPS_A_WINDOW // 2
        padded = np.pad(np.asarray(recording.frames), [(half, half), (0, 0)], "edge")
        windows = sliding_window_view(padded, 2 * half + 1, 0)[:: self.hop]
        return np.hstack([of(windows, 2) for of in (np.mean, np.std, np.min, np.max)])

    def spot(self, recording: ArrayRecording) -> list[Event]:
        votes = self.trees.predict_proba(self.statistics(recording))
        names = self.trees.classes_[uniform_filter1d(votes, SMOOTHED_HOPS, 0).argmax(1)]
        events, start = [], 0
        for name, run in groupby(names):
            length = len([*run]) * self.hop
            if name and length >= self.shortest:
                events.append(Event(name, start, start + length - 1))
            start += length
        return events


def splits() -> tuple[str, float, Examples, Examples]:
    if data := os.environ.get("TORCHSPOT_DATA"):
        train, test = (read(Path(data, "bulling_imu", f"{x}.csv")) for x in ("train", "test"))
        return "inertial sensors", 32, train, test
    streams = (gesture_stream(count * MODELS, seed) for count, seed in ((36, 1), (16, 2)))
    train, test = ([(ArrayRecording(signal), events)] for signal, events in streams)
    return "a rendered signal", FPS, train, test


def rows(device: torch.device) -> Iterator[Row]:
    name, fps, train, test = splits()

    def trained(new: Callable[[], Any], repeats: int) -> tuple[float, float]:
        models, examples = [new() for _ in range(repeats)], [*map(list, zip(*train, strict=True))]
        model = models[0]
        with threads(1):
            seconds = best_time(lambda: models.pop().fit(*examples), repeats)
        return seconds, score([Comparison(truth, model.spot(one)) for one, truth in test]).total.f1

    peer_seconds, peer_f1 = trained(WindowTrees, 3)
    for kind, emissions, repeats in (("Gaussian", "gaussian", 3), ("the default", None, 1)):
        seconds, f1 = trained(
            lambda e=emissions: GestureSpotter(fps, emissions=e).to(device), repeats
        )
        work, peer = f"Training on {name}, {kind}, F1 {f1:.3f}", f"extra trees, F1 {peer_f1:.3f}"
        yield Row(work, seconds, peer, peer_seconds)
