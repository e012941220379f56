"""Runs a command, and then it and a larger one within the same program, in a process of its own."""

import gc
import json
import resource
import sys
import time
from pathlib import Path

ENOUGH_S = 0.5
"""Shorter work is repeated, up to so many seconds in all."""


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def run(arguments: list[str] | None) -> float:
    from torchspot.cli import main

    start = time.perf_counter()
    try:
        main(arguments)
    except SystemExit as ending:
        if ending.code:
            raise
    return time.perf_counter() - start


def shortest(arguments: list[str]) -> float:
    times = [run(arguments)]
    while sum(times) < ENOUGH_S:
        times.append(run(arguments))
    return min(times)


if __name__ == "__main__":
    results, (small, large) = Path(sys.argv[1]), json.loads(sys.argv[2])
    thresholds, sys.argv[1:] = gc.get_threshold(), small
    run(None)
    start, peaks = time.perf_counter(), [peak_mb()]
    gc.set_threshold(*thresholds)  # A program of the user's has the usual ones.
    gc.collect()
    seconds = [shortest(small), shortest(large)]
    results.write_text(json.dumps([time.perf_counter() - start, seconds, [*peaks, peak_mb()]]))
