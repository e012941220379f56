"""Train a gesture spotter on a label table. `torchspot train` does this with more options."""

import argparse

import torchspot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("labels", help="a label table, or a folder of LABEL/CLIP files")
parser.add_argument("model", help="the checkpoint to write")
parser.add_argument("--fps", type=float, help="the rate of recordings that carry no time")
parser.add_argument("--emissions", help="gaussian or neural; by default the better one")
arguments = parser.parse_args()

files = torchspot.read_labels(arguments.labels, arguments.fps)
spotter = torchspot.GestureSpotter(arguments.fps, emissions=arguments.emissions)
spotter.fit(
    [torchspot.open_recording(file.path, arguments.fps) for file in files],
    [file.events for file in files],
    subjects=[file.subject for file in files],
)
torchspot.save(spotter, arguments.model)
print(*spotter.summary.sentences(), sep="\n")
