"""Time torchspot side by side with its peers. Run it on an otherwise idle machine.

python scripts/benchmark.py [GROUP ...] [--device cuda]
"""

import argparse
from importlib import import_module

import torch

from torchspot import InputError
from torchspot.ops.devices import chosen_device

GROUPS = ["hmm", "trees", "batches", "video", "sweeps", "pages", "commands"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=GROUPS, help=", ".join([*GROUPS, "gpu"]))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    try:
        device = chosen_device(arguments.device)
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")
    if unknown := set(arguments.groups) - {*GROUPS, "gpu"}:
        parser.error(f"there is no group {min(unknown)}")
    if device.type == "cuda":
        torch.cuda.set_device(device)  # Timing waits for the current one.
    elif "gpu" in arguments.groups:
        parser.error("the group gpu needs --device cuda")

    print("| Work | Seconds | Peak MB | Against | Its seconds | Times as fast |")
    print("| --- | ---: | ---: | --- | ---: | ---: |")
    for group in arguments.groups:
        for row in import_module(f"benchmarks.{group}").rows(device):
            memory = "" if row.peak_mb is None else f"{row.peak_mb:.0f}"
            peer = (
                ("", "")
                if row.peer_seconds is None
                else (f"{row.peer_seconds:.3g}", f"{row.peer_seconds / row.seconds:.3g}")
            )
            print(
                "|",
                " | ".join([row.work, f"{row.seconds:.3g}", memory, row.peer, *peer]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
