"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.frontends.players import PlayersFrontEnd
from torchspot.frontends.pose import PoseFrontEnd
from torchspot.io.atomic import write
from torchspot.io.video.timed import write_timed_video
from torchspot.pipeline.inspection import Inspection
from torchspot.report.bundle import bundled
from torchspot.report.images import pictures, readable, shows_images
from torchspot.report.names import short_names
from torchspot.report.page_data import Listing, labels_of, level
from torchspot.report.sights import players_in
from torchspot.report.thumbnails import ImageThumbnails, Span, signal_thumbnail
from torchspot.report.views import Numbers, clock, envelope, packed

VIDEO_BYTES = 48_000_000
"""About the most that all videos in a report take, before base 64 adds a third."""

LEAST_BIT_RATE, MOST_BIT_RATE = 30_000, 900_000
SIDES = {0: 320, 150_000: 480, 300_000: 640, 600_000: 854}
"""From each bit rate on, the longer side of a video."""

MOST_VALUES, MOST_SCORES = 3_000_000, 1_000_000
"""With more in all recordings, channels and curves keep only the extremes of several frames."""


def write_report(
    path: Path | str,
    inspections: Sequence[Inspection],
    truths: Sequence[Sequence[Event] | None] | None = None,
    *,
    title: str = "torchspot report",
    notes: Sequence[str] = (),
    iou: float = 0.5,
    tolerance_s: float | None = None,
) -> None:
    """Write one HTML file. `truths` has each recording's true events, or None where unknown.

    `iou` and `tolerance_s` are those of `score`.
    """
    truths = [None] * len(inspections) if truths is None else truths
    if not 0 < len(inspections) == len(truths):
        raise InputError("Give one inspection or more, and if there are truths, one for each.")
    listings = [Listing(*pair, tolerance_s) for pair in zip(inspections, truths, strict=True)]
    first, labels = inspections[0], labels_of(listings)
    levels = [level(listings, threshold, iou, tolerance_s) for threshold in first.events]
    worst: list[set[Span]] = [set() for _ in listings]
    for number, place in (error for one in levels for error in one["misses"] + one["false"]):
        worst[number].add(listings[number].events[place].span)

    videos = [shows_images(one.recording) for one in inspections]
    frames = np.array([one.frames[-1] + 1 for one in inspections])
    seconds = (frames / [one.fps for one in inspections])[videos].sum()
    bit_rate = int(min(8 * VIDEO_BYTES / max(seconds, 1), MOST_BIT_RATE))
    if bit_rate < LEAST_BIT_RATE:
        notes = [*notes, "The videos are too long to embed. Report on fewer at once."]
    names = short_names([one.recording.name for one in inspections])
    places = {label["name"]: place for place, label in enumerate(labels)}
    recordings = []
    for number, (one, listing) in enumerate(zip(inspections, listings, strict=True)):
        share, spans = frames[number] / frames.sum(), worst[number]
        shown = _video(one, spans, bit_rate) if videos[number] else _numbers(one, spans, share)
        shown["thumbnails"] = {f"{a},{b}": url for (a, b), url in shown["thumbnails"].items()}
        events = [
            (places[event.label], event.actor, event.start_frame, event.end_frame, score)
            for event, score in zip(listing.events, listing.scores, strict=True)
        ]
        described = {"name": names[number], "events": events, "curves": _curves(one, share)}
        actors = {"actors": [*one.actors]}
        recordings.append(clock(one.frames, one.times, one.fps) | described | actors | shown)

    data = {"title": title, "notes": [*notes], "start": [*first.events].index(first.threshold)}
    data |= {"labels": labels, "levels": levels, "recordings": recordings}
    write(path, bundled("torchspot.report", "report", data))


def _curves(inspection: Inspection, share: float) -> list[dict[str, Any]]:
    """Return the scores by frame. Each frame has the highest of the steps in it, or the last."""
    frames = np.arange(inspection.frames[-1] + 1)
    step = 1 + int(len(frames) * len(inspection.curves) / (share * MOST_SCORES))
    times = np.interp(frames[::step], inspection.frames, inspection.times)
    last = len(inspection.score_times) - 1
    starts = inspection.score_times.searchsorted(times - 0.5 / inspection.fps).clip(max=last)
    return [
        {"label": label, "actor": actor}
        | {"trace": envelope(np.maximum.reduceat(curve, starts), 0, 1) | {"step": step}}
        for (label, actor), curve in inspection.curves.items()
    ]


def _numbers(inspection: Inspection, spans: set[Span], share: float) -> dict[str, Any]:
    frames, frontend = int(inspection.frames[-1]) + 1, inspection.model.frontend
    width = frontend.width if isinstance(frontend, PoseFrontEnd) else None
    numbers = Numbers(inspection.recording, frames, width)
    step = 1 + int(numbers.size / (share * MOST_VALUES))
    return numbers.figure | {
        "signals": numbers.signals(0, frames, step),
        "places": numbers.places(0, frames, step),
        "thumbnails": {span: signal_thumbnail(numbers, span, inspection.fps) for span in spans},
    }


def _video(inspection: Inspection, spans: set[Span], bit_rate: int) -> dict[str, Any]:
    recording, fps, model = inspection.recording, inspection.fps, inspection.model
    thumbnails = ImageThumbnails(inspection, spans)
    if bit_rate < LEAST_BIT_RATE:
        return {"signals": [], "thumbnails": thumbnails.urls()}
    side = max(side for least, side in SIDES.items() if bit_rate >= least)
    side = min(side, max(next(readable(recording, fps, side))[0].shape[1:3]))
    # At an even rate the page can find any frame, whatever the recording's own times.
    passing = map(thumbnails.note, pictures(recording, fps, side))
    timed = ((number / fps, image) for number, _, image in passing)
    with TemporaryDirectory() as folder:
        write_timed_video(preview := Path(folder, "preview.mp4"), timed, bit_rate=bit_rate)
        encoded = b64encode(preview.read_bytes()).decode()
    shown: dict[str, Any] = {"signals": [], "thumbnails": thumbnails.urls()}
    shown["video"] = {"encoded": encoded, "first": int(inspection.frames[0]), "fps": fps}
    if isinstance(model.frontend, PlayersFrontEnd):
        chunks = readable(recording, model.rate, model.frontend.max_side)
        seen = players_in(model.frontend, recording, chunks, model.device)
        shares = np.concatenate([part.flatten(1) for _, part in seen])
        places = np.full((inspection.frames[-1] + 1, shares.shape[1]), np.nan)
        places[inspection.frames] = shares
        shown["places"] = packed(places) if places.size else None
    return shown
