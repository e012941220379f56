import pytest
import torch

from torchspot.ops.random import dropout_mask, normal


def test_draws_have_their_moments_and_are_the_same_on_every_device(device):
    def draw(like):
        generator = torch.Generator().manual_seed(0)
        return normal((40_000,), 2, generator, like), dropout_mask((40_000,), 0.2, generator, like)

    like = torch.zeros((), dtype=torch.float64, device=device)
    noise, mask = draw(like)
    assert {(t.dtype, t.device) for t in (noise, mask)} == {(like.dtype, like.device)}
    assert noise.std().item() == pytest.approx(2, rel=0.02)
    assert mask.mean().item() == pytest.approx(1, rel=0.01)
    assert mask.unique().tolist() == [0, 1.25]
    assert torch.equal(noise.cpu(), draw(like.cpu())[0])
