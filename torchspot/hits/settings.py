"""What a user may decide about training. Whatever is None is chosen from the data."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from torchspot.pipeline.settings import DetectorSettings, Duration, Settings
from torchspot.tracking.windows import WINDOW

Delay = int | Annotated[str, Field(pattern=r"^-?\d+(\.\d+)? ?s$")]
Pixels = Annotated[int, Field(ge=1, le=WINDOW)]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range) else [value]


_AXIS = BeforeValidator(_listed), Field(min_length=1)
Durations = Annotated[tuple[Duration, ...], *_AXIS]
Delays = Annotated[tuple[Delay, ...], *_AXIS]
Sides = Annotated[tuple[Pixels, ...], *_AXIS]
Switches = Annotated[tuple[Literal[0, 1], ...], *_AXIS]

SWITCHES = "chord", "change"
"""The parameters that are on or off."""


def _seconds(*frames: int) -> tuple[str, ...]:
    """Return the paper's frames, of which there are 25 a second."""
    return tuple(f"{count / 25:g}s" for count in frames)


class CoarseGrid(Settings):
    """The values to search for the coarse scale. A single value fixes a parameter."""

    smoothing: Durations = _seconds(1, 5, 11, 17, 25)
    window: Durations = _seconds(9, 15, 21, 31, 41, 51)
    delay: Delays = _seconds(*range(-12, 13, 3))
    chord: Switches = (0, 1)


class FineGrid(Settings):
    """The values to search for the fine scale. `crop` and `size` are sides in pixels."""

    crop: Sides = (32, 48, 64, 80)
    size: Sides = (8, 12, 16)
    length: Durations = _seconds(1, 3, 7, 11)
    delay: Delays = _seconds(*range(-4, 5, 2))
    change: Switches = (1,)


class HitSettings(DetectorSettings):
    """The settings of a `HitDetector`, as in a `--config` file."""

    preset: Literal["pers"] | None = None
    features: Literal["players"] | None = None
    scales: tuple[Literal["coarse", "fine"], ...] | None = Field(None, min_length=1)
    ready: bool | None = None
    turns: bool | None = None
    players: int | None = Field(None, ge=1, le=100)
    window: int | None = Field(None, ge=8, le=384)
    warmup_s: float = Field(30, ge=0)
    coarse: CoarseGrid = CoarseGrid()
    fine: FineGrid = FineGrid()
