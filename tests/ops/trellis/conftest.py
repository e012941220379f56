import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import pytest
import torch


@pytest.fixture(scope="package", params=["cpu", "cuda"])
def on_kernel(request):
    """Call `function(emissions, transitions, ...)` on a backend. With no GPU, Triton interprets."""
    backend = request.param
    if backend == "cuda":
        pytest.importorskip("triton")
    if backend == "cpu" or torch.cuda.is_available():
        yield lambda function, emissions, transitions, *rest, **options: function(
            emissions.to(backend), transitions.to(backend), *rest, **options, backend=backend
        )
        return
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:  # Triton reads this when it is imported.
            patch.setenv("TRITON_INTERPRET", "1")
            patch.setenv("PYTHONWARNINGS", "ignore::RuntimeWarning")  # NumPy, on log(0).
            pool.submit(int).result()
        yield lambda *args, **options: pool.submit(*args, **options, backend=backend).result()


@pytest.fixture
def built_for_hopper(monkeypatch, tmp_path):
    """Compile a Triton kernel where `launch` would run it. Return its PTX, if nothing spills."""
    triton = pytest.importorskip("triton")
    hopper = SimpleNamespace(
        get_current_device=lambda: "hopper",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: triton.backends.compiler.GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr("triton.runtime.jit.driver", SimpleNamespace(active=hopper))

    def build(kernel, launch):
        run, binary, code = kernel.run, tmp_path / "kernel.cubin", {}
        monkeypatch.setattr(
            kernel,
            "run",
            lambda *a, **options: code.update(run(*a, **options | {"warmup": True}).asm),
        )
        launch()
        binary.write_bytes(code["cubin"])
        usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary])
        assert b"STACK:0 " in usage
        return code["ptx"]

    return build
