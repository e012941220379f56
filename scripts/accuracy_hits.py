"""Train hit detectors with the defaults, and score them on data that they have not seen.

TORCHSPOT_DATA=path/to/data python scripts/accuracy_hits.py [RUN ...] [--seed N] [--methods pers]
"""

import argparse
import os
from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import torch

import torchspot
from accuracy_gestures import Examples, read
from torchspot import ArrayRecording, Comparison, Event, Footage, HitDetector
from torchspot.evaluation.cross_validation import cross_validate
from torchspot.hits.reading import Material, read_material
from torchspot.hits.sweep import fusion_holdout
from torchspot.ops.projections import best_split, class_rates
from torchspot.report.highlights import choose_cuts
from torchspot.synthetic.match import SquashMatch, squash_match
from torchspot.training.held_out import Trial
from torchspot.training.tape import Tape

METHODS = {"default": None, "pers": "pers"}
TRACK_SETS = {"squash": 60, "shuttleset": 30}
PAPER_FRAMES = 19_980, 18_344
TRIMMED = 12
"""Most ShuttleSet files begin this many frames before a hit, and end as many after one."""


def material(model: HitDetector, examples: Examples) -> Material:
    return read_material(*zip(*examples, strict=True), model.settings, fps=model.fps)


def show_rates(name: str, rates: torch.Tensor) -> None:
    print(f"  {name}: hits {rates[0]:.3f}, other moments {rates[1]:.3f}, mean {rates.mean():.3f}")


def show_events(model: HitDetector, test: Examples) -> None:
    parts = [Comparison(truth, model.spot(one), fps=model.fps) for one, truth in test]
    total = torchspot.score(parts).total
    print(
        f"  F1 {total.f1:.3f} (precision {total.precision:.3f}, recall {total.recall:.3f}; "
        f"expected {model.summary.expected_f1:.3f}) at {model.threshold}"
    )
    chances = np.array([event.confidence for part in parts for event in part.found])
    right = np.array([m is not None for part in parts for m in part.match(tolerance_s=0.2)])
    for low, high in ((0, 0.7), (0.7, 0.9), (0.9, 1.01)):
        if (near := (low <= chances) & (chances < high)).any():
            share = f"{right[near].mean():.3f} of {near.sum()} are right"
            print(f"  at a mean confidence of {chances[near].mean():.3f}, {share}")


