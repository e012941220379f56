"""The trained models that come with the package."""

from pathlib import Path

from torchspot.errors import InputError
from torchspot.io.paths import exists

FOLDER = Path(__file__).parents[1] / "checkpoints"


def ready_models() -> dict[str, Path]:
    """Return each one's file by its name."""
    return {path.stem: path for path in sorted(FOLDER.glob("*.safetensors"))}


def checkpoint_path(given: Path | str) -> Path:
    """Return a path as it is, or the file of the ready model that a bare name stands for.

    >>> checkpoint_path("squash_hits").name
    'squash_hits.safetensors'
    """
    path, ready = Path(given), ready_models()
    if str(path) in ready and not path.is_file():
        return ready[str(path)]
    if str(path) == path.stem and not exists(path):
        raise InputError(
            f"{path} does not exist. Give a checkpoint, or a ready model: {', '.join(ready)}."
        )
    return path
