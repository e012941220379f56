"""What a video's packets tell without decoding: the frames' times, and whether some are lost."""

from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from torchspot.errors import InputError
from torchspot.io.paths import VIDEOS
from torchspot.io.tables.cells import clock_seconds
from torchspot.io.video.packets import joined
from torchspot.recording import Times

MATROSKA, MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
INDEXED = ("mov", "matroska", "avi")
"""Containers that declare their duration and begin with a frame that can be decoded."""

TS_SYNC, TS_PACKETS = 0x47, {188: 0, 192: 4}
"""The byte that marks an MPEG-TS packet, and for each size of packet where that byte stands."""

PARSER_DELAY = 3
"""FFmpeg reports a break in an MPEG-TS stream up to this many frames before it."""

PAUSE_S = 1.0
"""A gap this long that ends on a key frame lies between two recordings, and is no loss."""

PYAV = int(av.__version__.split(".")[0])


class VideoIndex(NamedTuple):
    """Frames in display order, with the time of the first damage to the container, if any.

    `stamps` are the frames' own timestamps, or None where decoded frames carry no true ones.
    `shifts` are those by which appended parts are `joined`. Where the file has no time, `times`
    are at a stand-in rate.
    """

    times: Times
    stamps: np.ndarray | None
    damage_s: float | None
    shifts: list[float]


def open_video(path: Path) -> tuple[InputContainer, av.VideoStream]:
    """Open a local file and find its moving picture."""
    # FFmpeg reads some names as addresses or patterns, and playlists can point anywhere.
    options = {"protocol_whitelist": "file"}
    try:
        if PYAV >= 19:
            container = av.open(path.absolute(), container_options=options)
        else:
            options["pattern_type"] = "none"
            lenient: dict[str, Any] = {"metadata_errors": "ignore"}
            container = av.open(f"file:{path.absolute()}", container_options=options, **lenient)
    except av.FFmpegError as error:
        table = "" if path.suffix.lower() in VIDEOS else " If it is a table, end its name in .csv."
        raise InputError(
            f"{path} cannot be opened as a video: {error.strerror}. "
            f"Check that it plays and was copied whole.{table}"
        ) from error
    for stream in container.streams.video:
        # FFmpeg offers cover art and plain text as video.
        still = stream.disposition & Disposition.attached_pic or container.format.name == "tty"
        if stream.codec_context and not still:
            return container, stream
    container.close()
    raise InputError(f"{path} holds no video that can be decoded. Name a video file.")


def is_raw(container: InputContainer) -> bool:
    """Return whether the file is only a row of pictures, so that any timestamps are FFmpeg's."""
    form = container.format
    return bool(form.flags & Flags.no_timestamps.value) or form.name.endswith("_pipe")


def played_seconds(path: Path) -> float | None:
    """Return the duration that a player shows for a video, sound included, if it declares one."""
    container, _ = open_video(path)
    with container:
        return container.duration and container.duration / av.time_base


def read_index(path: Path, raw_fps: float | None = None) -> VideoIndex:
    """Read every packet of a video. `raw_fps` times one that `is_raw`."""
    container, stream = open_video(path)
    shifts: list[float] = []
    with container:
        kind, tick = container.format.name.split(",")[0], float(stream.time_base or 0)
        rate, raw = raw_fps or float(stream.guessed_rate or 25), is_raw(container)
        stamps, unread, shortfall_s, corrupt = _scan(container, stream, kind, shifts)
    if raw or None in stamps or not stamps:
        return VideoIndex(np.arange(len(stamps)) / rate, None, None, shifts)

    ticks = np.sort(np.array(stamps))
    times = _increasing((ticks - ticks[0]) * tick)
    steps = np.diff(times) if len(times) > 1 else np.array([1 / rate])
    # Whether something is lost after each frame, in the order of the file.
    lost = np.zeros(len(times), bool)
    # Two demuxers step over broken bytes in silence. A hole in the bytes may be mere padding, so
    # it counts only with a second sign.
    holes = np.array(unread) > 64 + 10 * np.median(unread)
    latest = (np.maximum.accumulate(np.array(stamps)) - ticks[0]) * tick
    if kind == "matroska":
        lost = holes[1:] & np.append(np.diff(latest) > 1.5 * np.median(steps), shortfall_s is None)
        lost[0] |= holes[0]
    elif kind == "avi":
        lost[:-1] = holes[1:-1] & ((shortfall_s or 0) > tick / 2)
    # Headers round durations and sound has its padding, so only a clear shortfall counts.
    lost[np.clip(np.array(corrupt, int), 0, len(lost) - 1)] = True
    lost[-1] |= (shortfall_s or 0) > 1.5 * steps.max() + 0.05 or _is_short(path)
    damage_s = float(latest[lost.argmax()]) if lost.any() else None
    return VideoIndex(times, None if kind == "avi" else ticks, damage_s, shifts)


class _Scan(NamedTuple):
    stamps: list[int | None]
    unread: list[int]
    """The longest run of bytes in no packet, before each frame and after the last."""
    shortfall_s: float | None
    """How long before its declared end the file ends, if it declares one."""
    corrupt: list[int]
    """The frames at which FFmpeg reports damage."""


