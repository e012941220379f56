"""Video with a model's sight, scores and events drawn on it, from one reading of the file."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from math import inf
from pathlib import Path

import numpy as np
from torch import Tensor

from torchspot.errors import DamagedRecordingError, InputError
from torchspot.events import Event
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.frontends.reader import Reader
from torchspot.io.atomic import check_output
from torchspot.io.video.reader import VideoRecording
from torchspot.io.video.timed import check_mp4, write_timed_video
from torchspot.pipeline.detector import Detector
from torchspot.pipeline.feeding import feed
from torchspot.pipeline.inspection import Inspection, inspect, named_curves
from torchspot.progress import Progress, silent
from torchspot.recording import Recording
from torchspot.report.canvas import SIDE, Canvas
from torchspot.report.images import Picture, pictures, shows_images
from torchspot.report.sights import Chunks, Sight, sights
from torchspot.tracking.footage import Footage

LEAD_S = 5.0
"""The model runs this far ahead of the drawing, besides its delay, so most events are final."""


def check_overlay(path: Path, recording: Recording, others: Sequence[Path]) -> None:
    """Refuse an overlay that cannot be made or would replace one of `others`, before long work."""
    check_mp4(path)
    check_output(path, others)
    if path.resolve() in (other.resolve() for other in others):
        raise InputError(f"{path} is given twice. Choose another --overlay.")
    if not shows_images(recording):
        raise InputError(f"{recording.name} has no images to draw on. Use torchspot report.")


def write_overlay(path: Path | str, model: Detector, inspection: Inspection) -> None:
    """Write the inspected video as an MP4, with the model's sight, scores and events on it."""
    canvas = Canvas(inspection.threshold)
    canvas.add_curves(inspection.score_times, inspection.curves)
    canvas.add_events(inspection.events[inspection.threshold])
    canvas.known_s = inf
    _write(path, model, inspection.recording, canvas, sights(model, inspection.recording), 0)


def watch_with_overlay(
    path: Path,
    model: Detector,
    recording: Recording,
    *,
    threshold: float,
    max_delay: float | None = None,
    progress: Progress = silent,
) -> Iterator[Event]:
    """Write the overlay while spotting, and yield the events of `watch`, even if writing fails."""
    if isinstance(model.frontend, PlayersFrontEnd) and model.frontend.view is None:
        # It reads only the tracks, so the drawing alone reads the video.
        done = inspect(model, recording, threshold=threshold, thresholds=(), max_delay=max_delay)
        yield from done.events[threshold]
        progress("Drawing the overlay", 0, None)
        write_overlay(path, model, done)
        return

    streams = model.start(1, None, None, [threshold], max_delay, curves=True)
    canvas, events, failures = Canvas(threshold), list[Event](), list[InputError]()

    def spotted() -> Chunks:
        try:
            for chunk, (found,) in feed(recording, streams, progress):
                events.extend(found)
                canvas.add_events(found, streams.ongoing[0])
                canvas.add_curves(*named_curves(model, streams))
                if chunk is not None:
                    yield chunk.frames, chunk.seconds(model.rate), chunk.numbers
        except DamagedRecordingError as error:
            failures.append(error)

    chunks, lead_s = spotted(), LEAD_S + (model.max_delay if max_delay is None else max_delay)
    follows = isinstance(model.frontend, PlayersFrontEnd)
    seen = _followed(streams.reader, chunks) if follows else sights(model, recording, chunks)
    try:
        _write(path, model, recording, canvas, seen, lead_s)
    except InputError as error:
        deque(chunks, 0)
        failures.append(error)
    yield from events
    if failures:
        raise failures[0]


def _followed(reader: Reader, chunks: Chunks) -> Iterator[Sight]:
    """Yield the places of the actors whom a reader follows, which saves tracking them twice."""
    reader.places = measured = list[Tensor]()
    for _ in chain(chunks, [None]):  # The last frames are measured after the last chunk.
        while measured:
            for shares in measured.pop(0).tolist():
                yield Sight(points=dict(zip(reader.actors or ("",), shares, strict=True)))


def _write(
    path: Path | str,
    model: Detector,
    recording: Recording,
    canvas: Canvas,
    seen: Iterator[Sight],
    lead_s: float,
) -> None:
    """Draw each frame once the canvas knows `lead_s` beyond it, or once all are `seen`."""

    def drawn(shown: Iterator[Picture]) -> Iterator[tuple[float, np.ndarray]]:
        waiting: deque[tuple[Sight, Picture]] = deque()
        for pair in zip(seen, shown, strict=False):
            waiting.append(pair)
            while waiting and waiting[0][1].time + lead_s <= canvas.known_s:
                yield canvas.drawn(*waiting.popleft())
        yield from (canvas.drawn(*pair) for pair in waiting)

    with _pictures(recording, model.rate) as shown:
        write_timed_video(path, drawn(shown), draft=True)


@contextmanager
def _pictures(recording: Recording, fps: float) -> Iterator[Iterator[Picture]]:
    """Give each frame's picture. A video file has it ready once the model has read that frame."""
    video = recording.video if isinstance(recording, Footage) else recording
    if not isinstance(video, VideoRecording):
        yield pictures(recording, fps, SIDE)
        return
    with video.copying(SIDE) as copies:
        frames = (copies.popleft() for _ in count())
        yield (Picture(n, n / fps if time is None else time, image) for n, time, image in frames)
