"""What a video's packets tell without decoding: the frames' times, and whether some are lost."""

from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from torchspot.errors import InputError
from torchspot.recording import Times

MATROSKA_SEGMENT = b"\x18\x53\x80\x67"


class VideoIndex(NamedTuple):
    """Frames in display order, with the time of the first damage to the container, if any.

    `stamps` are the frames' own timestamps, or None where decoded frames carry no true ones.
    """

    times: Times
    stamps: np.ndarray | None
    damage_s: float | None


def open_video(path: Path) -> tuple[InputContainer, av.VideoStream]:
    """Open a local file and find its moving picture."""
    # FFmpeg reads some names as addresses or patterns, and playlists can point anywhere.
    options = {"protocol_whitelist": "file", "pattern_type": "none"}
    try:
        container = av.open(
            f"file:{path.absolute()}", container_options=options, metadata_errors="ignore"
        )
    except av.FFmpegError as error:
        raise InputError(
            f"{path} cannot be opened as a video: {error.strerror}. "
            "Check that it plays and was copied whole."
        ) from error
    for stream in container.streams.video:
        # FFmpeg offers cover art and plain text as video.
        still = stream.disposition & Disposition.attached_pic or container.format.name == "tty"
        if stream.codec_context and not still:
            return container, stream
    container.close()
    raise InputError(f"{path} holds no video that can be decoded. Name a video file.")


def read_index(path: Path) -> VideoIndex:
    """Read every packet of a video."""
    container, stream = open_video(path)
    with container:
        kind, tick = container.format.name, float(stream.time_base or 0)
        rate = float(stream.guessed_rate or 25)
        # AVI stores only the order of decoding.
        ordered = kind != "avi"
        stamps, skipped = [], []
        start, end, corrupt = None, 0.0, False
        position = payload = 0
        try:
            for packet in container.demux():
                stamp = packet.pts if ordered else packet.dts
                corrupt |= packet.is_corrupt and "mpeg" not in kind
                if stamp is not None:
                    end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.size and packet.stream is stream:
                    if start is None and packet.is_keyframe:
                        start = -np.inf if stamp is None else stamp
                    # Frames before the first key frame refer to pictures that the file lacks.
                    shown = not ordered or (start is not None and (stamp is None or stamp >= start))
                    if shown and not packet.is_discard:
                        stamps.append(stamp)
                        skipped.append((packet.pos or 0) - position - payload)
                    position, payload = packet.pos or 0, 0
                payload += packet.size
        except av.FFmpegError:
            corrupt = True
        promised = 0.0
        if kind == "avi":
            promised = stream.frames * tick
        elif kind.startswith(("mov", "matroska")):
            promised = (container.duration or 0) / av.time_base

    if None in stamps:
        return VideoIndex(np.arange(len(stamps)) / rate, None, None)
    unsorted = np.array(stamps, np.int64)
    ticks = np.sort(unsorted)
    times = _increasing((ticks - ticks[:1]) * tick)
    steps = np.diff(times) if len(times) > 1 else np.array([1 / rate])
    damage = None
    # Headers round durations and sound has its padding, so only a clear shortfall counts.
    cut_off = promised - end > 1.5 * steps.max() + 0.05
    if corrupt or cut_off or (kind.startswith("matroska") and _is_short_matroska(path)):
        damage = float(times.max(initial=0))
    if kind.startswith("matroska") and len(times) > 2:
        # The demuxer steps over a broken cluster in silence, leaving a hole in bytes and in time.
        latest = np.maximum.accumulate(unsorted - ticks[0]) * tick
        holes = np.array(skipped[1:]) > 256 + 10 * np.median(skipped)
        holes &= np.diff(latest) > 1.5 * np.median(steps)
        damage = float(latest[holes.argmax()]) if holes.any() else damage
    return VideoIndex(times, ticks if ordered else None, damage)


def _increasing(times: Times) -> Times:
    """Move each repeated time a microsecond past the one before."""
    ramp = np.arange(len(times)) * 1e-6
    lowered = times - ramp
    lifted = np.maximum.accumulate(lowered)
    return np.where(lifted > lowered, lifted + ramp, times)


def _is_short_matroska(path: Path) -> bool:
    """Return whether the file is shorter than its header says, which FFmpeg does not report."""
    with path.open("rb") as file:
        before, _, field = file.read(256).partition(MATROSKA_SEGMENT)
    if not field:
        return False
    length = 9 - field[0].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(field[:length]) & unknown
    return size != unknown and len(before) + 4 + length + size > path.stat().st_size
