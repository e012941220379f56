"""The rates and figures 4 to 7 of Perš et al., on rendered matches and on real tracks.

TORCHSPOT_DATA=path/to/data python scripts/reproduce_pers.py [SET ...] [--out DIR]

Parameters are chosen on a 75/25 split of the training set, and all rates come from the test set.
"""

import argparse
import os
from pathlib import Path

import torch
from matplotlib.figure import Figure

from accuracy_hits import PAPER_FRAMES, TRACK_SETS, Examples, material, read, scales, show_rates
from torchspot import Event, Fusion, HitDetector
from torchspot.events import LABELLED
from torchspot.hits.preset import best_parameters, search
from torchspot.hits.scales import CoarseScale
from torchspot.hits.sweep import fusion_holdout
from torchspot.report.sweeps import parameters_figure
from torchspot.synthetic.match import squash_match
from torchspot.training.tape import Tape

CLASSES = {"hits": True, "other moments": False}


def examples(name: str) -> list[Examples]:
    if name != "rendered":
        folder = Path(os.environ["TORCHSPOT_DATA"], f"{name}_trajectories")
        return [read(folder / f"{split}.csv") for split in ("train", "test")]
    sets = []
    for number, frames in enumerate(PAPER_FRAMES):  # As in the paper, one player is observed.
        match = squash_match(frames, 10 + number)
        own = (hit.start_frame for hit in match.events if hit.actor == "1")
        hits = [Event("hit", frame, frame, actor="1") for frame in own]
        sets.append([(match, [*hits, Event(LABELLED, 0, frames - 1, actor="1")])])
    return sets


def paths_figure(scale: CoarseScale, tape: Tape) -> Figure:
    """Draw figure 4: normalised paths around hits, and around other moments."""
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    columns = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (name, is_hit) in zip(columns, CLASSES.items(), strict=True):
        places = tape.samples.places[tape.samples.is_hit == is_hit][:160]
        x, y = scale.vectors(tape, places).T.cpu().chunk(2)
        axes.plot(x, y, "C0", linewidth=0.6, alpha=0.5)
        axes.set(title=name, aspect="equal")
    return figure


def fusion_figure(scores: torch.Tensor, is_hit: torch.Tensor) -> Figure:
    """Draw figure 7: both scales' scores, and the boundary that least squares put between them."""
    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.subplots()
    for (name, side), marker in zip(CLASSES.items(), "o.", strict=True):
        axes.plot(*scores[is_hit == side].T, marker, fillstyle="none", label=name)
    fusion = Fusion(2, 1).fit(scores, 2 * is_hit[:, None] - 1)
    coarse, fine = fusion.weight[:, 0].tolist()
    axes.autoscale(False)
    axes.axline((0, -fusion.bias.item() / fine), slope=-coarse / fine, color="black")
    axes.set(xlabel="Coarse scale", ylabel="Fine scale")
    axes.legend()
    return figure


def reproduce(name: str) -> dict[int, Figure]:
    """Print the rates, and return the figures by the paper's numbers."""
    fps, settings = TRACK_SETS.get(name), {"preset": "pers", "players": 2}
    model = HitDetector(fps, **settings)
    known, unseen = (material(model, split) for split in examples(name))
    train, test = known.tape, unseen.tape
    print(f"{name}: {train.samples.is_hit.sum()} and {test.samples.is_hit.sum()} hits", flush=True)
    tables = search(train, model.settings)
    chosen = {scale: best_parameters(table) for scale, table in tables.items()}
    model = HitDetector(fps, **settings, **chosen).learn(known)
    scores = scales(model, train, test)

    figures = {4: paths_figure(model.scorer.scales[0], train)}
    for number, (scale, table) in enumerate(tables.items(), 5):
        best = table.loc[[table.total_rate.idxmax()]]
        figures[number] = parameters_figure(table, best, [*chosen[scale]], "total_rate")
    if len(tables) == 2:
        show_rates("fused, 20/80 holdout", fusion_holdout(scores, test.samples.is_hit).mean(0))
        figures[7] = fusion_figure(scores, test.samples.is_hit)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["rendered", *TRACK_SETS])
    parser.add_argument("--out", type=Path, default="figures")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sets:
        for number, figure in reproduce(name).items():
            figure.savefig(arguments.out / f"pers_{number}_{name}.png")


if __name__ == "__main__":
    main()
