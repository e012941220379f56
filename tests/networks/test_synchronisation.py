"""A training step never waits for a GPU, so the host can prepare the next batch meanwhile."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.gestures.toys import FPS, performance
from tests.hits.scenes import rally
from tests.waits import Waits
from torchspot import GestureSpotter, HitDetector, HMMBank
from torchspot.frontends.mask import MaskFrontEnd
from torchspot.frontends.motion import MotionFrontEnd
from torchspot.frontends.path import PathFrontEnd
from torchspot.frontends.pose import PoseFrontEnd
from torchspot.frontends.subject import SubjectFrontEnd
from torchspot.networks.training import TASK
from torchspot.ops.devices import upload

SIGNAL, LABELS = performance("abab", rest=10)
STEPS = 3


class TrainedError(Exception):
    """Ends `fit` once the network's steps are done."""


def waits_of_training(model, recording, labels, gpu):
    """Return the waits of all steps but the first, which sets the optimiser up."""

    def progress(task, done, total):
        if task == TASK and done == 1:
            waits.names.clear()
            if torch.cuda.is_available():  # This also sees what torch does below Python.
                torch.cuda.set_sync_debug_mode("error")
        if task == TASK and done == STEPS:
            raise TrainedError

    try:
        with Waits() as waits, pytest.raises(TrainedError):
            model.to(gpu).fit([recording], [labels], progress=progress)
    finally:
        if torch.cuda.is_available():
            torch.cuda.set_sync_debug_mode("default")
    return waits.names


def squares():
    """Return masks of a square that the signal moves."""
    offsets = torch.arange(24)[:, None] - 12 - 2 * SIGNAL[:, None, :2]
    x, y = (offsets.abs() < 4).unbind(2)
    return (y[:, :, None] & x[:, None]).byte() * 255


def spotter(**more):
    return GestureSpotter(FPS, training_steps=STEPS, folds=2, **more)


def neural(frontend):
    return spotter(emissions="neural", frontend=frontend)


CASES = {
    "signal": lambda: (spotter(emissions="neural"), SIGNAL, LABELS),
    "pose": lambda: (neural(PoseFrontEnd()), SIGNAL[:, None] + torch.randn(4, 3), LABELS),
    "path": lambda: (neural(PathFrontEnd()), SIGNAL.cumsum(0), LABELS),
    "shape": lambda: (neural(MaskFrontEnd()), squares(), LABELS),
    "moments": lambda: (neural(MaskFrontEnd(hu_order=3)), squares(), LABELS),
    "motion": lambda: (neural(MotionFrontEnd()), squares(), LABELS),
    "subject": lambda: (neural(SubjectFrontEnd()), squares(), LABELS),
    "own bank": lambda: (spotter(bank=HMMBank("ab", 4, 3, nn.Linear(3, 8))), SIGNAL, LABELS),
    "hits": lambda: (HitDetector(15, training_steps=STEPS), *rally(600, 0)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_training_step_never_waits(case, gpu):
    assert waits_of_training(*CASES[case](), gpu) == []


STALLS = {
    "a value": lambda x: bool(x[0] > 0),
    "an upload": lambda x: torch.ones(3).to(x),
    "pageable memory": lambda x: torch.ones(3).to(x, non_blocking=True),
    "a conversion": lambda x: torch.ones(3).double().pin_memory().to(x, non_blocking=True),
    "a constant": lambda x: x.new_tensor([1, 2]),
    "an array": lambda x: torch.as_tensor(np.ones(3), device=x.device),
    "a list of indices": lambda x: x[[0, 2]],
    "a mask": lambda x: x[x > 0],
    "an inverse": lambda x: x.diag().inverse(),
}


@pytest.mark.parametrize("stall", STALLS)
def test_each_kind_of_wait_is_counted(stall, gpu):
    values = torch.ones(3, device=gpu)
    with Waits() as waits:
        assert upload(np.ones((3, 2)).T, gpu, torch.float32).is_cuda
        assert not waits.names
        STALLS[stall](values)
    assert len(waits.names) == 1
