"""The one optimisation loop for small networks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.networks.optimiser import Optimiser
from torchspot.progress import Progress, silent

TASK = "Training the network"

WARMING, COOLING = 0.05, 0.7
"""The shares of the steps over which the learning rates rise from zero, and fall to it."""


def optimise(
    module: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    *,
    hidden: Sequence[nn.Conv2d] = (),
    hidden_pace: float = 1.0,
    progress: Progress = silent,
) -> None:
    """Minimise `loss`, which draws a new batch at each call. Muon trains the `hidden` layers.

    They learn at `hidden_pace` times the usual rate.
    """
    optimiser, parameters = Optimiser(module, hidden), [*module.parameters()]
    module.train()
    with torch.enable_grad():
        for step in range(steps):
            loss().backward()
            with fast_precision(parameters[0].device):
                pace = min((step + 1) / steps / WARMING, 1, (1 - step / steps) / COOLING)
                optimiser.step(pace, hidden_pace)
            module.zero_grad()
            progress(TASK, step + 1, steps)
    module.eval()
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise InputError("Training diverged. Check the recordings for extreme values.")


def fast_precision(device: torch.device) -> torch.autocast:
    """Compute in bfloat16 where the hardware does so natively."""
    if device.type == "cpu":
        capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
        native = capabilities.get("avx512_bf16", False)
    else:
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed initialisation and dropout, and leave the caller's random numbers as they were."""
    # A GPU that is not yet in use has nothing to seed, and must not be woken for it.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *torch.cuda.default_generators[: len(gpus)]):
            generator.manual_seed(seed)
        yield
