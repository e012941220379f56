"""Feeding a recording to a stream."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch

from torchspot.errors import DamagedRecordingError, named_errors
from torchspot.events import Event
from torchspot.pipeline.stream import Streams
from torchspot.progress import Progress, silent
from torchspot.recording import Chunk, Recording


def feed(
    recording: Recording, streams: Streams, progress: Progress = silent
) -> Iterator[tuple[Chunk | None, list[list[Event]]]]:
    """Push a recording, and yield each chunk and what it made final.

    Last comes the flush, with no chunk. A damaged or interrupted recording raises after that.
    """
    reader = streams.reader
    source = reader.open(recording)
    total = None if progress is silent else source.frame_count()
    chunks = iter(source.chunks(reader.frontend.max_side))
    # A live source has no length, and a thread waiting for it could not be stopped.
    if reader.device.type == "cuda" and source.frame_count() is not None:
        chunks = uploaded_ahead(chunks, reader.device)
    with named_errors(source.name):
        while True:
            try:
                chunk = next(chunks, None)
            except (DamagedRecordingError, KeyboardInterrupt):
                yield None, streams.flush()
                raise
            if chunk is None:
                break
            yield (
                chunk,
                streams.push(chunk.frames[None], chunk.times, first_frame=chunk.first_frame),
            )
            progress(source.name, chunk.first_frame + len(chunk.frames), total)
        yield None, streams.flush()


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
