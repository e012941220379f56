"""Reports, overlays and contact sheets as files: `report` draws them, and `io` writes them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from torchspot.detection.base import Detector
from torchspot.detection.inspection import Inspection
from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.atomic import atomic_path, check_output
from torchspot.io.timed_video import check_mp4, write_timed_video
from torchspot.recording import Recording
from torchspot.report.contact_sheet import contact_sheet_figure
from torchspot.report.images import pictures, shows_images
from torchspot.report.overlay import overlay_frames
from torchspot.report.page import Entry, report_html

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
    """Write one HTML file. `truths` has each recording's true events, or None where unknown."""
    videos = {n: one for n, one in enumerate(inspections) if shows_images(one.recording)}
    seconds = sum(one.times[-1] - one.times[0] for one in videos.values())
    bit_rate = int(min(8 * VIDEO_BYTES / max(seconds, 1), MOST_BIT_RATE))
    if bit_rate < LEAST_BIT_RATE:
        videos, notes = {}, [*notes, "The videos are too long to embed. Report on fewer at once."]
    previews = {number: _preview(one, bit_rate) for number, one in videos.items()}
    entries = [
        Entry(one, truths[number] if truths else None, previews.get(number))
        for number, one in enumerate(inspections)
    ]
    page = report_html(entries, title=title, notes=notes, iou=iou, tolerance_s=tolerance_s)
    with atomic_path(path) as temporary:
        temporary.write_text(page, "utf-8")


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
    write_timed_video(path, overlay_frames(model, inspection))


def write_contact_sheet(
    path: Path, model: Detector, recordings: Sequence[Recording], labels: Sequence[Sequence[Event]]
) -> bool:
    """Write a picture of what the model sees, and return whether it looks at images at all."""
    if (figure := contact_sheet_figure(model, recordings, labels)) is not None:
        with atomic_path(path) as temporary, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # A label's script may lack a font.
            figure.savefig(temporary)
    return figure is not None


def _preview(inspection: Inspection, bit_rate: int) -> bytes:
    frames = pictures(inspection.recording, inspection.fps, VIDEO_SIDE)
    with TemporaryDirectory() as folder:
        path = Path(folder, "preview.mp4")
        write_timed_video(path, ((time, image) for _, time, image in frames), bit_rate=bit_rate)
        return path.read_bytes()
