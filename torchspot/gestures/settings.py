"""What a user may decide about training. Whatever is None is chosen from the data."""

from typing import Literal

from pydantic import Field

from torchspot.errors import InputError
from torchspot.pipeline.peaks import LONGEST
from torchspot.pipeline.settings import DetectorSettings, Duration, Settings, in_frames


class PaperSettings(Settings):
    """Morguet and Lang's parameters. Durations that are None follow the gestures' lengths.

    `scores` are relative to the codebook's density, or plain likelihoods. `background` is the
    components of a mixture, which the paper lacks, to take the codebook's place in that.
    `entry_spread` gives the entry weight in standard deviations above a frame's usual best score.
    """

    normalisation: Literal["N1", "N2"] = "N2"
    entry_weight: float | None = Field(default=None, ge=-1e30, le=1e30)
    entry_spread: float | None = Field(default=None, ge=-1e6, le=1e6)
    constant_length: Duration = "0.3s"
    smoothing_before: Duration | None = None
    smoothing_after: Duration = 1
    peak_before: Duration | None = None
    peak_after: Duration = 1
    least_distance: Duration | None = None
    relative_threshold: float | None = Field(default=None, ge=0, le=1)
    scores: Literal["relative", "plain"] = "relative"
    background: int = Field(default=0, ge=0, le=8192)
    fillers: tuple[Duration, ...] = Field(default=("0.7s", "1.4s", "2.1s", "2.8s"), min_length=1)


class GestureSettings(DetectorSettings):
    """The settings of a `GestureSpotter`, as in a `--config` file."""

    preset: Literal["morguet-lang"] | None = None
    hand_box: tuple[int, int, int, int] | None = None
    hand_side: int | None = Field(default=None, ge=32, le=1024)
    hu_order: Literal[0, 2, 3] | None = None
    differences: bool = True
    pose_layout: Literal["xy", "xyc", "xyz", "xyzc"] | None = None
    paper: PaperSettings = PaperSettings()


def paper_frames(name: str, duration: int | str, fps: float) -> int:
    """Return one of the durations of `PaperSettings` as frames."""
    if (frames := in_frames(duration, fps)) > LONGEST:
        raise InputError(f"The setting paper.{name} is {duration}. Keep to {LONGEST} frames.")
    return frames
