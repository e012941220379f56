"""Print a recording's events as they become final. `torchspot spot` has more options."""

import argparse

import torchspot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a checkpoint")
parser.add_argument("recording", help="a video, an image folder, an array or a table")
parser.add_argument("--fps", type=float, help="the rate of a recording that carries no time")
arguments = parser.parse_args()

model = torchspot.load(arguments.model)
for event in model.watch(torchspot.open_recording(arguments.recording, arguments.fps)):
    print(f"{event.start_s:7.2f} to {event.end_s:7.2f} s  {event.confidence:.2f}  {event.label}")
