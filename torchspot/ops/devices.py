"""Getting values to the device that computes."""

import numpy as np
import torch
from torch import Tensor


def upload(
    values: Tensor | np.ndarray, device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """Copy values to `device` without waiting for the work that is queued there."""
    tensor = torch.as_tensor(values, dtype=dtype)
    if tensor.is_cpu and device.type == "cuda":
        # A copy from ordinary memory may wait, even if it is asked not to block.
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
