"""A picture by which to check a court's calibration."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from torch import Tensor

from torchspot.tracking import Calibration
from torchspot.tracking.courts import COURTS


def court_figure(image: Tensor, view: Calibration) -> Figure:
    """Draw the marks, and the court's lines where `view` puts them, on `(height, width, ...)`."""
    height, width = image.shape[:2]
    figure = Figure(figsize=(11, 10 * height / width + 0.8), layout="constrained")
    axes = figure.subplots()
    axes.imshow(image.numpy(force=True), cmap="gray", vmin=0, vmax=255)
    axes.autoscale(False)
    court = COURTS[view.court]
    for start, end in court.lines:
        places = np.linspace(court.marks[start], court.marks[end], 100)
        axes.plot(*view.to_image(places[view.is_ahead(places)]).T, "--", color="cyan", linewidth=1)
    outline = [withStroke(linewidth=2.5, foreground="black")]
    for name, pixel in view.marks.items():
        axes.plot(*pixel, "+", color="yellow", markersize=12, path_effects=outline)
        axes.annotate(
            name,
            pixel,
            (0, 9),
            textcoords="offset points",
            ha="center",
            color="yellow",
            path_effects=outline,
        )
    fit = f" The worst mark is {view.error_m:.2f} m off." if len(view.marks) > 4 else ""
    axes.set_title(f"The dashed lines should lie on the painted ones.{fit}", loc="left")
    axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
    return figure
