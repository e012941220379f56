"""The reference, the Numba kernel and the Triton kernel are one recursion."""

import math
import re
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from tests.ops.trellis.cases import MODES, bank, padded
from torchspot.ops.trellis import trellis

COUPLED = {"semiring": "max", "entry": "coupled"}
N2 = {"semiring": "max", "normalisation": "path", "entry": "weight"}


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def kernel(request):
    """`trellis` on one backend. With no GPU, Triton's interpreter stands in."""
    backend = request.param
    if backend == "cuda":
        pytest.importorskip("triton")
    if backend == "cpu" or torch.cuda.is_available():
        yield lambda emissions, transitions, state, **options: trellis(
            emissions.to(backend), transitions.to(backend), state, **options, backend=backend
        )
        return
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:  # Triton reads this when it is imported.
            patch.setenv("TRITON_INTERPRET", "1")
            patch.setenv("PYTHONWARNINGS", "ignore::RuntimeWarning")  # NumPy, on log(0).
            pool.submit(int).result()
        yield lambda *args, **options: pool.submit(
            trellis, *args, **options, backend=backend
        ).result()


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
        case(COUPLED, "too many models for a program", 259, 3),
        case(N2, "too many states for a program", 1, 3601),
    ],
)
def test_kernels_equal_the_reference(kernel, mode, models, states, dtype, lengths, shared):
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
        assert_close(kernel(*inputs, state, **options), expected, check_device=False, **exact)
        state = expected.state


@pytest.mark.parametrize(
    ("mode", "dtype"),
    [
        *(pytest.param(*mode.values, torch.float32, id=mode.id) for mode in MODES),
        pytest.param(N2, torch.float64, id="N2-float64"),
        pytest.param(COUPLED | {"semiring": "log"}, torch.float64, id="log-float64"),
    ],
)
def test_triton_compiles_for_hopper_without_spills(mode, dtype, monkeypatch, tmp_path):
    triton = pytest.importorskip("triton")
    from torchspot.ops.trellis import cuda

    hopper = SimpleNamespace(
        get_current_device=lambda: "hopper",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: triton.backends.compiler.GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr("triton.runtime.jit.driver", SimpleNamespace(active=hopper))
    run, binary = cuda._solve.run, tmp_path / "kernel.cubin"

    def build(*args, **options):
        code = run(*args, **options | {"warmup": True}).asm
        binary.write_bytes(code["cubin"])
        if mode["semiring"] == "max":  # The interpreter would not show these roundings.
            assert not re.search(r"\b(fma\.|div\.full|div\.approx)", code["ptx"])

    monkeypatch.setattr(cuda._solve, "run", build)
    keep = mode["entry"] == "first" or dtype == torch.float64
    inputs = bank(2, 3, 12, 25, dtype)
    trellis(*inputs, **mode, keep_history=keep, keep_backpointers=keep, backend="cuda")
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary])
    assert b"STACK:0 " in usage