def _scan(
    container: InputContainer, stream: av.VideoStream, kind: str, shifts: list[float]
) -> _Scan:
    stamps, unread, ends = list[int | None](), [], {stream.index: 0.0}
    ticks = [float(each.time_base or 0) for each in container.streams]
    start, position, hole = None, 0, 0
    corrupt: list[int] = []
    keys: list[int] = []
    try:
        for packet in joined(container, container.demux(), stream, shifts):
            stamp = packet.dts if kind == "avi" else packet.pts  # AVI has only the decoding order.
            if packet.is_corrupt and (kind != "mpegts" or packet.stream is stream):
                corrupt.append(len(stamps))
            if stamp is not None:
                end = (stamp + (packet.duration or 0)) * ticks[packet.stream_index]
                ends[packet.stream_index] = max(end, ends.get(packet.stream_index, 0))
            skipped = max(0, (packet.pos or 0) - position)
            hole = max(hole, skipped) if position else 0  # The header is no hole.
            position += skipped + packet.size
            if packet.size and packet.stream is stream:
                # Captured and copied streams may open with frames whose references they lack.
                if start is None and (packet.is_keyframe or kind in INDEXED):
                    start = stamp if packet.is_keyframe and stamp is not None else -np.inf
                if start is not None and (stamp or 0) >= start and not packet.is_discard:
                    keys += [len(stamps)] * packet.is_keyframe
                    stamps.append(stamp)
                    unread.append(hole)
                hole = 0
    except av.FFmpegError:
        corrupt.append(len(stamps))
    if kind == "mpegts" and corrupt and stamps and None not in stamps:
        seams = _seams(np.array(stamps) * ticks[stream.index], keys)
        corrupt = [at for at in corrupt if seams.isdisjoint(range(at, at + PARSER_DELAY + 1))]
    shortfall = None
    if kind == "avi":
        shortfall = stream.frames * float(stream.time_base or 0) - ends[stream.index]
    elif kind == "matroska" and (declared := clock_seconds(stream.metadata.get("DURATION", ""))):
        shortfall = declared - ends[stream.index]
    elif kind in INDEXED and container.duration:
        shortfall = container.duration / av.time_base - max(ends.values())
    return _Scan(stamps, [*unread, max(hole, (container.size or 0) - position)], shortfall, corrupt)


def _seams(times: Times, keys: list[int]) -> set[int]:
    """Return the key frames at which a whole part may have been appended to another.

    MPEG-TS counts its packets, and a count that starts anew is reported like a loss. A loss
    also leaves a short gap.
    """
    steps = np.diff(np.sort(times), prepend=times.min())
    gaps = np.flatnonzero((steps > 1.5 * np.median(steps)) & (steps < PAUSE_S))
    return set(keys) - {at + later for at in gaps for later in range(PARSER_DELAY + 1)}


def _increasing(times: Times) -> Times:
    """Move each repeated time a microsecond past the one before."""
    ramp = np.arange(len(times)) * 1e-6
    lowered = times - ramp
    lifted = np.maximum.accumulate(lowered)
    return np.where(lifted > lowered, lifted + ramp, times)


def _is_short(path: Path) -> bool:
    """Return whether the file has fewer bytes than it declares, which FFmpeg does not report."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(3 * 188)
        if head.startswith(b"RIFF"):
            return size < 8 + int.from_bytes(head[4:8], "little") < 1 << 32
        if head.startswith(MATROSKA):
            return _matroska_end(file) > size
        for length, sync in TS_PACKETS.items():
            if head[sync::length] == bytes([TS_SYNC] * 3):
                return size % length > 0
        position = 0
        while head[4:8].isalpha() and (box := int.from_bytes(head[:4])):  # MP4 is a row of boxes.
            position += max(8, int.from_bytes(head[8:16]) if box == 1 else box)
            if position > size:
                return head[4:8] in (b"mdat", b"moof")
            file.seek(position)
            head = file.read(16)
    return False


def _matroska_end(file: BinaryIO) -> int:
    """Return where the last element that the file begins would end."""
    position, closed = 0, False
    while file.seek(min(position, 1 << 40)) >= 0 and (head := file.read(12)):
        if position and head.startswith(MATROSKA):  # FFmpeg would drop frames in silence.
            raise InputError(
                f"{file.name} holds several WebM or MKV files, one after another. "
                "Give them one by one, or join them with FFmpeg's concat demuxer."
            )
        # An element is a name, a size and its content. The first two tell their own lengths.
        head = head.ljust(12, b"\xff")
        name = 9 - head[0].bit_length()
        if closed or name > 4 or (length := 9 - head[name].bit_length()) > 8:
            break
        unknown = (1 << 7 * length) - 1
        size = int.from_bytes(head[name : name + length]) & unknown
        # A live recorder leaves sizes open, and then those of the elements within tell.
        position += name + length + (0 if size == unknown else size)
        closed = head.startswith(MATROSKA_SEGMENT) and size != unknown
    return position