def balance(trial: Trial) -> torch.Tensor:
    """Return the score that best parts held-out hits from the moments midway between them."""
    scores = torch.cat([block.values[0, :, 0] for block in trial.held_out.blocks()])
    truth = sorted(trial.held_out.truth, key=lambda event: event.start_frame)
    hits = [event.start_frame for event in truth if not event.is_marker]
    pairs = ((a, b) for a, b in pairwise(truth) if not (a.is_marker or b.is_marker))
    places = hits + [(a.start_frame + b.start_frame) // 2 for a, b in pairs]
    return best_split(scores[places].clamp_min(-1e3), torch.arange(len(places)) < len(hits))


def tracks(name: str, data: Path, **settings) -> None:
    train, test = (read(data / f"{name}_trajectories/{split}.csv") for split in ("train", "test"))
    trainer = material(HitDetector(TRACK_SETS[name], **settings), train).trainer
    trainer.adopt(trials := trainer.trials())
    model = trainer.detector
    show_events(model, test)
    tape = material(model, test).tape
    scores = torch.cat(
        [model(torch.from_numpy(r.frames)[None])[0, ..., 0].T.flatten() for r, _ in test]
    )
    assert len(scores) == len(tape.values), "A player is missing at one end of a file."
    decisions = scores[tape.samples.places] > balance(trials[0])
    show_rates("balanced windows", class_rates(decisions, tape.samples.is_hit))
    if name == "shuttleset" and not model.settings.preset:
        edges(model, test)


def venues(data: Path, **settings) -> None:
    """Each venue of the badminton video is scored by the ready model, and by one of the rest."""
    files = torchspot.read_labels(data / "badminton_video/train.csv")
    videos, hits = [torchspot.open_recording(f.path) for f in files], [f.events for f in files]
    subjects, ready = [file.subject for file in files], torchspot.load("badminton_hits")
    # Some rallies in Tokyo may be among those that the ready model learnt from.
    unseen = [(v, f.events) for v, f in zip(videos, files, strict=True) if f.subject != "tokyo"]
    print("  the ready model, without Tokyo:")
    show_events(ready, unseen)
    parts, pooled = cross_validate(
        lambda: HitDetector(**settings), videos, hits, subjects=subjects, by="subject"
    )
    by_venue = ", ".join(f"{name} {part.total.f1:.3f}" for name, part in parts.items())
    print(f"  by venue: F1 {pooled.total.f1:.3f} ({by_venue})")


def edges(model: HitDetector, test: Examples) -> None:
    """Cut each rally so that a moment between two hits lies where a file's first or last hit does.

    A model that used a hit's place in its file would find more there than at other distances.
    """
    for distance in (TRIMMED // 2, TRIMMED, 2 * TRIMMED, 3 * TRIMMED):
        false = []
        for recording, hits in test:
            frames = np.array([hit.start_frame for hit in hits])
            middles = ((frames[1:] + frames[:-1]) // 2)[np.diff(frames) > 2 * TRIMMED]
            middles = middles[(middles >= 3 * TRIMMED) & (middles < frames[-1] - 3 * TRIMMED)]
            for middle in middles[:2].tolist():
                begun = model.spot(recording.frames[middle - distance :])
                ended = model.spot(recording.frames[: middle + distance + 1])
                cases = (begun, distance), (ended, middle)
                false.append([any(abs(e.start_frame - at) <= 3 for e in es) for es, at in cases])
        start, end = np.mean(false, 0)
        print(
            f"  false events {distance} frames from a cut: {start:.3f} after a start, "
            f"{end:.3f} before an end, of {len(false)}"
        )


def scales(model: HitDetector, train: Tape, test: Tape) -> torch.Tensor:
    """Rate each of the preset's scales at its best threshold in training; return the scores."""
    columns = []
    scorer = model.layers[0].scorer
    for scale, name in zip(scorer.scales, scorer.describe()["scales"], strict=True):
        known, unseen = (scale.score(tape, tape.samples.places)[:, 0] for tape in (train, test))
        threshold = best_split(known, train.samples.is_hit)
        show_rates(name, class_rates(unseen > threshold, test.samples.is_hit))
        columns.append(unseen)
    return torch.stack(columns, 1)


def rendered(**settings) -> None:
    """The paper's protocol on two rendered matches of its size, tracked from the video alone."""
    train, test = (squash_match(frames, 10 + n) for n, frames in enumerate(PAPER_FRAMES))
    known = material(HitDetector(**settings), [(train, _plain(train.events))])
    known.trainer.fit()
    model = known.trainer.detector
    if model.settings.preset:
        unseen = material(model, [(test, _plain(test.events))]).tape
        scores, is_hit = scales(model, known.tape, unseen), unseen.samples.is_hit
        fusion = model.layers[0].scorer.fusion
        show_rates("fused, 20/80 holdout", fusion_holdout(scores, is_hit).mean(0))
        show_rates("fused, as saved", class_rates(fusion(scores)[:, 0] > 0, is_hit))

    peaks = model.spot(test, threshold=0)
    found = [peak for peak in peaks if peak.confidence >= model.threshold]
    f1 = torchspot.score([Comparison(_plain(test.events), found, fps=test.fps)]).total.f1
    print(f"  F1 {f1:.3f}")
    show_fifth(peaks, test, test.tracks.actors)
    for actor in test.tracks.actors:  # The paper observes one player.
        show_fifth(peaks, test, [actor])


def show_fifth(peaks: list[Event], match: SquashMatch, actors: Sequence[str]) -> None:
    """Fill 20% of the video with the likeliest peaks, each with the margin of a found hit."""
    peaks, hits = ([e for e in events if e.actor in actors] for events in (peaks, match.events))
    frames = match.frame_count()
    cuts = choose_cuts(peaks, np.arange(frames + 1) / match.fps, 0.2, "moments", margin_s=0.2)
    held = np.mean([any(a <= hit.start_frame <= b for a, b, _ in cuts) for hit in hits])
    share = sum(b - a + 1 for a, b, _ in cuts) / frames
    print(f"  {share:.3f} of the video holds {held:.3f} of the hits by {' and '.join(actors)}")


def _plain(hits: list[Event]) -> list[Event]:
    return [Event("hit", hit.start_frame, hit.end_frame, actor=hit.actor) for hit in hits]


def cgd(data: Path, **settings) -> None:
    """Each gesture's midpoint is an instant. The person stands still, so one window holds them."""
    examples = []
    for split in ("train", "test"):
        for video, gestures in read(data / f"cgd2011_devel01/{split}.csv"):
            centre = torch.tensor([159.5, 119.5]).expand(video.frame_count(), 2)
            middles = [(event.start_frame + event.end_frame) // 2 for event in gestures]
            hits = [Event("middle", frame, frame) for frame in middles]
            examples.append((Footage(video, ArrayRecording(centre)), hits))
    train, test = examples[::2], examples[1::2]
    known = material(HitDetector(scales=["fine"], window=240, **settings), train)
    known.trainer.fit()
    model = known.trainer.detector
    if model.settings.preset:
        scales(model, known.tape, material(model, test).tape)
    show_events(model, test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=[*TRACK_SETS, "venues", "rendered", "cgd"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments = parser.parse_args()
    for name, method in product(arguments.runs, arguments.methods):
        print(f"{name}, {method}", flush=True)
        settings = {"seed": arguments.seed, "preset": METHODS[method]}
        if name == "rendered":
            rendered(**settings)
        elif name in ("cgd", "venues"):
            {"cgd": cgd, "venues": venues}[name](Path(os.environ["TORCHSPOT_DATA"]), **settings)
        else:
            tracks(name, Path(os.environ["TORCHSPOT_DATA"]), **settings)


if __name__ == "__main__":
    main()
