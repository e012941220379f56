"""Training on rendered video, and spotting in more that the model has not seen."""

from pathlib import Path
from typing import Literal

import torch

from torchspot.evaluation.matching import Comparison
from torchspot.evaluation.metrics import Score, score
from torchspot.gestures.spotter import GestureSpotter
from torchspot.hits.detector import HitDetector
from torchspot.io.atomic import check_output
from torchspot.io.checkpoint import save
from torchspot.io.labels.types import LabelledFile
from torchspot.io.labels.writer import write_events
from torchspot.io.recordings import open_recording
from torchspot.io.video.h264 import write_video
from torchspot.pipeline.detector import Detector
from torchspot.progress import Progress
from torchspot.report.style import save_figure
from torchspot.report.timeline import timeline_figure
from torchspot.synthetic.hands import hand_stream
from torchspot.synthetic.match import squash_match
from torchspot.synthetic.video import RenderedVideo

FILES = ("model.safetensors", "test.mp4", "test.csv", "events.csv", "timeline.png")
REPEATS_A_TAKE, TEST_REPEATS = 3, 2
TRAINING_FRAMES, TEST_FRAMES = 20_000, 2500


def run_demo(
    subject: Literal["gestures", "hits"], folder: Path, device: torch.device, progress: Progress
) -> tuple[Detector, Score]:
    """Write `FILES`, and return the model with its score on the unseen video."""
    checkpoint, video, truth, table, picture = paths = [folder / name for name in FILES]
    for path in paths:
        check_output(path)
    model, takes, test = _rendered(subject)
    model.to(device).fit(takes, [take.events for take in takes], progress=progress)
    progress("Writing the test video", 0, None)
    write_video(video, (chunk.frames for chunk in test.chunks()), test.fps)
    events = list(model.watch(open_recording(video), progress=progress))

    save(model, checkpoint)
    write_events([LabelledFile(video.absolute(), list(test.events))], truth)
    write_events([LabelledFile(video.absolute(), events)], table)
    figure = timeline_figure(test.events, events, test.fps, title=f"Rendered {subject}, unseen")
    save_figure(figure, picture, dpi=110)
    return model, score([Comparison(test.events, events, test.frame_count(), test.fps)])


def _rendered(subject: str) -> tuple[Detector, list[RenderedVideo], RenderedVideo]:
    """Return an unfitted model, the videos to train it on, and the one to test it on."""
    if subject == "hits":
        return HitDetector(), [squash_match(TRAINING_FRAMES, 1)], squash_match(TEST_FRAMES, 3)
    takes: list[RenderedVideo] = [hand_stream(REPEATS_A_TAKE, seed) for seed in (1, 2)]
    return GestureSpotter(features="hand"), takes, hand_stream(TEST_REPEATS, seed=3)
