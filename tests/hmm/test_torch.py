"""A bank inside torch's own machinery."""

import copy
import io
import multiprocessing
import os
import sys

import pytest
import torch
from torch import distributed, nn
from torch.testing import assert_close
from torch.utils.data import DataLoader

from tests.hmm.banks import KINDS, random_bank

TARGETS = [["a"], ["b", "a"]]


class Loss(nn.Module):
    def __init__(self, *kinds):
        super().__init__()
        self.network, self.banks = nn.Linear(2, 2), nn.ModuleList(map(random_bank, kinds))

    def forward(self, batch, targets):
        return sum(bank.sequence_loss(self.network(batch), targets) for bank in self.banks)


def descend(model, optimiser, batches, targets=TARGETS):
    for batch in batches:
        optimiser.zero_grad()
        model(batch, targets).backward()
        optimiser.step()


@pytest.mark.parametrize("kind", KINDS)
def test_autocast_keeps_the_trellis_in_float32(kind, real_device):
    bank, batch = random_bank(kind).to(real_device), torch.randn(2, 9, 2, device=real_device)
    with torch.autocast(real_device.type, torch.bfloat16):
        scores, loss = bank(batch), bank.sequence_loss(batch, TARGETS)
    assert scores.dtype == loss.dtype == torch.float32
    if kind in ("gaussian", "semicontinuous"):
        assert_close(scores, bank(batch))
    loss.backward()
    assert all(p.grad.isfinite().all() for p in bank.parameters() if p.requires_grad)


def test_compiled_loss_and_gradients_equal_eager_ones(real_device):
    model, batch = Loss("gaussian").to(real_device), torch.randn(2, 9, 2, device=real_device)
    losses = torch.compile(model, backend="aot_eager")(batch, TARGETS), model(batch, TARGETS)
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in losses))


def test_resumed_training_equals_uninterrupted_training():
    batches, model, resumed = torch.randn(4, 2, 9, 2), Loss(*KINDS), Loss(*KINDS)
    optimiser, new_optimiser = (torch.optim.Adam(m.parameters()) for m in (model, resumed))
    descend(model, optimiser, batches[:2])
    torch.save([model.state_dict(), optimiser.state_dict()], file := io.BytesIO())
    descend(model, optimiser, batches[2:])
    file.seek(0)
    for target, state in zip((resumed, new_optimiser), torch.load(file), strict=True):
        target.load_state_dict(state)
    descend(resumed, new_optimiser, batches[2:])
    assert_close(resumed.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_classifies_in_a_data_loader_worker(method):
    bank, batch = random_bank("gaussian"), torch.randn(5, 9, 2)
    expected = bank.classify(batch)
    options = {"num_workers": 1, "multiprocessing_context": method, "timeout": 120}
    loader = DataLoader([batch], batch_size=None, collate_fn=bank.classify, **options)
    assert_close(list(loader), [expected])


def replica(rank, model, batches, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", (folder / "meeting").as_uri(), world_size=2, rank=rank)
    own = slice(rank, rank + 1)
    parallel = nn.parallel.DistributedDataParallel(model)
    descend(parallel, torch.optim.SGD(model.parameters(), 0.1), batches[:, own], TARGETS[own])
    torch.save(model.state_dict(), folder / f"{rank}.pt")
    distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and the interface lo")
@pytest.mark.skipif(torch.cuda.is_available(), reason="autograd's GPU threads forbid a fork")
def test_two_processes_train_as_one_does_on_both_halves(tmp_path):
    model, batches = Loss(*KINDS), torch.randn(3, 2, 9, 2)
    alone = copy.deepcopy(model)
    descend(alone, torch.optim.SGD(alone.parameters(), 0.1), batches)
    torch.multiprocessing.start_processes(
        replica, (model, batches, tmp_path), 2, start_method="fork"
    )
    for rank in range(2):
        assert_close(torch.load(tmp_path / f"{rank}.pt"), alone.state_dict())
