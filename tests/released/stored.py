"""Opens what version 0.1.0 stored, through public names alone. `make.py` shares this."""

import io
import json
import lzma
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

import torchspot
from torchspot import ArrayRecording, Footage

FOLDER = Path(__file__).parent
TABLES = FOLDER / "tables"
SHIPPED = FOLDER.parents[1] / "checkpoints"

EVENT_FIELDS = (
    "label",
    "actor",
    "start_frame",
    "end_frame",
    "emitted_frame",
    "start_s",
    "end_s",
    "emitted_s",
    "confidence",
)


def own_modules(model):
    """Return new instances of the modules that a checkpoint holds only the weights of."""
    if model == "own_frontend":
        return {"frontend": nn.Sequential(nn.Linear(3, 8), nn.Tanh())}
    if model == "own_emissions":
        layers = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 12))
        return {"emissions": torchspot.Windowed(layers, 1, 1)}
    return {}


def load(model, scratch):
    """Open a stored checkpoint, or one that comes with the project."""
    path = SHIPPED / f"{model}.safetensors"
    if not path.exists():
        path = unpack(f"{model}.safetensors", scratch)
    return torchspot.load(path, **own_modules(model))


def unpack(name, scratch):
    (scratch / name).write_bytes(lzma.decompress((FOLDER / "models" / f"{name}.xz").read_bytes()))
    return scratch / name


@cache
def array(name):
    packed = (FOLDER / "inputs" / f"{name}.npy.xz").read_bytes()
    return np.load(io.BytesIO(lzma.decompress(packed)))


def filmed(frames):
    """Add a camera's noise, which would not compress. NumPy never changes `RandomState`."""
    noise = np.random.RandomState(0).randint(0, 5, (7, *frames.shape[1:])).astype(np.uint8)
    return np.minimum(frames, 250) + noise[np.arange(len(frames)) % len(noise)]


def match_tracks(points, channels=("x", "y", "image_x", "image_y")):
    return ArrayRecording(points, fps=25, channels=channels, actors=("1", "2"))


def uneven_signal():
    """Other channels in another order, at another and uneven rate, with blanks."""
    kept = np.flatnonzero(np.arange(len(array("signal"))) % 5 != 3)
    values = array("signal")[kept][:, [2, 0, 1, 0]]
    values[::37, 1] = np.nan
    return ArrayRecording(values, times=kept / 25, channels=["az", "ax", "ay", "other"])


RECORDINGS = {
    "signal": lambda: ArrayRecording(array("signal"), fps=25, channels=["ax", "ay", "az"]),
    "uneven_signal": uneven_signal,
    "tensor": lambda: torch.from_numpy(array("signal")),
    "pose_2d": lambda: torch.from_numpy(array("pose_2d")),
    "pose_3d": lambda: torch.from_numpy(array("pose_3d")),
    "hand": lambda: ArrayRecording(filmed(array("hand")), fps=25),
    "slow_near_hand": lambda: ArrayRecording(filmed(array("hand"))[:, 4:60, 12:84].copy(), fps=8),
    "mask": lambda: ArrayRecording(array("hand")[..., 0] > 128, fps=25),
    "tracks": lambda: match_tracks(array("tracks")),
    "match": lambda: ArrayRecording(filmed(array("match")), fps=25),
    "match_with_metres": lambda: Footage(RECORDINGS["match"](), match_tracks(match_points())),
    "match_with_pixels": lambda: Footage(
        RECORDINGS["match"](), match_tracks(match_points()[..., 2:], ("x", "y"))
    ),
}


def match_points():
    return array("tracks")[: len(array("match"))]


def rows(events):
    return [[asdict(event)[field] for field in EVENT_FIELDS] for event in events]


def facts(model):
    return {"labels": list(model.labels), "fps": model.fps, "least_delay": model.least_delay}


def meaning_of_labels(name):
    """Return the recordings that a table lists, each with its subject, tracks and events."""
    return [
        {
            "file": file.path.name,
            "subject": file.subject,
            "tracks": file.tracks and file.tracks.name,
            "events": rows(file.events),
        }
        for file in torchspot.read_labels(TABLES / name)
    ]


def meaning_of_tracks(name):
    recording = torchspot.open_recording(TABLES / name)
    frames = torch.cat([chunk[0] for chunk in recording.chunks()])
    return {
        "actors": list(recording.actors),
        "channels": list(recording.channels),
        "times": recording.times.tolist(),
        "frames": frames.double().round(decimals=4).nan_to_num(-1).tolist(),
    }


def expected(name):
    return json.loads((FOLDER / "expected" / f"{name}.json").read_text("utf-8"))
