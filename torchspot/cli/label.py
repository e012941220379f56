"""`torchspot label`."""

from pathlib import Path
from typing import Annotated

import typer

from torchspot.cli.options import Config, Device, Features, TrackTable, chosen_device
from torchspot.cli.printing import note
from torchspot.cli.reading import read_options
from torchspot.cli.stopping import on_stop
from torchspot.io.options import ReadOptions


@read_options("fps", "columns", "time_column", "time_unit", "clock")
def label(
    recordings: Annotated[list[str], typer.Argument(help="Recordings, their folders or labels.")],
    out: Annotated[Path, typer.Option(help="The label table to write, or to go on with.")],
    model: Annotated[Path | None, typer.Option(help="A model whose events to review.")] = None,
    features: Features = None,
    config: Config = None,
    tracks: TrackTable = None,
    port: Annotated[int, typer.Option(min=0, max=65535, show_default="any free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    device: Device = None,
    *,
    options: ReadOptions,
) -> None:
    """Label recordings in the browser, while a model learns and suggests more."""
    import webbrowser
    from concurrent.futures import ThreadPoolExecutor
    from threading import Thread

    from torchspot.io.checkpoint import load_detector
    from torchspot.labelling.opening import open_session
    from torchspot.labelling.server import Server
    from torchspot.labelling.site import Site
    from torchspot.labelling.worker import Worker
    from torchspot.preparation import read_settings

    chosen, settings = chosen_device(device), read_settings(config, features=features)
    detector = load_detector(model, chosen) if model else None
    session = open_session(recordings, out, tracks, options, settings, chosen, detector)
    worker = Worker(session, detector)
    server = Server(Site(session, worker), port)
    # In the main thread, uvicorn would take over the signals.
    with on_stop(server.stop), worker.running(), ThreadPoolExecutor(1) as pool:
        serving = pool.submit(server.run)
        typer.echo(server.address)
        note(f"Every change is saved in {out} at once. Press Ctrl-C to end.")
        if browser:
            Thread(target=webbrowser.open, args=[server.launch_address], daemon=True).start()
        serving.result()
