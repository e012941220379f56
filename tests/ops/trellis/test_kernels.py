"""The reference, the Numba kernel and the Triton kernel are one recursion."""

import math
import re
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from tests.ops.trellis.cases import MODES, bank, padded, with_gradients
from torchspot.ops.trellis import forward_score, trellis

COUPLED = {"semiring": "max", "entry": "coupled"}
N2 = {"semiring": "max", "normalisation": "path", "entry": "weight"}


def case(mode, name, models, states, dtype=torch.float32, lengths=(6, 0, 3), shared=False):
    return pytest.param(mode, models, states, dtype, lengths, shared, id=name)


@pytest.mark.parametrize(
    ("mode", "models", "states", "dtype", "lengths", "shared"),
    [
        *(case(*mode.values, f"{mode.id}-float32", 5, 9) for mode in MODES),
        *(
            case(*mode.values, f"{mode.id}-float64-shared", 3, 5, torch.float64, (4, 2), True)
            for mode in MODES
        ),
        case(COUPLED, "one state", 1, 1),
        case(N2, "two states", 33, 2),
        case(COUPLED, "the paper's bank", 12, 25, lengths=(15,)),
        case(N2, "several programs", 259, 3, lengths=(4, 2)),
    ],
)
def test_kernels_equal_the_reference(on_kernel, mode, models, states, dtype, lengths, shared):
    lengths, batch = torch.tensor(lengths), len(lengths)
    sources = 1 if shared else batch
    counts = torch.randint(1, states + 1, (sources, models))
    counts[0, 0] = states
    emissions, transitions = bank(sources, max(lengths) + 1, models, states, dtype)
    weights = torch.randn(batch, models, dtype=dtype)
    if mode["semiring"] == "max":  # Whole numbers make ties, which must all fall the same way.
        emissions, transitions, weights = emissions.round(), transitions.round(), weights.round()
    for values in (emissions, transitions):
        values[torch.rand_like(values) < 0.05] = -math.inf
    inputs = padded(emissions, transitions, counts, lengths[:sources])
    options = mode | {
        "state_counts": counts,
        "lengths": lengths,
        "entry_weight": weights,
        "constant_length": torch.tensor([2.5, 7, 0])[-batch:],
        "beam": 1 + 1e-9,  # Float32 cannot tell it from a whole number.
        "keep_history": not shared,
        "keep_backpointers": not shared,
    }
    exact = {"rtol": 0, "atol": 0} if mode["semiring"] == "max" else {}
    state = None
    for _ in range(2):
        expected = trellis(*inputs, state, **options, backend="reference")
        actual = on_kernel(trellis, *inputs, state, **options)
        assert_close(actual, expected, check_device=False, **exact)
        state = expected.state


@pytest.mark.parametrize(
    ("models", "states", "dtype"),
    [
        (1, 1, torch.float64),
        (3, 5, torch.float64),
        (2, 33, torch.float32),
        (1, 300, torch.float32),
    ],
)
def test_gradients_equal_the_reference(on_kernel, models, states, dtype):
    lengths, counts = torch.tensor([19, 0, 1, 4]), torch.randint(1, states + 1, (4, models))
    counts[0, 0] = min(states, 33)
    emissions, transitions = bank(4, 20, models, states, dtype)
    emissions[torch.rand_like(emissions) < 0.03] = -math.inf
    inputs = padded(emissions, transitions, counts, lengths)
    options = {"state_counts": counts, "lengths": lengths}
    gradients = partial(with_gradients, forward_score)
    expected = gradients(*inputs, **options, backend="reference")
    assert_close(on_kernel(gradients, *inputs, **options), expected, check_device=False)
    assert expected[1].any()


def test_nan_counts_only_in_its_own_model_and_where_a_path_reaches_it(on_kernel):
    emissions, transitions = bank(1, 6, 3, 3, torch.float32)
    clean = forward_score(emissions, transitions)
    emissions[0, 2, 0, 1] = emissions[0, 0, 2, 2] = math.nan
    scores, by_emission, _ = on_kernel(
        partial(with_gradients, forward_score), emissions, transitions
    )
    assert scores[0, 0].isnan() and by_emission[:, :, 1:].isfinite().all()
    assert_close(scores[:, 1:], clean[:, 1:], check_device=False)


@pytest.mark.parametrize(
    ("mode", "dtype"),
    [
        *(pytest.param(*mode.values, torch.float32, id=mode.id) for mode in MODES),
        pytest.param(N2, torch.float64, id="N2-float64"),
        pytest.param(COUPLED | {"semiring": "log"}, torch.float64, id="log-float64"),
    ],
)
def test_triton_compiles_for_hopper_without_spills(mode, dtype, built_for_hopper):
    from torchspot.ops.trellis import cuda

    keep = mode["entry"] == "first" or dtype == torch.float64
    options = mode | {"keep_history": keep, "keep_backpointers": keep, "backend": "cuda"}
    ptx = built_for_hopper(cuda._solve, lambda: trellis(*bank(2, 3, 12, 25, dtype), **options))
    if mode["semiring"] == "max":  # The interpreter would not show these roundings.
        assert not re.search(r"\b(fma\.|div\.full|div\.approx)", ptx)


def test_triton_compiles_the_pass_that_keeps_scores_for_a_gradient(built_for_hopper):
    from torchspot.ops.trellis import cuda

    emissions, transitions = bank(2, 3, 12, 25, torch.float32)
    transitions.requires_grad_()
    ptx = built_for_hopper(
        cuda._solve, lambda: forward_score(emissions, transitions, backend="cuda")
    )
    assert "add.rn.f64" in ptx


@pytest.mark.parametrize("states", [25, 2048])
def test_triton_compiles_the_way_back(states, built_for_hopper):
    from torchspot.ops.trellis.backward import cuda
    from torchspot.ops.trellis.backward.operator import retrace

    scores, counts = torch.zeros(2, 3, states, 12).double(), torch.ones(2, 12).int()
    trace = [scores, scores, counts, counts[:, 0], counts.float()]
    assert "add.f64" in built_for_hopper(cuda._solve, lambda: retrace(trace, "cuda"))
