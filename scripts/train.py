"""Train a model of the kind that the labels call for. `torchspot train` has more options."""

import argparse
from pathlib import Path

import torch

import torchspot
from torchspot.io.atomic import check_output
from torchspot.io.labels.reader import label_files
from torchspot.io.options import ReadOptions
from torchspot.models import new_model
from torchspot.ops.devices import chosen_device
from torchspot.preparation import open_all, paths_of, read_examples, read_settings

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("labels", type=Path, help="a label table, or a folder of LABEL/CLIP files")
parser.add_argument("model", type=Path, help="the checkpoint to write")
parser.add_argument("--fps", type=float, help="the rate of recordings that carry no time")
parser.add_argument("--emissions", help="gaussian or neural; by default the better one")
parser.add_argument("--preset", help="a paper's method: morguet-lang, or for hits pers")
parser.add_argument("--config", type=Path, help="a TOML file of settings")
parser.add_argument("--device", help="cpu, cuda or cuda:N; by default CUDA if it works")
given = parser.parse_args()

try:
    device, options = chosen_device(given.device), ReadOptions(fps=given.fps)
    settings = read_settings(given.config, emissions=given.emissions, preset=given.preset)
    files = read_examples(given.labels, options, settings)
    inputs = [*label_files(given.labels), *paths_of(files), given.config or given.labels]
    check_output(given.model, inputs)

    recordings, events = open_all(files, options), [file.events for file in files]
    model = new_model(recordings, events, given.fps, settings).to(device)
    model.fit(recordings, events, subjects=[file.subject for file in files])
    torchspot.save(model, given.model)
    print(*model.summary.sentences(), f"Trained on {device}.", sep="\n")
except torchspot.InputError as error:
    parser.exit(2, f"Error: {error}\n")
except torch.OutOfMemoryError:
    parser.exit(2, "Error: The GPU is out of memory. Free some, or use --device cpu.\n")
except KeyboardInterrupt:
    parser.exit(130)
