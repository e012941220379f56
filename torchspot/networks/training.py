"""The one optimisation loop for small networks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from torchspot.errors import InputError
from torchspot.progress import Progress, silent

TASK = "Training the network"


def optimise(
    module: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    *,
    learning_rate: float = 5e-3,
    progress: Progress = silent,
) -> None:
    """Minimise `loss`, which draws a new batch at each call, with one cycle of AdamW."""
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(
        parameters, learning_rate, betas=(0.9, 0.98), weight_decay=0.05, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, learning_rate, max(steps, 20), pct_start=0.1, cycle_momentum=False
    )
    module.train()
    with torch.enable_grad():
        for step in range(steps):
            loss().backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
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
