"""A GPU whose Triton kernel is absent, broken, wrong or too small still gives the right scores."""

import sys
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from tests.ops.trellis.cases import bank, passes_trials
from torchspot import InputError
from torchspot.ops.trellis import Topology, backends, contract, cpu, operator, reference, trellis
from torchspot.ops.trellis.backward import cpu as backward_cpu
from torchspot.ops.trellis.backward import operator as backward_operator
from torchspot.ops.trellis.backward import reference as backward_reference
from torchspot.ops.trellis.variants import Backward, Forward

KERNELS = "torchspot.ops.trellis.cuda", "torchspot.ops.trellis.backward.cuda"
SINGLE, DOUBLE = torch.float32, torch.float64
VARIANTS = [
    Forward(25, 12, SINGLE, SINGLE, False, contract.UNNORMALISED, contract.COUPLED, False, False),
    Forward(1, 1, SINGLE, SINGLE, False, contract.UNNORMALISED, contract.FIRST_FRAME, False, True),
    Forward(2, 5, SINGLE, SINGLE, False, contract.PATH_LENGTH, contract.FIXED_WEIGHT, False, False),
    Forward(
        3, 2, DOUBLE, DOUBLE, False, contract.CONSTANT_LENGTH, contract.FIXED_WEIGHT, True, True
    ),
    Forward(56, 1, SINGLE, DOUBLE, True, contract.UNNORMALISED, contract.FIRST_FRAME, True, False),
    Backward(56, 1, SINGLE, DOUBLE),
    Backward(2, 3, DOUBLE, DOUBLE),
]


@pytest.fixture(autouse=True)
def first_use():
    def forget():
        backends._triton_works.cache_clear()
        backends._tell.cache_clear()
        backends._module.cache_clear()
        backends._given_up.clear()

    forget()
    yield
    forget()


def both_ways(device, backend, models=3, states=4, entry=contract.FIRST_FRAME):
    """Call the operators' bodies, since torch's dispatcher sees through the mock."""
    torch.manual_seed(0)
    emissions, transitions = bank(2, 6, models, states, device=device)
    arrivals, last_states = Topology.of(transitions)
    lengths, ones = torch.tensor([6, 4], device=device).int(), torch.ones_like(emissions[:, 0].mT)
    inputs = [emissions.mT, arrivals, last_states, lengths, ones[:, 0], ones[:, 0, 0]]
    state = [-torch.inf * ones, 0 * ones.int()]
    solution = operator.direct_recursion(inputs + state, True, 0, entry, 1.0, True, False, backend)
    trace = [solution[3], arrivals, last_states.expand(2, -1), lengths, ones[:, 0]]
    results = [solution[0], solution[-2], *backward_operator._retrace(trace, backend)]
    assert {result.device.type for result in results} == {torch.device(device).type}
    return [result.cpu() for result in results]


def wrapped(solve, calls):
    def spy(given, filled):
        calls.append(filled[0].device.type)
        solve(given, filled)

    return spy


def no_compiler(given, filled):
    raise RuntimeError("Failed to find C compiler.\nPlease specify one.")


def slightly_wrong(solve, given, filled):
    solve(given, filled)
    filled[0][0, 1] += 0.01


def stand_ins(fault):
    solvers = reference.solve, backward_reference.solve
    return {
        "cannot be imported": [None, None],
        "C compiler and Python's headers": 2 * [SimpleNamespace(solve=no_compiler)],
        "disagrees": [SimpleNamespace(solve=partial(slightly_wrong, s)) for s in solvers],
    }[fault]


@pytest.fixture
def host_calls(monkeypatch):
    calls = []
    for module in cpu, backward_cpu:
        monkeypatch.setattr(module, "solve", wrapped(module.solve, calls))
    return calls


@pytest.mark.parametrize(
    "fault", ["cannot be imported", "C compiler and Python's headers", "disagrees"]
)
def test_numba_stands_in_and_the_user_is_told_once(fault, gpu, host_calls, monkeypatch, caplog):
    for name, stand_in in zip(KERNELS, stand_ins(fault), strict=True):
        monkeypatch.setitem(sys.modules, name, stand_in)
    for states in 4, 4, 5:
        assert_close(both_ways(gpu, "auto", 3, states), both_ways("cpu", "reference", 3, states))
    assert host_calls == 6 * ["cpu"]
    (told,) = (message for message in caplog.messages if "The CPU runs" in message)
    assert fault in told and "\n" not in told


def test_a_wrong_way_back_is_caught_by_itself(gpu, host_calls, monkeypatch):
    monkeypatch.setitem(sys.modules, KERNELS[0], reference)
    monkeypatch.setitem(sys.modules, KERNELS[1], stand_ins("disagrees")[1])
    assert_close(both_ways(gpu, "auto"), both_ways("cpu", "reference"))
    assert host_calls == ["cpu"]


def test_a_sound_kernel_is_tried_once_with_a_word_on_the_pause(
    gpu, host_calls, monkeypatch, caplog
):
    calls = []
    for name, module in zip(KERNELS, (reference, backward_reference), strict=True):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(solve=wrapped(module.solve, calls)))
    for _ in range(3):
        both_ways(gpu, "auto")
    assert calls == (2 + 3 * 2) * ["cuda"] and not host_calls
    assert len(caplog.messages) == 1 and "seconds to build" in caplog.text


def test_only_a_bank_that_is_too_large_leaves_the_gpu(gpu, host_calls, monkeypatch, caplog):
    pytest.importorskip("triton")
    for _ in range(2):
        sizes = {"models": 1, "states": 2049, "entry": contract.COUPLED}
        assert_close(both_ways(gpu, "auto", **sizes), both_ways("cpu", "reference", **sizes))
    assert host_calls == 4 * ["cpu"] and caplog.text.count("too many states") == 1
    with pytest.raises(ValueError, match="259 models of 3 states"):
        trellis(*bank(1, 2, 259, 3), entry="coupled", backend="cuda")
    monkeypatch.setitem(sys.modules, KERNELS[0], reference)
    assert backends.solver(VARIANTS[0], "auto", gpu) == (reference.solve, gpu)


def test_the_cpu_kernel_can_be_asked_for_on_a_gpu(gpu):
    assert_close(both_ways(gpu, "cpu"), both_ways("cpu", "reference"))


def test_other_devices_are_refused():
    with pytest.raises(InputError, match="does not run on 'mps'"):
        backends.solver(Backward(4, 3, SINGLE, DOUBLE), "auto", torch.device("mps"))


@pytest.mark.parametrize("on_kernel", ["cuda"], indirect=True)
def test_the_real_kernels_pass_their_trials(on_kernel):
    assert all(on_kernel(passes_trials, *bank(1, 1, 1, 1), VARIANTS))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_trial_has_paths_to_compare(variant):
    given, filled = variant.sample(backends.HOST)
    backends._module(variant, "reference").solve(given, filled)
    assert filled[0][0].isfinite().all() and filled[0][0].flatten(1).any(1).all()
