"""What a bank does differently, or must not do, on a GPU."""

import random

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.hmm.banks import KINDS, Convolution, random_bank
from tests.waits import Waits
from torchspot import HMMBank, InputError, Windowed
from torchspot.hmm import sequence
from torchspot.hmm.contextual import check_framewise


def test_chains_have_few_sizes_and_the_same_loss(gpu, monkeypatch):
    def loss_and_gradient(device):
        features = values.to(device).detach().requires_grad_()
        loss = bank.to(device).sequence_loss(features, targets)
        return loss.detach().cpu(), torch.autograd.grad(loss, features)[0].cpu()

    def spy(emissions, *rest, **options):
        sizes[emissions.device.type].add(emissions.shape[-1])
        return score(emissions, *rest, **options)

    score, sizes = sequence.forward_score, {"cpu": set(), "cuda": set()}
    monkeypatch.setattr(sequence, "forward_score", spy)
    bank, values = (
        HMMBank("ab", [4, 9], 2, nn.Linear(2, 18)).double(),
        torch.randn(2, 150, 2).double(),
    )
    for count in range(0, 22, 2):
        targets = [random.Random(0).choices("ab", k=count), ["a"]]
        assert_close(loss_and_gradient(gpu), loss_and_gradient("cpu"))
    assert len(sizes["cpu"]) == 11 and sizes["cuda"] == {56, 112, 224}


@pytest.mark.parametrize("kind", KINDS)
def test_scores_and_losses_never_wait(kind, gpu):
    bank, features = random_bank(kind).to(gpu), torch.randn(2, 9, 2, device=gpu)
    lengths = torch.tensor([9, 5])
    with Waits() as waits:
        bank(features, lengths).sum().backward()
        bank.sequence_loss(features, [["a", "b"], []], lengths).backward()
        bank.classify(features, lengths)
        bank.posteriors([features[0], features[1, :5]])
    assert waits.names == []


class Tensorcore(Convolution):
    """Rounds long float32 inputs to ten bits, as cuDNN does with the kernels that it picks."""

    def forward(self, features):
        if features.dtype == torch.float32 and features.shape[1] > 40:
            features = features.half().float()
        return 30 * super().forward(features)


def test_the_look_ahead_is_judged_beyond_the_rounding_of_tf32(device):
    module, frame = Tensorcore(8, 6).to(device), torch.empty(8, device=device)
    noise = torch.randn(1, 64, 8, device=device)
    assert not torch.allclose(module(noise)[:, :30], module(noise[:, :32])[:, :30], 1e-3, 1e-3)
    check_framewise(Windowed(module, 2, 2), frame)
    assert module.weight.dtype == torch.float32
    with pytest.raises(InputError, match="Windowed"):
        check_framewise(Windowed(module, 2, 1), frame)
