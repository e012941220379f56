"""Print a recording's events as they become final. `torchspot spot` has more options."""

import argparse
from pathlib import Path

import torch

import torchspot
from torchspot.io.checkpoint import load_detector
from torchspot.io.options import ReadOptions
from torchspot.io.sources import check_timed, with_tracks
from torchspot.ops.devices import chosen_device

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a checkpoint")
parser.add_argument("recording", help="a video, an image folder, an array or a table")
parser.add_argument("--fps", type=float, help="the rate of a recording that carries no time")
parser.add_argument("--tracks", type=Path, help="for hits: the video's tracks; by default tracked")
parser.add_argument("--device", help="cpu, cuda or cuda:N; by default CUDA if it works")
given = parser.parse_args()

try:
    model = load_detector(given.model, chosen_device(given.device))
    options = ReadOptions(fps=given.fps)
    recording = torchspot.open_recording(given.recording, options=options)
    check_timed(recording, model.rate)
    for event in model.watch(with_tracks(recording, given.tracks, options)):
        what = event.label if event.actor is None else f"{event.label} by {event.actor}"
        when = f"{event.start_s:7.2f} to {event.end_s:7.2f} s"
        print(f"{when}  {event.confidence:.2f}  {what}", flush=True)
except torchspot.InputError as error:
    parser.exit(2, f"Error: {error}\n")
except torch.OutOfMemoryError:
    parser.exit(2, "Error: The GPU is out of memory. Free some, or use --device cpu.\n")
except (KeyboardInterrupt, BrokenPipeError):
    parser.exit(130)
