"""Moving chunks to a GPU while it works on the ones before."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

from torchspot.recording import Chunk


def uploaded_ahead(chunks: Iterator[Chunk], device: torch.device) -> Iterator[Chunk]:
    """Yield the chunks on `device`. A thread fetches each one while the last is in use."""
    side = torch.cuda.Stream(device) if device.type == "cuda" else None

    def fetch() -> Chunk | None:
        chunk = next(chunks, None)
        if chunk is None or side is None or not chunk.frames.is_cpu:
            return chunk
        with torch.cuda.stream(side):
            # An expanded tensor cannot be pinned.
            frames = chunk.frames.contiguous().pin_memory().to(device, non_blocking=True)
        side.synchronize()
        return chunk._replace(frames=frames)

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(fetch)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(fetch)
            if chunk.frames.is_cuda:  # Its memory must not be reused while it is still being read.
                chunk.frames.record_stream(torch.cuda.current_stream(chunk.frames.device))
            yield chunk
