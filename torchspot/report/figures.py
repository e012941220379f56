"""Scores and confusions as matplotlib figures."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from torchspot.evaluation.confusion import Confusion
from torchspot.events import Event
from torchspot.pipeline.inspection import Inspection
from torchspot.report.style import BLUE, COLOURS, curve_name, verbatim


def scores_figure(inspection: Inspection, truth: Sequence[Event] = ()) -> Figure:
    """Draw each score curve with the threshold, the events as dots and the truth as bands."""
    curves, found = inspection.curves, inspection.events[inspection.threshold]
    figure = Figure(figsize=(12, 1 + 0.6 * len(curves)), layout="constrained")
    rows = figure.subplots(len(curves), sharex=True, squeeze=False)[:, 0]
    for axes, ((label, actor), curve) in zip(rows, curves.items(), strict=True):
        true, detected = (
            [e for e in side if e.label == label and (not actor or e.actor in (None, actor))]
            for side in (truth, found)
        )
        axes.plot(inspection.score_times, curve, color=BLUE, linewidth=1)
        axes.axhline(inspection.threshold, color="black", linestyle=":", linewidth=1)
        axes.plot([e.end_s for e in detected], [e.confidence for e in detected], ".", color=BLUE)
        for event in true:
            axes.axvspan(*inspection.span_s(event), color=COLOURS["true, matched"], alpha=0.35)
        name = curve_name(label, actor)
        axes.set_ylabel(name, rotation=0, ha="right", va="center", **verbatim(name))
        axes.set(ylim=(-0.05, 1.1), yticks=[0, 1], xmargin=0)
        axes.spines[["right", "top"]].set_visible(False)
    title = f"{inspection.recording.name}: scores, with the threshold {inspection.threshold:g}"
    rows[0].set_title(title, loc="left", **verbatim(title))
    rows[-1].set_xlabel("Time (s)")
    return figure


def confusion_figure(matrix: Confusion) -> Figure:
    """Draw a confusion matrix, with the matches in blue and the errors in red."""
    names, counts = [*matrix.labels, "background"], matrix.counts
    side, most = 3 + 0.4 * len(names), max(counts.max(), 1)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    signs = 2 * np.eye(len(names)) - 1
    axes.imshow(signs * np.sqrt(counts / most), cmap="RdBu", vmin=-2, vmax=2)
    for row, column in np.argwhere(counts):
        axes.text(column, row, counts[row, column], ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", **verbatim(*names))
    axes.set_yticks(range(len(names)), names, **verbatim(*names))
    axes.set(xlabel="Detected", ylabel="True")
    return figure
