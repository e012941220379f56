"""`torchspot info`."""

from torchspot.cli.options import AsJson, Checkpoint
from torchspot.cli.printing import print_description, print_json


def info(model: Checkpoint, as_json: AsJson = False) -> None:
    """Describe a checkpoint."""
    from torchspot.io.checkpoint import describe

    description = describe(model)
    if as_json:
        print_json(description)
    else:
        print_description(description)
