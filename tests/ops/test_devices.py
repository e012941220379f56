import pytest
import torch

from tests.mock_gpu import mock_gpu
from torchspot import GestureSpotter, InputError
from torchspot.ops.devices import chosen_device

TOO_OLD = "CUDA error: no kernel image is available for execution on the device\nSearch for it."


@pytest.fixture
def machine(monkeypatch):
    """Give the machine a GPU for each entry, which says whether this torch has code for it."""

    def equip(*works):
        def ones(*shape, device):
            if device.index >= len(works):
                raise RuntimeError("CUDA error: invalid device ordinal")
            if not works[device.index]:
                raise RuntimeError(TOO_OLD)
            return torch.zeros(*shape)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(works))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(works))
        monkeypatch.setattr(torch, "ones", ones)

    monkeypatch.delenv("LOCAL_RANK", raising=False)
    return equip


@pytest.mark.parametrize(
    ("gpus", "wanted", "chosen"),
    [
        ([], None, "cpu"),
        ([True], None, "cuda:0"),
        ([True], "cpu", "cpu"),
        ([False, True], None, "cuda:1"),
        ([False, True], "cuda", "cuda:1"),
        ([True, True], torch.device("cuda:1"), "cuda:1"),
    ],
)
def test_a_working_gpu_is_the_default(machine, gpus, wanted, chosen, caplog):
    machine(*gpus)
    assert chosen_device(wanted) == torch.device(chosen) and not caplog.messages


def test_each_process_of_torchrun_takes_its_own_gpu(machine, monkeypatch):
    machine(True, True)
    for rank, index in enumerate([0, 1, 0]):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        assert chosen_device().index == index


def test_a_gpu_that_is_too_old_is_passed_over_or_refused(machine, caplog):
    machine(False)
    assert chosen_device() == torch.device("cpu")
    assert "no kernel image" in caplog.text and "The CPU computes" in caplog.text
    with pytest.raises(InputError, match=r"no kernel image .* device\. Use --device cpu"):
        chosen_device("cuda")


@pytest.mark.parametrize("name", ["mps", "meta", "xpu:0", "gpu", "", "cuda:x", "cuda:-1"])
def test_other_devices_are_refused(name):
    with pytest.raises(InputError, match="cpu, cuda or cuda:N"):
        chosen_device(name)


def test_a_detector_refuses_to_move_to_another_device():
    spotter = GestureSpotter()
    with pytest.raises(InputError, match="does not run on 'meta'"):
        spotter.to("meta")
    assert spotter.device.type == "cpu"


def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="cannot compute on cuda:99"):
        chosen_device("cuda:99")


def test_the_mock_is_accepted():
    with mock_gpu() as gpu:
        assert chosen_device(gpu) == gpu
