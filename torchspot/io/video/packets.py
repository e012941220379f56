"""A stream's packets on one clock, also where recordings were appended and the clock restarts."""

from collections.abc import Iterable, Iterator

import av
from av.container import InputContainer
from av.format import Flags

WRAP_S = 2**32 / 90_000
"""FFmpeg takes a long step back for an overflow of MPEG's clock, and makes it more than this on."""


def joined(
    container: InputContainer,
    packets: Iterable[av.Packet],
    stream: av.stream.Stream,
    shifts: list[float],
) -> Iterator[av.Packet]:
    """Yield the packets, with each later part of `stream` moved to follow the one before.

    `shifts` are the seconds by which those parts move. A part that has none yet begins where
    the last ended, and adds its own, so that sound which is given them keeps to its picture.
    """
    # In other containers times go back for an edit list, or are not those of display.
    if not container.format.flags & Flags.ts_discont.value:
        yield from packets
        return
    tick = float(stream.time_base or 1)
    parts = shift = 0
    part_start = decoded = None
    latest: list[int] = []  # The two last frames in order of display.

    def follows(stamp: int | None, earlier: int | None) -> bool:
        return stamp is None or earlier is None or 0 <= (stamp - earlier) * tick < WRAP_S

    for packet in packets:
        if packet.stream is stream and packet.pts is not None:
            if packet.is_keyframe and latest and not follows(packet.pts + shift, latest[-1]):
                if parts == len(shifts):
                    step = latest[-1] - latest[0] or packet.duration or 1
                    shifts.append((latest[-1] + step - packet.pts) * tick)
                shift, parts = round(shifts[parts] / tick), parts + 1
                part_start, latest = packet.pts + shift, []
            elif not (packet.is_keyframe or follows(packet.dts, decoded)):
                continue  # A part that begins between key frames lacks their references.
            decoded = packet.dts
            packet.pts += shift
            if part_start is not None and packet.pts < part_start:
                continue  # So do the frames that are shown before its first key frame.
            latest = sorted([*latest, packet.pts])[-2:]
        yield packet
