"""Options and progress bars that commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from torchspot.distributed import rank
from torchspot.errors import InputError
from torchspot.progress import Progress

if TYPE_CHECKING:
    import torch

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[
    str | None,
    typer.Option(help="cpu, cuda or cuda:N.", show_default="CUDA if present, else CPU"),
]


def messages() -> Console:
    """Return the console for all that is no result. Users' text is never read as markup."""
    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def chosen_device(name: str | None) -> "torch.device":
    """Return the device that `--device` names, if it exists."""
    import torch

    if name in (None, "cuda") and torch.cuda.is_available():
        # Under torchrun, each process on a machine takes its own GPU.
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} is not available. Use --device cpu.") from error


@contextmanager
def progress_bars(shown: bool = True) -> Iterator[Progress]:
    """Show the running task as a bar on standard error, if that is a terminal."""
    from rich import progress

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not (shown and console.is_terminal and rank() == 0),
        redirect_stdout=False,
    ) as bars:
        bar = bars.add_task("", visible=False)

        def report(task: str, done: float, total: float | None) -> None:
            if bars.tasks[0].description != task:
                bars.reset(bar, description=task, visible=True)
            bars.update(bar, completed=done, total=total)

        yield report
