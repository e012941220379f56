"""Joining parts of a video into a new one, with their sound."""

import heapq
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from torchspot.errors import DamagedRecordingError, InputError, untimed
from torchspot.io.atomic import atomic_path, check_output
from torchspot.io.frames import Frame
from torchspot.io.labels.timeline import Timeline
from torchspot.io.video.h264 import add_h264, open_output, timed_packets
from torchspot.io.video.index import open_video
from torchspot.io.video.reader import VideoRecording
from torchspot.io.video.sound import RATE, Sound
from torchspot.io.video.timed import check_mp4

FADE = RATE // 200
"""Samples over which the sound fades at a cut, which would otherwise click."""


def check_outputs(out: Path, listing: Path, inputs: Sequence[Path]) -> None:
    """Refuse the names for a cut video and its list of cuts, before any long work."""
    check_mp4(out)
    if out.resolve() == listing.resolve():
        raise InputError(f"{out} cannot be both the video and its list. Choose another --cuts.")
    for path in (out, listing):
        check_output(path, inputs)


def video_timeline(video: VideoRecording) -> Timeline:
    """Return the times of a video that is to be cut."""
    if not video.timed:
        raise untimed(video.name)
    return Timeline(video.frame_count(), video.times)


def cut_video(
    video: VideoRecording, cuts: Sequence[tuple[int, int, int]], out: Path, listing: Path
) -> None:
    """Write the frames of `cuts` as one MP4, and list them as CSV.

    A cut is a first frame, a last frame and a count of events; they are in order and apart. Each
    frame keeps its own duration. From a damaged video, what can be read is written, and then
    `DamagedRecordingError` is raised.
    """
    check_outputs(out, listing, [video.path])
    timeline = video_timeline(video)
    wanted = np.zeros(video.frame_count(), bool)
    for first, last, _ in cuts:
        wanted[first : last + 1] = True
    shown = np.append(0, np.cumsum(np.diff(timeline.edges) * wanted))  # The edges in the output.
    lines = ["start_frame,end_frame,start_s,stop_s,output_s,events\n"]
    parts = [(*timeline.edges[[first, last + 1]], shown[first]) for first, last, _ in cuts]
    for (first, last, events), times in zip(cuts, parts, strict=True):
        lines.append(f"{first},{last},{','.join(f'{time:.3f}' for time in times)},{events}\n")

    damage: list[DamagedRecordingError] = []
    frames = _until_damage(video.frames(wanted=wanted), damage)
    if (opening := next(frames, None)) is None:
        raise damage[0] if damage else InputError(f"{out} would have no frames. Give a cut.")
    source, _ = open_video(video.path)
    with (
        source,
        atomic_path(listing) as text,
        atomic_path(out) as temporary,
        open_output(temporary) as output,
    ):
        stream = add_h264(output, opening.values, min(1 / timeline.step, 240))
        placed = ((shown[at], shown[at + 1], image) for at, _, image in chain([opening], frames))
        packets = [timed_packets(stream, placed)]
        if sound := video.sound(source):
            packets.append(_samples(output.add_stream("aac", RATE, layout="stereo"), sound, parts))
        # In order of time, so that neither stream piles up while it waits for the other.
        for packet in heapq.merge(*packets, key=lambda one: (one.dts or 0) * (one.time_base or 0)):
            output.mux(packet)
        text.write_text("".join(lines), "utf-8", newline="")
    if damage:
        raise damage[0]


def _until_damage(frames: Iterator[Frame], damage: list[DamagedRecordingError]) -> Iterator[Frame]:
    try:
        yield from frames
    except DamagedRecordingError as error:
        damage.append(error)


def _samples(
    stream: av.AudioStream, sound: Sound, parts: Sequence[tuple[float, ...]]
) -> Iterator[av.Packet]:
    for start_s, stop_s, output_s in parts:
        # Both ends are rounded on the output's clock, so the error does not add up over the cuts.
        first, stop = round(output_s * RATE), round((output_s + stop_s - start_s) * RATE)
        shift = round(start_s * RATE) - first
        for start in range(first, stop, RATE):
            positions = np.arange(start, min(start + RATE, stop))
            gain = np.minimum(np.minimum(positions - first, stop - positions) / FADE, 1)
            samples = sound.read(start + shift, start + shift + len(positions)) * gain
            frame = av.AudioFrame.from_ndarray(samples.astype(np.float32), "fltp", "stereo")
            frame.rate, frame.pts, frame.time_base = RATE, start, Fraction(1, RATE)
            yield from stream.encode(frame)
    yield from stream.encode(None)
