"""Reading video files."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from torchspot.errors import DamagedRecordingError
from torchspot.io.background import in_background
from torchspot.io.frames import Frame, fitted_size, gather
from torchspot.io.video.index import VideoIndex, open_video, read_index
from torchspot.recording import Chunk, Recording, Times, usual_fps

CHUNK_PIXELS = 1 << 28
"""Decoded for one chunk. It bounds how long the decoding thread takes to notice a stop."""

DECODERS = min(2 * (os.cpu_count() or 1) + 1, 16)
"""Frames in flight. They wait for each other, so one a core would leave cores idle."""

SHARED_SCALING = 1 << 20
"""A picture with fewer pixels is scaled in less time than it takes to wake threads."""


class VideoRecording(Recording):
    """A video file as a player shows it: RGB, upright, with square pixels and its own times."""

    kind, timed, timed_by = "video", True, "its timestamps"

    def __init__(self, path: Path | str) -> None:
        self.path, self.name = Path(path), str(path)
        container, stream = open_video(self.path)
        with container:
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            self._pixels = max(1, stream.codec_context.width * stream.codec_context.height)
            self._codec = stream.codec_context.name
            self._tick, self._start = float(stream.time_base or 0), stream.start_time or 0

    @cached_property
    def fps(self) -> float | None:  # type: ignore[override]
        return usual_fps(self.times)

    @property
    def times(self) -> Times:  # type: ignore[override]
        """Every frame's time in seconds, found without decoding."""
        return self._index.times

    @property
    def origin_s(self) -> float:  # type: ignore[override]
        """The first frame's time on the file's own clock, which its sound shares."""
        stamps = self._index.stamps
        return self._tick * (self._start if stamps is None else int(stamps[0]))

    def frame_count(self) -> int:
        return len(self.times)

    def chunks(self, max_side: int | None = None) -> Iterator[Chunk]:
        chunks = gather(self.frames(max_side), max(1, CHUNK_PIXELS // self._pixels), first=32)
        with closing(in_background(chunks, 2)) as batches:
            yield from chain.from_iterable(batches)

    @cached_property
    def _index(self) -> VideoIndex:
        return read_index(self.path)

    def frames(
        self, max_side: int | None = None, wanted: np.ndarray | None = None
    ) -> Iterator[Frame]:
        """Yield the frames one by one, or only those that the mask `wanted` marks."""
        threads = 0 if self._pixels > SHARED_SCALING else 1
        convert = partial(VideoReformatter().reformat, interpolation="AREA", threads=threads)
        size, turns = None, 0
        damage = [] if self._index.damage_s is None else [self._index.damage_s]
        expected = unshown = 0
        for slot, picture in self._pictures():
            if picture is None or picture.is_corrupt:
                damage.append(self.times[min(slot, len(self.times) - 1)])
            if picture is None:
                continue
            if self._codec == "vp8" or picture.interlaced_frame:
                # Reference pictures and second fields have packets but are no frames.
                unshown += 0 if damage else slot - expected
            elif slot > expected:
                damage.append(self.times[expected])
            expected = slot + 1
            if size is None:
                size = fitted_size(picture.width * self._pixel_aspect, picture.height, max_side)
                turns = round(picture.rotation / 90)
            if wanted is not None and not wanted[slot - unshown]:
                continue
            rgb = convert(picture, *size, "rgb24").to_ndarray()
            yield Frame(slot - unshown, self.times[slot], np.rot90(rgb, turns) if turns else rgb)
        # Without true timestamps, a packet that gives no picture may be mere padding.
        if expected < len(self.times) and self._index.stamps is not None and not unshown:
            damage.append(self.times[expected])
        if damage or not expected:
            raise DamagedRecordingError(
                f"{self.name} is damaged or cut off at {min(damage, default=0):.2f} s. "
                "Copy it again, or re-encode what is left."
            )

    def _pictures(self) -> Iterator[tuple[int, av.VideoFrame | None]]:
        """Yield each picture with its place in the index, and None for each packet that fails."""
        # Frame threads are fast, but an error takes good frames with it. So at the first sign
        # of trouble the file is read again without them.
        done = 0
        for slot, picture in self._decode("AUTO"):
            if picture is None or slot != done:
                break
            yield slot, picture
            done += 1
        if done < len(self.times):
            yield from (item for item in self._decode("SLICE") if item[0] >= done)

    def _decode(self, threads: str) -> Iterator[tuple[int, av.VideoFrame | None]]:
        stamps, slot = self._index.stamps, 0
        container, stream = open_video(self.path)
        stream.codec_context.thread_type, stream.codec_context.thread_count = threads, DECODERS
        with container:
            for packet in _packets(container, stream):
                try:
                    pictures = stream.decode(packet)
                except av.FFmpegError:
                    if stamps is None:
                        yield slot, None
                        slot += 1
                    elif packet and packet.pts is not None:
                        yield max(slot, int(stamps.searchsorted(packet.pts))), None
                    continue
                for picture in pictures:
                    if stamps is not None and picture.pts is not None:
                        if not len(stamps) or picture.pts < stamps[0]:
                            continue
                        slot = max(slot, int(stamps.searchsorted(picture.pts)))
                    if slot < len(self.times):
                        yield slot, picture
                    slot += 1


def _packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[av.Packet | None]:
    """Yield the packets that can be read, then None to drain the decoder."""
    with suppress(av.FFmpegError):  # The index has recorded this damage.
        yield from (packet for packet in container.demux(stream) if packet.size)
    yield None
