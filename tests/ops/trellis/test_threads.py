import pytest
import torch

from torchspot.ops.trellis import cpu, trellis


@pytest.mark.parametrize("options", [{"entry": "coupled"}, {"semiring": "log"}])
def test_threads_share_the_streams_without_changing_a_bit(options, monkeypatch):
    emissions, transitions = torch.randn(5, 30, 3, 4), torch.randn(3, 4, 3)
    lengths = torch.tensor([30, 1, 17, 0, 29])
    alone = trellis(emissions, transitions, lengths=lengths, **options)
    monkeypatch.setattr(cpu, "WORK_A_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    shared = trellis(emissions, transitions, lengths=lengths, **options)
    assert all(map(torch.equal, (*alone[:3], *alone.state), (*shared[:3], *shared.state)))
