"""Run the CUDA tests and the GPU benchmark within eight minutes, and print a table of figures.

It needs a checkout, pytest and hypothesis, and no data. CUDA_VISIBLE_DEVICES picks the GPU.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import torch

from torchspot import InputError
from torchspot.ops.devices import chosen_device

ROOT = Path(__file__).parents[1]

TESTS_S, ALL_S = 260, 465
"""The seconds from the start at which the tests, and then the benchmark, are stopped."""

MOST_SHARES = 6
"""Compiling kernels takes most of the tests' time, so several processes share them."""

TESTS = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "-p", "tests.gpu_only"]
BENCHMARK = ["scripts/benchmark.py", "gpu", "--device", "cuda:0"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    start = time.monotonic()
    try:
        gpu = chosen_device("cuda:0")
    except InputError as error:
        parser.exit(
            2, f"Error: This needs a GPU. {str(error).removesuffix(' Use --device cpu.')}\n"
        )
    if missing := [name for name in ("triton", "pytest", "hypothesis") if not find_spec(name)]:
        parser.exit(2, f"Error: This needs more packages. Run: pip install {' '.join(missing)}\n")

    print("Running the CUDA tests.", file=sys.stderr)
    shares = max(1, min((os.cpu_count() or 1) // 2, MOST_SHARES))
    commands = [[*TESTS, f"--share={share}/{shares}"] for share in range(shares)]
    with ThreadPoolExecutor(shares) as pool:
        tests = list(pool.map(lambda command: python(command, start + TESTS_S), commands))
    for passed, output in tests:
        print(output.splitlines()[-1] if passed else output, file=sys.stderr)
    tested = all(passed for passed, _ in tests)

    print("Running the benchmark.", file=sys.stderr)
    measured, table = python(BENCHMARK, start + ALL_S)
    verdict = "passed" if tested else "DID NOT PASS, so these figures must not be published"
    print(
        f"Measured on {torch.cuda.get_device_name(gpu)} beside {platform.machine()} cores, with "
        f"torch {torch.__version__} and Triton {version('triton')}. The CUDA tests {verdict}.\n"
    )
    print(table)
    return 0 if tested and measured else 1


def python(arguments: list[str], deadline: float) -> tuple[bool, str]:
    """Return whether a new interpreter succeeded before the deadline, and what it printed."""
    command, seconds = [sys.executable, *arguments], deadline - time.monotonic()
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, cwd=ROOT, timeout=seconds)
    except subprocess.TimeoutExpired as late:
        advice = "Stopped for time. Compiled kernels are kept, so a second run is quicker."
        return False, f"{(late.stdout or b'').decode(errors='replace')}\n{advice}"
    return done.returncode == 0, done.stdout.decode(errors="replace").strip()


if __name__ == "__main__":
    sys.exit(main())
