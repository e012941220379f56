"""True and found events along a time axis."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import matching_rule
from torchspot.events import Event
from torchspot.report.style import COLOURS, verbatim

BAR = 0.34


def timeline_figure(
    truth: Sequence[Event], found: Sequence[Event], fps: float, *, title: str, iou: float = 0.5
) -> Figure:
    """Draw a row for each class, with the truth above the detections and errors in warm colours.

    Events are counted and matched as `score` does it.

    >>> figure = timeline_figure([Event("wave", 10, 59)], [], fps=50, title="Take 1")
    >>> figure.axes[0].get_xlabel()
    'Time (s)'
    """
    part = Comparison(truth, found, fps=fps).counted()
    matches = part.match(**matching_rule([part], iou))
    matched = set(matches)
    kinds: dict[str, list[Event]] = {kind: [] for kind in COLOURS}
    for index, event in enumerate(part.truth):
        kinds["true, matched" if index in matched else "true, missed"].append(event)
    for event, partner in zip(part.found, matches, strict=True):
        kinds["detected, false" if partner is None else "detected, matched"].append(event)
    labels = sorted({event.label for event in (*part.truth, *part.found)})

    figure = Figure(figsize=(12, 1.5 + 0.36 * len(labels)), layout="constrained")
    axes = figure.subplots()
    for row, label in enumerate(labels):
        axes.axhspan(row - 0.5, row + 0.5, color="black", alpha=0.04 * (row % 2), linewidth=0)
        for kind, events in kinds.items():
            spans = [(e.start_frame / fps, e.length / fps) for e in events if e.label == label]
            top = row - BAR - 0.02 if kind.startswith("true") else row + 0.02
            # The edge keeps an instant visible on a long recording.
            axes.broken_barh(spans, (top, BAR), color=COLOURS[kind], linewidth=1, label=kind)
    axes.set_yticks(range(len(labels)), labels, **verbatim(*labels))
    axes.set_title(title, loc="left", **verbatim(title))
    axes.set(xlabel="Time (s)", xlim=(0, None), ylim=(max(len(labels), 1) - 0.5, -0.5))
    axes.tick_params(left=False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    handles = [Patch(color=COLOURS[k], label=f"{k} ({len(events)})") for k, events in kinds.items()]
    figure.legend(handles=handles, loc="outside lower right", ncols=len(handles), frameon=False)
    return figure
