"""The labelling page on an hour of signal, and the report on a day of it, at 100 Hz."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.inputs import MODELS, SEED, gesture_stream
from benchmarks.measuring import Row, best_time
from torchspot import ArrayRecording, GestureSpotter, inspect, write_report
from torchspot.io.options import ReadOptions
from torchspot.labelling.session import Session

FPS = 100
GESTURES_AN_HOUR = 3600 * FPS // 175
ANSWERS = 100


def rows(device: torch.device) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from _labelling(Path(folder), device)
        yield _report(Path(folder), device)


def _labelling(folder: Path, device: torch.device) -> Iterator[Row]:
    signal, events = gesture_stream(GESTURES_AN_HOUR, SEED)
    recording = ArrayRecording(signal, fps=FPS, name=str(folder / "hour.npy"))
    session = Session([recording], folder / "labels.csv", ReadOptions(), {}, device)
    for event in events[:MODELS]:
        session.mark(0, event)
    session.learn()

    def answer() -> None:
        suggestion = session.suggestion()
        session.answer(suggestion, suggestion.event)

    yield Row("Label an hour: an answer and the next question", best_time(answer, ANSWERS))
    yield Row(
        f"Label an hour: new suggestions after {ANSWERS} answers", best_time(session.learn, 2)
    )


def _report(folder: Path, device: torch.device) -> Row:
    signal, events = gesture_stream(24 * GESTURES_AN_HOUR, SEED)
    examples = events[: 4 * MODELS]
    model = GestureSpotter(FPS, emissions="neural", training_steps=100).to(device)
    model.fit([signal[: examples[-1].end_frame + 1]], [examples])

    def report() -> None:
        seen = inspect(model, ArrayRecording(signal, fps=FPS))
        write_report(folder / "report.html", [seen], [events])

    return Row(f"Report on 24 hours with {len(events)} events", best_time(report, 1))
