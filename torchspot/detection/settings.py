"""What the settings of all models share."""

from typing import Annotated, Any, Self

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
                table: Any = cls
                for part in problem["loc"][:-1]:
                    table = table.model_fields[part].annotation
                known = ", ".join(table.model_fields)
                raise InputError(f"There is no setting {name!r}. There are: {known}.") from None
            cause = problem["msg"].removeprefix("Value error, ").removesuffix(".")
            raise InputError(f"The setting {name} is {problem['input']!r}. {cause}.") from None


def in_frames(duration: int | str, fps: float) -> int:
    """Return a `Duration` as frames.

    >>> in_frames("0.6s", 50), in_frames(7, 50)
    (30, 7)
    """
    return duration if isinstance(duration, int) else round(float(duration[:-1]) * fps)
