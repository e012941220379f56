"""What the HTML report shows. Every figure is computed here, and the page only draws it."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from torchspot.evaluation.confusion import Pair, confusion, pairs
from torchspot.evaluation.metrics import matching_rule, score
from torchspot.events import Event
from torchspot.pipeline.inspection import Inspection
from torchspot.report.images import shows_images
from torchspot.report.style import curve_name
from torchspot.report.thumbnails import SignalSample, image_thumbnails

WORST = 8
MOST_POINTS = 20_000


class Entry(NamedTuple):
    """A recording in a report: its inspection, and where there are any its truth and an MP4."""

    inspection: Inspection
    truth: Sequence[Event] | None = None
    video: bytes | None = None


def page_data(entries: Sequence[Entry], iou: float, tolerance_s: float | None) -> dict[str, Any]:
    """Return the recordings, and their figures at each threshold, ready for JSON."""
    first = entries[0].inspection
    levels = [_level(entries, threshold, iou, tolerance_s) for threshold in first.events]
    worst = [error for level in levels for error in level["misses"] + level["false"]]
    return {
        "start": list(first.events).index(first.threshold),
        "levels": levels,
        "recordings": [
            _recording(entry, {error["frames"] for error in worst if error["recording"] == number})
            for number, entry in enumerate(entries)
        ],
    }


def _level(
    entries: Sequence[Entry], threshold: float, iou: float, tolerance_s: float | None
) -> dict[str, Any]:
    """Return all that depends on the threshold."""
    parts = {
        number: inspection.compared(truth, threshold)
        for number, (inspection, truth, _) in enumerate(entries)
        if truth is not None
    }
    result = score(parts.values(), iou=iou, tolerance_s=tolerance_s)
    labels, counts = confusion(parts.values(), iou=iou, tolerance_s=tolerance_s)
    rule = matching_rule([*parts.values()], iou, tolerance_s)
    bars, misses, false = [], [], []
    for number, (inspection, _, _) in enumerate(entries):
        paired = []
        if number in parts:
            paired = pairs(parts[number], rule)
        judged = {id(pair.found) for pair in paired}
        marks = [(e, "unjudged") for e in inspection.events[threshold] if id(e) not in judged]
        marks += [(p.true, "true" if p.right else "missed") for p in paired if p.true]
        marks += [(p.found, "right" if p.right else "false") for p in paired if p.found]
        bars.append([_bar(inspection, event) | {"kind": kind} for event, kind in marks])
        for pair in (pair for pair in paired if not pair.right):
            misses += [_error(number, inspection, pair, pair.true)] if pair.true else []
            false += [_error(number, inspection, pair, pair.found)] if pair.found else []
    return {
        "threshold": threshold,
        "score": result.as_dict() if parts else None,
        "labels": labels,
        "confusion": counts.tolist(),
        "bars": bars,
        "misses": sorted(misses, key=lambda error: error["score"])[:WORST],
        "false": sorted(false, key=lambda error: -error["score"])[:WORST],
    }


def _bar(inspection: Inspection, event: Event) -> dict[str, Any]:
    start, stop = (round(time, 4) for time in inspection.span_s(event))
    shown = {"label": event.label, "actor": event.actor, "start": start, "stop": stop}
    return shown | {"score": event.confidence and round(event.confidence, 3)}


def _error(number: int, inspection: Inspection, pair: Pair, event: Event) -> dict[str, Any]:
    """Describe one side of a wrong pair. A miss scores what its label reached around it."""
    error, other = _bar(inspection, event), pair.true
    if event is pair.true:
        near = slice(*inspection.score_times.searchsorted([error["start"], error["stop"] + 0.2]))
        reached = (
            curve[near].max(initial=0)
            for (label, actor), curve in inspection.curves.items()
            if label == event.label and (not actor or event.actor in (None, actor))
        )
        error["score"], other = round(float(max(reached, default=0)), 3), pair.found
    frames = event.start_frame, event.end_frame
    return error | {"recording": number, "frames": frames, "other": other and other.label}


def _recording(entry: Entry, spans: set[tuple[int, int]]) -> dict[str, Any]:
    inspection, truth, video = entry
    if shows_images(inspection.recording):
        thumbnails, signals = image_thumbnails(inspection, spans), {}
    else:
        sample = SignalSample(inspection, spans)
        thumbnails, signals = sample.thumbnails(), sample.curves()
    unknown = {e.label for e in truth or () if not e.is_marker} - {k[0] for k in inspection.curves}
    curves = inspection.curves | {(label, None): np.empty(0) for label in sorted(unknown)}
    return {
        "name": inspection.recording.name,
        "start": inspection.times[0],
        "stop": inspection.times[-1] + 1 / inspection.fps,
        "video": video and b64encode(video).decode(),
        "signals": [{"name": name, "points": _points(*curve)} for name, curve in signals.items()],
        "rows": [
            {"name": curve_name(label, actor), "label": label, "actor": actor}
            | {"points": _points(inspection.score_times, curve)}
            for (label, actor), curve in curves.items()
        ],
        "thumbnails": {f"{start},{end}": image for (start, end), image in thumbnails.items()},
    }


def _points(times: np.ndarray, values: np.ndarray) -> str:
    """Return an SVG polyline in seconds and percent. A long curve is thinned, keeping its peaks."""
    if len(values) == 0:
        return ""
    starts = np.arange(0, len(values), -(-len(values) // MOST_POINTS))
    percent = np.rint(100 * np.maximum.reduceat(values, starts)).astype(int)
    steps = np.diff(percent, prepend=-1, append=-1) != 0
    bends = steps[:-1] | steps[1:]
    return " ".join(
        f"{t:.3f},{y}" for t, y in zip(times[starts][bends], percent[bends], strict=True)
    )
