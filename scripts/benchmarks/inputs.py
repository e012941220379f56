"""Made-up gestures, and rendered files of every kind at a small size or a multiple of it."""

from pathlib import Path

import numpy as np
import torch

from torchspot import Event, LabelledFile, write_events
from torchspot.io.video.h264 import write_video
from torchspot.synthetic.hands import hand_stream
from torchspot.synthetic.match import squash_match

MODELS, STATES, FEATURES = 12, 25, 7
LABELS = [f"gesture {model:02}" for model in range(MODELS)]
FPS = 50

DECISIONS = {
    "entry_spread": list(range(0, 40, 4)),
    "smoothing_before": list(range(0, 50, 10)),
    "peak_before": [15, 30],
    "peak_after": [1, 3],
    "least_distance": list(range(10, 85, 15)),
    "relative_threshold": (np.arange(1, 11) / 20).tolist(),
}
"""A grid for the preset morguet-lang."""

SEED = 910
"""No default was chosen on inputs with this seed."""


def gesture_stream(gestures: int, seed: int) -> tuple[torch.Tensor, list[Event]]:
    """Return noisy curves of 70 frames, each after a pause of 105, as in the paper's streams."""
    shapes = np.random.default_rng(0).normal(size=(MODELS, 6, FEATURES))
    random = np.random.default_rng(seed)
    signal = 0.3 * random.normal(size=(175 * gestures, FEATURES))
    events = []
    for number in range(gestures):
        model, start = number % MODELS, 175 * number + 105
        places = 5 * np.linspace(0, 1, 70) ** random.uniform(0.8, 1.25)
        curves = [np.interp(places, range(6), keys) for keys in shapes[model].T]
        signal[start : start + 70] += np.stack(curves, 1)
        events.append(Event(LABELS[model], start, start + 69))
    return torch.from_numpy(signal).float(), events


def write_inputs(folder: Path, scale: int) -> None:
    """Write each kind of recording as `KIND.*`, and its labels as `KIND.labels.csv`."""
    folder.mkdir()

    def label(name: str, events: list[Event]) -> None:
        path = folder / name
        write_events([LabelledFile(path, list(events))], path.with_suffix(".labels.csv"))

    signal, events = gesture_stream(48 * scale, SEED)
    header = ",".join(f"channel_{number}" for number in range(signal.shape[1]))
    np.savetxt(folder / "signal.csv", signal, "%.5f", ",", header=header, comments="")
    label("signal.csv", events)
    generator = torch.Generator().manual_seed(SEED)
    body = torch.randn(1 + signal.shape[1], 60, generator=generator)
    np.save(folder / "pose.npy", (body[0] + 0.1 * signal @ body[1:]).view(-1, 20, 3))
    label("pose.npy", events)
    np.save(folder / "path.npy", signal[:, :2].cumsum(0))
    label("path.npy", events)
    np.save(folder / "taps.npy", signal)
    label("taps.npy", [Event(e.label, e.end_frame, e.end_frame) for e in events])

    hands = hand_stream(scale, SEED)
    write_video(folder / "hand.mp4", (chunk.frames for chunk in hands.chunks()), hands.fps)
    label("hand.mp4", hands.events)
    masks = [
        hands.masks(start, start + 500)[:, ::2, ::2] for start in range(0, hands.frame_count(), 500)
    ]
    np.save(folder / "mask.npy", torch.cat(masks))
    label("mask.npy", hands.events)

    match = squash_match(1000 * scale, SEED)
    write_video(folder / "match.mp4", (chunk.frames for chunk in match.chunks()), match.fps)
    label("match.mp4", match.events)
    match = squash_match(4000 * scale, SEED)
    places = np.asarray(match.tracks.frames[..., :2])
    frames, actors = np.indices(places.shape[:2]).reshape(2, -1)
    table = np.column_stack([frames, actors + 1, places.reshape(-1, 2)])
    np.savetxt(
        folder / "tracks.csv", table, "%d,%d,%.3f,%.3f", header="frame,actor,x,y", comments=""
    )
    label("tracks.csv", match.events)
