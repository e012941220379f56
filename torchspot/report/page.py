"""The report as one HTML page that needs no other file."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.atomic import atomic_path
from torchspot.io.video.timed import write_timed_video
from torchspot.pipeline.inspection import Inspection
from torchspot.report.images import pictures, shows_images
from torchspot.report.page_data import Entry, page_data

VIDEO_BYTES = 48_000_000
"""About the most that all videos in a report take, before base 64 adds a third."""

VIDEO_SIDE = 320
LEAST_BIT_RATE, MOST_BIT_RATE = 30_000, 300_000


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
    videos = {n: one for n, one in enumerate(inspections) if shows_images(one.recording)}
    seconds = sum(one.times[-1] - one.times[0] for one in videos.values())
    bit_rate = int(min(8 * VIDEO_BYTES / max(seconds, 1), MOST_BIT_RATE))
    if bit_rate < LEAST_BIT_RATE:
        videos, notes = {}, [*notes, "The videos are too long to embed. Report on fewer at once."]
    previews = {number: _preview(one, bit_rate) for number, one in videos.items()}
    entries = [
        Entry(one, truths[number], previews.get(number)) for number, one in enumerate(inspections)
    ]
    page = _html({"title": title, "notes": list(notes)} | page_data(entries, iou, tolerance_s))
    with atomic_path(path) as temporary:
        temporary.write_text(page, "utf-8")


def _html(data: dict[str, Any]) -> str:
    page, style, script = (
        files("torchspot.report").joinpath(f"assets/page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    # With no "<" in it, no text can end the element that holds the data.
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return Template(page).substitute(style=style, script=script, data=text)


def _preview(inspection: Inspection, bit_rate: int) -> bytes:
    frames = pictures(inspection.recording, inspection.fps, VIDEO_SIDE)
    with TemporaryDirectory() as folder:
        path = Path(folder, "preview.mp4")
        write_timed_video(path, ((time, image) for _, time, image in frames), bit_rate=bit_rate)
        return path.read_bytes()
