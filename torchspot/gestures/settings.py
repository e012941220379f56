"""What a user may decide about training. Whatever is None is chosen from the data."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from torchspot.errors import InputError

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
                known = ", ".join(cls.model_fields)
                raise InputError(f"There is no setting {name!r}. There are: {known}.") from None
            cause = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"The setting {name} is {problem['input']!r}. {cause}.") from None


class PaperSettings(Settings):
    """Morguet and Lang's parameters. The defaults are those of their table 4, at 50 fps."""

    normalisation: Literal["N1", "N2"] = "N2"
    entry_weight: float | None = None
    constant_length: Duration = "0.3s"
    smoothing_before: Duration = "0.6s"
    smoothing_after: Duration = 1
    peak_before: Duration = "0.6s"
    peak_after: Duration = 1
    least_distance: Duration = "0.2s"
    relative_threshold: float | None = Field(None, ge=0, le=1)
    fillers: tuple[Duration, ...] = Field(("0.7s", "1.4s", "2.1s", "2.8s"), min_length=1)


class GestureSettings(Settings):
    """The settings of a `GestureSpotter`, as in a `--config` file."""

    preset: Literal["morguet-lang"] | None = None
    features: Literal["hand", "motion", "mask", "pose", "signal"] | None = None
    emissions: Literal["gaussian", "semicontinuous", "neural"] | None = None
    seed: int = Field(0, ge=0, lt=2**63)
    max_delay: float | None = Field(None, gt=0, le=3600)
    states: int | None = Field(None, ge=1, le=1000)
    stride: int | None = Field(None, ge=1, le=10_000)
    prototypes: int = Field(256, ge=1, le=8192)
    folds: int = Field(4, ge=2, le=20)
    training_steps: int | None = Field(None, ge=1)
    hand_box: tuple[int, int, int, int] | None = None
    hu_order: Literal[2, 3] | None = None
    differences: bool = True
    paper: PaperSettings = PaperSettings()


def in_frames(duration: int | str, fps: float) -> int:
    """Return a `Duration` as frames.

    >>> in_frames("0.6s", 50), in_frames(7, 50)
    (30, 7)
    """
    return duration if isinstance(duration, int) else round(float(duration[:-1]) * fps)
