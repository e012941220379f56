"""From rendered video files to events and tracks, against decoding alone and against OpenCV."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
import torch
from hmmlearn.hmm import GaussianHMM

from benchmarks.hmm import as_hmmlearn
from benchmarks.inputs import STATES
from benchmarks.measuring import Row, best_time
from torchspot import ArrayRecording, GestureSpotter, HitDetector, Recording, load, open_recording
from torchspot.io.video.h264 import write_video
from torchspot.io.video.reader import DECODERS
from torchspot.synthetic.hands import hand_stream
from torchspot.synthetic.match import squash_match
from torchspot.tracking import track


def write_enlarged(path: Path, recording: Recording, size: tuple[int, int], fps: float) -> None:
    images = (image for chunk in recording.chunks() for image in chunk.frames.numpy())
    write_video(path, (cv2.resize(image, size)[None] for image in images), fps)


def decode(path: Path) -> None:
    """Decode as fast as FFmpeg can, with no colour conversion."""
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        codec.thread_type, codec.thread_count = "AUTO", DECODERS
        for _ in container.decode(video=0):
            pass


def frame_by_frame(model: GestureSpotter, path: Path) -> None:
    stream = model.stream()
    for frames, times, _ in open_recording(path).chunks():
        for number in range(len(frames)):
            stream.push(frames[number : number + 1], times[number : number + 1])


def opencv_and_hmmlearn(path: Path, peers: list[GaussianHMM]) -> None:
    """The paper's features at its image size, and one pass of each model. It picks no events."""
    capture, rows, histogram = cv2.VideoCapture(str(path)), [], None
    while (image := capture.read()[1]) is not None:
        small = cv2.resize(image, (192, 144), interpolation=cv2.INTER_AREA)
        colours = cv2.cvtColor(small, cv2.COLOR_BGR2HSV)
        if histogram is None:
            histogram = cv2.calcHist(
                [colours[60:84, 84:108]], [0, 1], None, [30, 32], [0, 180, 0, 256]
            )
        mask = cv2.medianBlur(
            cv2.calcBackProject([colours], [0, 1], histogram, [0, 180, 0, 256], 255), 3
        )
        moments = cv2.moments(mask, binaryImage=True)
        area = moments["m00"] + 1
        rows.append(
            [area, moments["m10"] / area, moments["m01"] / area, *cv2.HuMoments(moments)[:2, 0]]
        )
    values = np.array(rows)
    features = np.hstack([np.diff(values, axis=0, prepend=values[:1]), values[:, 3:]])
    for peer in peers:
        peer.decode(features)


def opencv_tracking(frames: np.ndarray) -> None:
    subtractor = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
    for image in frames:
        cv2.connectedComponentsWithStats(cv2.medianBlur(subtractor.apply(image), 3))


def hit_rows(device: torch.device) -> Iterator[Row]:
    training, unseen = squash_match(1000, seed=904), squash_match(2000, seed=905)
    own = HitDetector(training_steps=20, turns=True).to(device).fit([training], [training.events])
    with TemporaryDirectory() as folder:
        write_enlarged(path := Path(folder, "match.mp4"), unseen, (640, 360), 30)
        for name, model in (
            ("a trained model", own),
            ("badminton_hits", load("badminton_hits", device)),
        ):
            seconds = best_time(lambda model=model: model.spot(open_recording(path)), 2)
            yield Row(f"640x360 video file to hits, {name}", seconds, "its length", 2000 / 30)


def rows(device: torch.device) -> Iterator[Row]:
    training, unseen = hand_stream(2, seed=901), hand_stream(1, seed=902)
    examples = [training], [training.events]
    default = GestureSpotter(features="hand", training_steps=100).to(device).fit(*examples)
    follows = GestureSpotter(features="subject", training_steps=20).to(device).fit(*examples)
    alike = GestureSpotter(
        features="hand", hu_order=2, emissions="gaussian", states=STATES, stride=1
    ).fit(*examples)
    peers = [as_hmmlearn(alike.bank, model) for model in range(len(alike.labels))]
    alike.to(device)

    with TemporaryDirectory() as folder:
        large, medium = Path(folder, "large.mp4"), Path(folder, "medium.mp4")
        write_enlarged(large, unseen, (1280, 720), unseen.fps)
        write_enlarged(medium, unseen, (640, 480), unseen.fps)
        decoding = best_time(lambda: decode(large), 3)
        yield Row(
            "1280x720 video file to events",
            best_time(lambda: default.spot(open_recording(large)), 3),
            "decoding alone",
            decoding,
        )
        yield Row(
            "1280x720 video file to events, following the subject",
            best_time(lambda: follows.spot(open_recording(large)), 3),
            "decoding alone",
            decoding,
        )
        yield Row(
            "640x480 video frame by frame, following the subject",
            best_time(lambda: frame_by_frame(follows, medium), 2),
            "its length",
            (unseen.frame_count() or 0) / unseen.fps,
        )
        yield Row(
            "640x480 video file to events, Hu moments and Gaussians",
            best_time(lambda: alike.spot(open_recording(medium)), 3),
            "OpenCV and hmmlearn",
            best_time(lambda: opencv_and_hmmlearn(medium, peers), 3),
        )

    yield from hit_rows(device)
    frames = squash_match(2000, seed=903).frames()
    yield Row(
        "Tracking 2,000 frames of 384x288",
        best_time(lambda: track(ArrayRecording(frames, fps=25), players=2, device=device), 3),
        "OpenCV MOG2, median, components",
        best_time(lambda: opencv_tracking(frames.numpy()), 2),
    )
