import pytest
import torch

from tests.ops.trellis.cases import bank, with_gradients
from torchspot.ops.trellis import forward_score, threads, trellis


@pytest.fixture
def three_threads(monkeypatch):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield lambda: monkeypatch.setattr(threads, "WORK_A_THREAD", 1)
    torch.set_num_threads(before)


def test_threads_share_the_streams_without_changing_a_bit(three_threads):
    inputs, lengths = bank(5, 30, 3, 4, torch.float32), torch.tensor([30, 1, 17, 0, 29])

    def results():
        output = trellis(*inputs, lengths=lengths, entry="coupled")
        return *output[:3], *output.state, *with_gradients(forward_score, *inputs, lengths=lengths)

    alone = results()
    three_threads()
    assert all(map(torch.equal, alone, results()))


def test_a_failure_on_any_thread_reaches_the_caller(three_threads):
    def kernel(first, stop):
        if first <= 40 < stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.share_streams(kernel, (), 50, 1 << 30)
