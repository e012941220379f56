"""Recordings and labels in the form that the searches of Perš et al. take."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from torchspot.events import Event
from torchspot.hits.detector import HitDetector
from torchspot.hits.settings import HitSettings
from torchspot.hits.tape import HitTape
from torchspot.hits.trainer import RacketTrainer
from torchspot.progress import Progress, silent
from torchspot.recording import Source


class Material(NamedTuple):
    """The hits as a flat `tape`, and a `trainer` whose `fit` needs no second reading."""

    tape: HitTape
    trainer: RacketTrainer


def read_material(
    recordings: Sequence[Source],
    labels: Sequence[Sequence[Event]],
    settings: HitSettings,
    *,
    fps: float | None = None,
    subjects: Sequence[str | None] | None = None,
    device: torch.device | str = "cpu",
    progress: Progress = silent,
) -> Material:
    """Read each recording once, at `fps` or else at the recordings' usual rate."""
    detector = HitDetector(fps, **dict(settings)).to(device)
    trainer = detector.trainer.of(detector, recordings, labels, subjects, progress)
    return Material(trainer.tape(trainer.hits()), trainer)
