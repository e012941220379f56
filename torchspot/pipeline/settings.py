"""What the settings of all models share."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from torchspot.errors import InputError
from torchspot.events import Kind
from torchspot.frontends.registry import checked_kind

Duration = Annotated[int, Field(ge=0)] | Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?s$")]
"""A number of frames, or seconds such as "0.6s"."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        """Construct settings, or say in plain words which one is wrong."""
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(str(part) for part in problem["loc"] if "constrained" not in str(part))
            if problem["type"] == "extra_forbidden":
                table: Any = cls
                for part in problem["loc"][:-1]:
                    table = table.model_fields[part].annotation
                known = ", ".join(table.model_fields)
                raise InputError(f"There is no setting {name!r}. There are: {known}.") from None
            cause = problem["msg"].removeprefix("Value error, ").removesuffix(".")
            raise InputError(f"The setting {name} is {problem['input']!r}. {cause}.") from None


class DetectorSettings(Settings):
    """What a user may decide about any detector. Whatever is None is chosen from the data."""

    preset: str | None = None
    kinds: dict[str, Kind] = Field(default_factory=dict)
    layers: dict[str, Annotated[str, BeforeValidator(str)]] = Field(default_factory=dict)
    features: Annotated[str, AfterValidator(checked_kind)] | None = None
    emissions: Literal["gaussian", "semicontinuous", "neural"] | None = None
    seed: int = Field(default=0, ge=0, lt=2**63)
    max_delay: float | None = Field(default=None, gt=0, le=3600)
    states: int | None = Field(default=None, ge=1, le=1000)
    stride: int | None = Field(default=None, ge=1, le=10_000)
    prototypes: int | None = Field(default=None, ge=1, le=8192)
    variance_floor: float | None = Field(default=None, ge=1e-6, le=100)
    folds: int = Field(default=4, ge=2, le=20)
    training_steps: int | None = Field(default=None, ge=1)
    entry_weight: float | None = Field(default=None, ge=-1e6, le=1e6)
    bonus: float | None = Field(default=None, ge=0, le=3)
    threshold: float | None = Field(default=None, ge=0, le=1)


def in_frames(duration: int | str, fps: float) -> int:
    """Return a `Duration` as frames.

    >>> in_frames("0.6s", 50), in_frames(7, 50)
    (30, 7)
    """
    return duration if isinstance(duration, int) else round(float(duration[:-1]) * fps)


def whole_steps(seconds: float, fps: float) -> int:
    """Return the steps that fit into a duration, whatever its rounding."""
    return int(seconds * fps + 1e-6)


def checked_rate(fps: float | None) -> float | None:
    """Return a frame rate that is unknown or positive."""
    if fps is not None and not 0 < fps <= 1e6:
        raise InputError(f"The frame rate is {fps}. Give frames a second, above 0 and up to 1e6.")
    return None if fps is None else float(fps)


def checked_threshold(threshold: float) -> float:
    """Return a threshold that is a confidence."""
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold is {threshold}. Give a confidence from 0 to 1.")
    return float(threshold)
