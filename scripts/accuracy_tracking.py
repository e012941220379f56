"""Print the tracker's accuracy on PETS 2009 S2.L1 and on rendered squash matches."""

import argparse
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from torchspot.evaluation.tracks import TrackScore, score_tracks
from torchspot.io.recordings import open_recording
from torchspot.synthetic.match import squash_match
from torchspot.tracking import track

TUNED_FRAMES = 300
"""Most defaults were chosen on these first frames of PETS and on rendered seeds 0 and 1.

The rule for those who leave the picture came from errors in all of it.
"""

BODY_PIXELS = 16
"""The side of a rendered player's true box: about 0.45 m, the closest that the two come."""


def show(name: str, score: TrackScore, note: str = "") -> None:
    print(f"{name:32}", *(f"{key} {x:.3f} " for key, x in asdict(score).items()), note)


def pets(folder: Path, device: str) -> None:
    boxes = torch.cat([chunk.frames for chunk in open_recording(folder / "tracks.csv").chunks()])
    found = track(open_recording(folder / "video.avi"), device=device).positions()
    parts = {
        "whole": slice(None),
        "tuned on": slice(TUNED_FRAMES),
        "rest": slice(TUNED_FRAMES, None),
    }
    for name, part in parts.items():
        show(f"PETS, {name}", score_tracks(boxes[part, :, :2], boxes[part, :, 2:], found[part]))


def rendered(frames: int, seed: int, device: str) -> None:
    match = squash_match(frames, seed)
    tracks = track(match, players=2, court="squash", marks=match.marks, device=device)
    truth, found = np.asarray(match.tracks.frames), tracks.positions().numpy()
    error = np.nanmedian(np.linalg.norm((found - truth)[..., :2], axis=-1))
    note = f"median error {error:.2f} m, {len(tracks.doubts())} doubts"
    show(
        f"Rendered match, seed {seed}",
        score_tracks(truth[..., 2:], BODY_PIXELS, found[..., 2:]),
        note,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds pets2009_s2l1")
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, nargs="*", default=[101, 102, 103])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.data:
        pets(options.data / "pets2009_s2l1", options.device)
    for seed in options.seeds:
        rendered(options.frames, seed, options.device)
