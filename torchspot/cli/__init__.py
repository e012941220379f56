"""The command line. Commands parse and print, and import what computes only when they run."""

import atexit
import gc
import sys
import warnings
from typing import Annotated, Any

import typer

import torchspot
from torchspot.allocator import keep_freed_memory
from torchspot.cli.convert import convert
from torchspot.cli.demo import demo
from torchspot.cli.evaluate import evaluate
from torchspot.cli.highlights import highlights
from torchspot.cli.info import info
from torchspot.cli.label import label
from torchspot.cli.printing import note
from torchspot.cli.record import record
from torchspot.cli.report import report
from torchspot.cli.score import score
from torchspot.cli.spot import spot
from torchspot.cli.summary import summary
from torchspot.cli.sweep import sweep
from torchspot.cli.track import track
from torchspot.cli.train import train
from torchspot.errors import InputError, InputWarning

COMMANDS = (
    demo,
    label,
    record,
    train,
    spot,
    summary,
    score,
    evaluate,
    sweep,
    report,
    info,
    track,
    highlights,
    convert,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in COMMANDS:
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(torchspot.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find gestures and short actions in video and sensor streams."""


def _show_input_warnings_plainly() -> None:
    """Print each one once, with no line of source."""
    usual, shown = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is not InputWarning:
            usual(message, category, *place, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    warnings.showwarning = show


def _skip_the_last_collection() -> None:
    if "triton" not in sys.modules:  # It reports all that is not collected as leaks.
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A mistake in the input ends with one message and exit status 2."""
    if arguments is None:
        # Imports make a million objects that live to the end. Collecting them is wasted time.
        gc.set_threshold(100_000)
        atexit.register(_skip_the_last_collection)
        keep_freed_memory()
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings(action="always", category=InputWarning):
            _show_input_warnings_plainly()
            app(arguments, prog_name="torchspot")
    except InputError as error:
        note(f"Error: {error}")
        sys.exit(2)
