"""What a user may decide about training. Whatever is None is chosen from the data."""

from typing import Literal

from pydantic import Field

from torchspot.pipeline.settings import DetectorSettings, Duration, Settings


class PaperSettings(Settings):
    """Morguet and Lang's parameters. The defaults are those of their table 4, at 50 fps.

    `entry_spread` gives the entry weight in standard deviations above a frame's usual best score.
    `background` is not the paper's: the components of a mixture that all scores are relative to.
    """

    normalisation: Literal["N1", "N2"] = "N2"
    entry_weight: float | None = Field(default=None, ge=-1e30, le=1e30)
    entry_spread: float | None = Field(default=None, ge=-1e6, le=1e6)
    constant_length: Duration = "0.3s"
    smoothing_before: Duration = "0.6s"
    smoothing_after: Duration = 1
    peak_before: Duration = "0.6s"
    peak_after: Duration = 1
    least_distance: Duration = "0.2s"
    relative_threshold: float | None = Field(default=None, ge=0, le=1)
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
