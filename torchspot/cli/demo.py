"""`torchspot demo`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from torchspot.cli.options import Device, chosen_device
from torchspot.cli.printing import note, print_description, print_score, progress_bars

REPEATS_A_TAKE, TEST_REPEATS = 3, 2
TRAINING_FRAMES, TEST_FRAMES = 10_000, 2500


def demo(
    subject: Annotated[
        Literal["gestures", "hits"], typer.Argument(help="What to render.")
    ] = "gestures",
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("demo"),
    device: Device = None,
) -> None:
    """Render video, train on it, spot in unseen video, and show how well that went."""
    from torchspot.evaluation.matching import Comparison
    from torchspot.evaluation.metrics import score
    from torchspot.io.atomic import atomic_path, check_output
    from torchspot.io.checkpoint import save
    from torchspot.io.event_table import write_events
    from torchspot.io.labels import LabelledFile
    from torchspot.io.recordings import open_recording
    from torchspot.io.video import write_video
    from torchspot.report.timeline import timeline_figure

    names = ("model.safetensors", "test.mp4", "test.csv", "events.csv", "timeline.png")
    checkpoint, video, truth, table, picture = paths = [out / name for name in names]
    for path in paths:
        check_output(path)
    model, takes, test = _rendered(subject)
    model.to(chosen_device(device))
    with progress_bars() as progress:
        model.fit(takes, [take.events for take in takes], progress=progress)
        progress("Writing the test video", 0, None)
        write_video(video, (chunk.frames for chunk in test.chunks()), test.fps)
        events = list(model.watch(open_recording(video), progress=progress))

    save(model, checkpoint)
    write_events([LabelledFile(video.absolute(), list(test.events))], truth)
    write_events([LabelledFile(video.absolute(), events)], table)
    figure = timeline_figure(test.events, events, test.fps, title=f"Rendered {subject}, unseen")
    with atomic_path(picture) as temporary:
        figure.savefig(temporary, dpi=110)
    print_description(model.describe())
    typer.echo("\nOn rendered video that the model had not seen:")
    print_score(score([Comparison(test.events, events, test.frame_count(), test.fps)]))
    note(f"Wrote {', '.join(names)} to {out}")


def _rendered(subject: str) -> tuple[Any, list[Any], Any]:
    """Return an unfitted model, the videos to train it on, and the one to test it on."""
    from torchspot import GestureSpotter, HitDetector
    from torchspot.synthetic.hands import hand_stream
    from torchspot.synthetic.match import squash_match

    if subject == "hits":
        return HitDetector(), [squash_match(TRAINING_FRAMES, 1)], squash_match(TEST_FRAMES, 3)
    takes = [hand_stream(REPEATS_A_TAKE, seed) for seed in (1, 2)]
    return GestureSpotter(features="hand"), takes, hand_stream(TEST_REPEATS, seed=3)
