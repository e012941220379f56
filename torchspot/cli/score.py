"""`torchspot score`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from torchspot.cli.options import AsJson, Iou, Tolerance
from torchspot.cli.printing import note, print_figures, print_json, print_score
from torchspot.cli.reading import read_options
from torchspot.errors import InputError
from torchspot.io.options import ReadOptions

if TYPE_CHECKING:
    from torchspot.evaluation.matching import Comparison


def _paper_option(text: str) -> Any:
    return typer.Option(min=0, help=text, rich_help_panel="For --protocol morguet-lang, in frames")


@read_options()
def score(
    truth: Annotated[Path, typer.Argument(help="The true labels, in any format.")],
    events: Annotated[Path, typer.Argument(help="The events to judge.")],
    protocol: Annotated[
        Literal["iou", "morguet-lang", "shrec21"], typer.Option(help="The rules to score by.")
    ] = "iou",
    iou: Iou = 0.5,
    tolerance: Tolerance = None,
    as_json: AsJson = False,
    tolerance_frames: Annotated[int, _paper_option("The tolerance without --tolerance.")] = 35,
    tau_se: Annotated[int, _paper_option("The smoothing's look-ahead.")] = 1,
    tau_pe: Annotated[int, _paper_option("The peak search's look-ahead.")] = 1,
    *,
    options: ReadOptions,
) -> None:
    """Compare found events with true ones."""
    from torchspot.evaluation.protocols import morguet_lang, shrec21
    from torchspot.io.labels.pairing import read_comparisons

    if tolerance is not None and protocol == "shrec21":
        raise InputError("The protocol shrec21 has no tolerance. Leave out --tolerance.")
    comparisons = read_comparisons(truth, events, options, note)
    parts = [part.counted() for part in comparisons]

    if protocol == "iou":
        _score_by_class(parts, iou, tolerance, as_json)
        return
    if protocol == "shrec21":
        contest = shrec21(parts)
        for label, count in contest.left_out.items():
            note(f"The truth has no {label}. Its detections ({count}) are left out.")
        figures = asdict(contest)
    else:
        frames = tolerance_frames if tolerance is None else tolerance * _one_rate(parts)
        figures = asdict(morguet_lang(parts, tolerance=frames, tau_se=tau_se, tau_pe=tau_pe))
        _note_unknowns(parts)
    if as_json:
        print_json({"protocol": protocol} | figures)
    else:
        figures.pop("left_out", None)
        print_figures({name.replace("_", " "): x for name, x in figures.items()})


def _score_by_class(
    parts: list["Comparison"], iou: float, tolerance_s: float | None, as_json: bool
) -> None:
    from torchspot.evaluation import metrics, precision

    result = metrics.score(parts, iou=iou, tolerance_s=tolerance_s)
    has_intervals = metrics.matching_rule(parts)["tolerance_s"] is None or result.iou is not None
    timed = all(part.fps for part in parts if part.truth and part.found)
    precisions = {
        "map_iou": precision.map_over_ious(parts) if has_intervals else None,
        "map_tolerance_s": precision.map_over_tolerances(parts) if timed else None,
    }
    _note_unknowns(parts, also="" if timed else ", delays and mAP over tolerances")
    if as_json:
        print_json({"protocol": "iou"} | result.as_dict() | precisions)
    else:
        print_score(result, **precisions)


def _one_rate(parts: list["Comparison"]) -> float:
    rate, *others = {part.fps for part in parts}
    if others or not rate:
        raise InputError("--tolerance needs one known rate. Pass --fps, or use --tolerance-frames.")
    return rate


def _note_unknowns(parts: list["Comparison"], also: str = "") -> None:
    if not all(part.fps for part in parts):
        note(f"A frame rate is unknown. Pass --fps for figures per hour{also}.")
    if any(part.frames is None for part in parts):
        note(
            "A recording is absent, so figures per hour are left out. Put it where the truth "
            "names it, or give its span in a row labelled _labelled."
        )
