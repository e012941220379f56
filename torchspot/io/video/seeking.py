"""Decoding from the middle of a video, with the numbers that frames have from its start."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, dropwhile
from pathlib import Path

import av
from av.container import InputContainer

from torchspot.io.video.index import VideoIndex, open_video
from torchspot.io.video.packets import joined

RUN_UP = 20
"""Frames are stored at most this far from their place in order of display."""

STAMPED = ("mov", "matroska", "avi", "mpegts", "flv", "asf")
"""Containers that stamp every frame. In others FFmpeg guesses, and otherwise after a seek."""

VP8_SHOWN = 0x10

Numbered = Iterator[tuple[int, av.Packet]]


def pictures_near(path: Path, index: VideoIndex, slot: int) -> Iterator[tuple[int, av.VideoFrame]]:
    """Yield pictures with their places in the index, which are right from `slot` on.

    It yields nothing if no key frame lies well before. A seek may land anywhere, so each packet is
    known by its own timestamp, and a seek that lands too late is made again from farther back.
    """
    last_key, back = slot - RUN_UP, 0
    while True:
        container, stream = open_video(path)
        with container:
            start = max(0, last_key - back)
            if packets := _from_key(_numbered(container, stream, index, start), last_key):
                yield from _decoded(stream, packets, index)
            if packets or not (start and _can_seek(container, index)):
                return
        back = 4 * back + 64


def has_unshown_packets(path: Path) -> bool:
    """Return whether a VP8 video has reference pictures that are no frames."""
    container, stream = open_video(path)
    with container, suppress(av.FFmpegError):
        return any(
            one.size and not memoryview(one)[0] & VP8_SHOWN for one in container.demux(stream)
        )
    return True


def _can_seek(container: InputContainer, index: VideoIndex) -> bool:
    kind = container.format.name.split(",")[0]
    return not index.shifts and kind in STAMPED and (index.stamps is not None or kind == "avi")


def _numbered(
    container: InputContainer, stream: av.VideoStream, index: VideoIndex, start: int
) -> Numbered:
    """Yield packets from near `start`, numbered in order of display or else of the file."""
    stamps, tick = index.stamps, float(stream.time_base or 1)
    with suppress(av.FFmpegError):  # The index has recorded this damage.
        if container.format.name == "avi":  # Its stamps are in the order of the file.
            opening = next(one for one in container.demux(stream) if one.size).dts or 0
            stamps = opening + (index.times / tick).round().astype(int)
        if stamps is not None and _can_seek(container, index) and (start or index.stamps is None):
            container.seek(int(stamps[start]), stream=stream)
        packets = (p for p in joined(container, container.demux(stream), stream, []) if p.size)
        if stamps is None:
            yield from enumerate(dropwhile(lambda packet: not packet.is_keyframe, packets))
            return
        for packet in packets:
            stamp = packet.dts if index.stamps is None else packet.pts
            yield int(stamps.searchsorted(stamp or 0)), packet


def _from_key(packets: Numbered, last_key: int) -> Numbered | None:
    """Pass over the packets before the last key frame up to a number, without decoding them."""
    run: list[tuple[int, av.Packet]] = []
    for number, packet in packets:
        if packet.is_keyframe and number <= last_key:
            run = [(number, packet)]
        elif run:
            run.append((number, packet))
        if number > last_key:
            break
    return chain(run, packets) if run else None


def _decoded(
    stream: av.VideoStream, packets: Numbered, index: VideoIndex
) -> Iterator[tuple[int, av.VideoFrame]]:
    stream.codec_context.thread_type = "AUTO"
    places, latest, offset = count(), 0, len(index.times)
    for number, packet in chain(packets, [(0, None)]):
        if packet and index.stamps is None:
            packet.pts = number
        with suppress(av.FFmpegError):
            for picture in stream.decode(packet):
                if index.stamps is not None:
                    yield int(index.stamps.searchsorted(picture.pts or 0)), picture
                    continue
                # No picture is shown later than the latest packet so far is stored, and the last of
                # each group of reordered ones is shown just there.
                place, latest = next(places), max(latest, picture.pts or 0)
                # Pictures that belong before the key frame are dropped, so it tells nothing itself.
                offset = min(offset, latest - place) if place else offset
                yield offset + place, picture
