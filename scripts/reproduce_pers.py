"""The rates and figures 4 to 7 of Perš et al., on rendered matches, real video and real tracks.

TORCHSPOT_DATA=path/to/data python scripts/reproduce_pers.py [SET ...] [--out DIR]

Parameters and thresholds are chosen on folds of the training set, and all rates come from the test
set. Each venue of the badminton video is the test set in turn.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from matplotlib.figure import Figure

import torchspot
from accuracy_gestures import read
from accuracy_hits import PAPER_FRAMES, TRACK_SETS, show_rates
from torchspot import Event, Fusion, HitDetector
from torchspot.events import LABELLED
from torchspot.hits.preset import Pers, search
from torchspot.hits.scales import CoarseScale
from torchspot.hits.sweep import fusion_holdout
from torchspot.hits.tape import HitTape
from torchspot.ops.projections import best_split, class_rates
from torchspot.report.sweeps import parameters_figure
from torchspot.synthetic.match import squash_match
from torchspot.training.examples import Examples
from torchspot.training.held_out import HeldOut, scored

SETS = ("rendered", "badminton_video", *TRACK_SETS)
CLASSES = {"hits": True, "other moments": False}


def labelled(name: str) -> tuple[list[tuple], list[str]]:
    """Return each recording with its hits and its group, and the groups to test on."""
    if name == "rendered":  # As in the paper, one player is observed.
        rows = []
        for number, (frames, group) in enumerate(zip(PAPER_FRAMES, ("train", "test"), strict=True)):
            match = squash_match(frames, 10 + number)
            hits = [replace(hit, label="hit") for hit in match.events if hit.actor == "1"]
            rows.append((match, [*hits, Event(LABELLED, 0, frames - 1, actor="1")], group))
        return rows, ["test"]
    data = Path(os.environ["TORCHSPOT_DATA"])
    if name in TRACK_SETS:
        tables = {group: data / f"{name}_trajectories/{group}.csv" for group in ("train", "test")}
        return [(*pair, group) for group, path in tables.items() for pair in read(path)], ["test"]
    files = torchspot.read_labels(data / name / "train.csv")
    rows = [(torchspot.open_recording(file.path), file.events, file.subject) for file in files]
    return rows, sorted({file.subject for file in files})


def splits(name: str) -> Iterator[tuple[Pers, Examples, Examples]]:
    """Read every recording once, and yield training and test examples."""
    rows, tested = labelled(name)
    model = HitDetector(TRACK_SETS.get(name), preset="pers", players=2)
    trainer = Pers.of(model, *zip(*rows, strict=True))
    every = trainer.hits()
    for group in tested:
        train = [one for one in every.segments if one.source.subject != group]
        test = [one for one in every.segments if one.source.subject == group]
        yield trainer, every.of(train), every.of(test)


def paths_figure(scale: CoarseScale, tape: HitTape) -> Figure:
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
    trials, parts = [], []
    for trainer, known, unseen in splits(name):
        trial = trainer.trial(known)
        scorer, (train, test) = trial.layer.scorer, map(trainer.tape, (known, unseen))
        trials.append(replace(trial, held_out=HeldOut.of_all(unseen, scorer)))
        print(
            f"  {', '.join(scorer.describe()['scales'])}, threshold {trial.threshold}", flush=True
        )
        own, new = (
            torch.stack(
                [scale.score(tape, tape.samples.places)[:, 0] for scale in scorer.scales], 1
            )
            for tape in (train, test)
        )
        margins = new - best_split(own.T, train.samples.is_hit)
        parts.append((margins, scorer.fusion(new)[:, 0], test.samples.is_hit))
    scores, fused, is_hit = map(torch.cat, zip(*parts, strict=True))

    print(f"  {train.samples.is_hit.sum()} hits in the last training, and {is_hit.sum()} tested")
    for scale, column in zip(scorer.scales, scores.T, strict=True):
        show_rates(scale.name, class_rates(column > 0, is_hit))
    figures = {4: paths_figure(scorer.scales[0], train)}
    if len(scorer.scales) == 2:
        show_rates("fused, as saved", class_rates(fused > 0, is_hit))
        show_rates("fused, 20/80 holdout", fusion_holdout(scores, is_hit).mean(0))
        figures[7] = fusion_figure(scores, is_hit)
    total = scored(trials).total
    print(
        f"  continuous play: F1 {total.f1:.3f}, precision {total.precision:.3f}, "
        f"recall {total.recall:.3f}"
    )
    tables = search(train, trainer.settings).values()
    for number, (scale, table) in enumerate(zip(scorer.scales, tables, strict=True), 5):
        best = table[(table[[*scale.chosen]] == [*scale.chosen.values()]).all(axis=1)]
        figures[number] = parameters_figure(table, best, [*scale.chosen], "total_rate")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--out", type=Path, default="figures")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sets:
        print(name, flush=True)
        for number, figure in reproduce(name).items():
            figure.savefig(arguments.out / f"pers_{number}_{name}.png")


if __name__ == "__main__":
    main()
