"""A fitted detector's scores as one graph of `torch.export` or `torch.compile`."""

import io
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from tests.gestures.toys import LABELS, TRAINING, fit, fitted
from tests.hits.scenes import rally
from torchspot import load, save

CHECKPOINTS = Path(__file__).parents[2] / "checkpoints"
SKELETON = torch.tensor([[0.0, 0, 1], [1, 0, 0], [0, 2, 0], [1, 1, 1]])
FREE = {0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO}


def batch_of(recording, count, time):
    batch = torch.stack([recording[7 * number :][:time] for number in range(count)])
    batch[-1, 40:43] = torch.nan
    return batch


def pose_with_a_state():
    pose = TRAINING[:, None] * SKELETON + SKELETON
    return fit([pose], [LABELS], features="pose", kinds={"a": "state"}, stride=2), pose


def model_and_recording(kind):
    if kind == "hits":
        return load(CHECKPOINTS / "squash_hits.safetensors"), rally(600, 0)[0]
    if kind == "path":
        return fit([TRAINING.cumsum(0)], [LABELS], features="path"), TRAINING.cumsum(0)
    return pose_with_a_state() if kind == "pose" else (fitted(kind), TRAINING)


@pytest.mark.parametrize("kind", ["neural", "N2", "pose", "path"])
def test_an_exported_detector_scores_batches_of_any_size(kind, real_device, tmp_path):
    model, recording = model_and_recording(kind)
    save(model, tmp_path / "model")
    model, recording = load(tmp_path / "model", real_device), recording.to(real_device)
    example = batch_of(recording, 2, 60), torch.tensor([60, 41], device=real_device)
    program = torch.export.export(model, example, dynamic_shapes=(FREE, {0: FREE[0]}))
    if kind == "N2":
        torch.export.save(program, file := io.BytesIO())
        program = torch.export.load(file)
    for lengths in [97, 50, 0], [200]:
        batch = batch_of(recording, len(lengths), lengths[0])
        given = batch, torch.tensor(lengths, device=real_device)
        assert_close(program.module()(*given), model(*given), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("kind", ["gaussian", "hits", "path"])
def test_a_detector_compiles_to_one_graph(kind):
    model, recording = model_and_recording(kind)
    batch, compiled = (
        batch_of(recording, 2, 90),
        torch.compile(model, backend="eager", fullgraph=True),
    )
    assert_close(compiled(batch), model(batch), rtol=1e-4, atol=1e-3)
