"""Tables 2 to 4 and figure 2 of Morguet and Lang, on rendered video and on real clips.

TORCHSPOT_DATA=path/to/data python scripts/reproduce_morguet_lang.py [SET ...] [--out DIR]

Settings are chosen on folds of the training clips, and all figures come from the test clips.
"""

import argparse
import copy
import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from accuracy_gestures import Examples as Pairs
from accuracy_gestures import read
from torchspot.evaluation.grids import best_row
from torchspot.gestures.decoder import normalised_trellis
from torchspot.gestures.peak_search import Emitted
from torchspot.gestures.preset import Preset, paper_settings, passages
from torchspot.gestures.settings import GestureSettings
from torchspot.ops.peaks import smooth
from torchspot.pipeline.pooling import StepFeatures
from torchspot.progress import silent
from torchspot.synthetic.hands import GESTURES, hand_clip
from torchspot.training.examples import Corpus
from torchspot.training.labelled import Examples
from torchspot.training.trainer import paper_figures, sweep_preset

SETS = {"rendered": ("hand", 50), "zdanski_hand": ("hand", None), "shrec2021": ("pose", 50)}
CLIP, FILLERS, TOTAL_DELAY = 70, (35, 70, 105, 140), 8.29
RULES = ("smoothing_before", "smoothing_after", "peak_before", "peak_after", "least_distance")
N1 = dict(zip(RULES, (20, 10, 30, 3, 70), strict=True)) | {"constant_length": 15}
N2 = dict(zip(RULES, (30, 1, 30, 1, 10), strict=True))
SPREADS, THRESHOLDS = [-2, 0, 4, 16, 32], np.arange(2, 52, 2) / 100
NAMES = {"recall": "r", "false_per_keyword_hour": "f", "delay": "t_d", "total_delay": "t_td"}

FREE_RULES = {
    "entry_spread": [-2, 0, 4],
    "relative_threshold": THRESHOLDS,
    "smoothing_before": [0, 5, 10, 15],
    "peak_before": [70],
    "least_distance": [10, 70],
}
TUNED = {
    "tuned": [
        {"states": 75, "prototypes": count, "variance_floor": floor, "background": 128}
        for count, floor in product([256, 768], [0.1, 0.3])
    ],
    "tuned-shape": [
        {"hu_order": 0, "hand_side": 64, "emissions": "gaussian", "variance_floor": 0.2}
        | {"states": states, "background": components}
        for states, components in product([80, 100], [16, 64])
    ],
}


def examples(name: str) -> list[Pairs]:
    if name != "rendered":
        folder = Path(os.environ["TORCHSPOT_DATA"], name)
        return [read(folder / f"{split}.csv") for split in ("train", "test")]
    splits = (product(enumerate(GESTURES), takes) for takes in (range(20), range(20, 30)))
    clips = ([hand_clip(label, 100 * n + take) for (n, label), take in own] for own in splits)
    return [[(clip, clip.events) for clip in own] for own in clips]


def cut_corpora(name: str, device: torch.device, **given) -> list[Corpus]:
    """Return the training and the test gestures, cut out of their surroundings."""
    features, fps = SETS[name]
    settings = GestureSettings(preset="morguet-lang", features=features, **given)
    splits = [Examples.checked(*zip(*pairs, strict=True), None) for pairs in examples(name)]
    (frontend,), corpora = splits[0].fitted_frontends(settings, device), []
    for split in splits:
        takes, fps = split.measured(frontend, fps, device, silent)
        clips = [t.part(e.start_frame, e.end_frame + 1) for t in takes for e in t.events]
        corpora.append(Corpus(frontend, clips, fps, settings, StepFeatures()))
    return corpora


class Protocol:
    """The paper's streams and durations, the latter scaled to the clips' usual length."""

    def __init__(self, train: Corpus, test: Corpus, background: int = 0, **given) -> None:
        self.train, self.test = copy.copy(train), test
        paper = {"fillers": [*map(self.frames, FILLERS)], "background": background}
        self.train.settings = GestureSettings(**dict(train.settings) | given | {"paper": paper})

    def frames(self, count: int) -> int:
        return max(1, round(count * self.train.usual_length / CLIP))

    def settings(self, rules: dict[str, int], **axes) -> pd.DataFrame:
        scaled = {name: [self.frames(count)] for name, count in rules.items()}
        return paper_settings(self.train, scaled | axes)

    def streams(self, preset: Preset, filler: int) -> Emitted:
        return Emitted(preset.bank, passages(self.train, self.test.takes, [self.frames(filler)]))

    def tested(self, preset: Preset, settings: pd.DataFrame) -> pd.DataFrame:
        """Return the paper's figures for each setting and length of filler."""
        tables = []
        for filler in FILLERS:
            streams = self.streams(preset, filler)
            counts = preset.search(settings, streams)
            table = paper_figures(self.train, settings, counts, streams.lengths.sum())
            tables.append(table.assign(filler=filler))
        return pd.concat(tables).rename(columns=NAMES | {"relative_threshold": "S_rel"})


def show(title: str, table: pd.DataFrame, across: str) -> None:
    cells = table.pivot(index="S_rel", columns=across, values=["r", "f", "t_d", "t_td"]).stack(0)
    if across == "filler":
        cells["mean"] = cells.mean(axis=1)
    print(f"{title}\n{cells.round(3).to_string()}\n", flush=True)


def tables(protocol: Protocol, figure: Path) -> None:
    """Print tables 2 to 4 at the paper's S_rel, at the chosen one, and at 1, which is none."""
    train, banks = protocol.train, {}
    preset = Preset(train, train.takes)

    def chosen(rules: dict[str, int], **axes) -> pd.Series:
        settings = protocol.settings(rules, relative_threshold=THRESHOLDS, **axes)
        return best_row(sweep_preset(train, settings, banks=banks), [*settings], "f1").iloc[0]

    def tested(rules: dict[str, int], best: pd.Series, **axes) -> pd.DataFrame:
        thresholds = [0.05, best.relative_threshold, 1]
        settings = protocol.settings(rules, relative_threshold=thresholds, **axes)
        return protocol.tested(preset, settings)

    best = chosen(N1, normalisation=["N1"])
    show("Table 2: N1", tested(N1, best, normalisation=["N1"]), "filler")
    best = chosen(N2, entry_spread=SPREADS)
    table = tested(N2, best, entry_spread=SPREADS)
    show("Table 3: N2, fillers of 105", table[table.filler == 105], "entry_spread")
    own = table[table.entry_spread == best.entry_spread]
    show(f"Table 4: N2, entry_spread {best.entry_spread}", own, "filler")
    print_path_lengths(preset, protocol.streams(preset, 105))
    scores_figure(protocol, preset, best.entry_spread).savefig(figure)


def print_path_lengths(preset: Preset, streams: Emitted) -> None:
    """An event starts where its path did, so a short path is a late start."""
    weights = preset.level + preset.spread * streams.passages[0].features.new_tensor(SPREADS)
    inputs = torch.cat(streams.emissions[0], 1), streams.passages[0].visible[None]
    ages = normalised_trellis(preset.bank.topology(), *inputs, None, True, weights[:, None], 0).ages
    lengths = ages[:, streams.truth.spans[:, 1], streams.truth.labels].median(1).values.tolist()
    print("Median path at a gesture's end, by entry_spread:", *zip(SPREADS, lengths, strict=True))


def scores_figure(protocol: Protocol, preset: Preset, spread: float) -> Figure:
    """Draw figure 2: two models' scores under N1 and N2, raw and smoothed."""
    streams = protocol.streams(preset, 105)
    models, spans = (part[1:3] for part in streams.truth)
    shown = range(streams.truth.spans[0, 1], streams.truth.spans[3, 0])
    paths = streams.passages[0].features.new_tensor(
        [[preset.level + spread * preset.spread], [protocol.frames(20)]]
    )
    figure = Figure(figsize=(10, 6), layout="constrained")
    for row, name in zip(figure.subplots(2, 2, sharex=True), ("N1", "N2"), strict=True):
        raw = streams.scores(name == "N2", *paths, gap=0)
        curves = {name: raw, f"{name}, smoothed": smooth(raw, protocol.frames(30), 0)}
        for axes, (title, scores) in zip(row, curves.items(), strict=True):
            for model, span, colour in zip(models, spans, ("C0", "C1"), strict=True):
                label = preset.bank.labels[model]
                axes.plot(shown, scores[0, shown, model].cpu(), colour, label=label)
                axes.axvspan(*span, color=colour, alpha=0.15)
            axes.set(title=title, xlabel="Frame", ylabel="Output score")
    axes.legend()
    return figure


def tuned(candidates: list[dict], device: torch.device) -> None:
    """Choose a bank and all rules within the paper's delay and within half, and test each."""
    reading = {name: candidates[0].get(name) for name in ("hu_order", "hand_side")}
    train, test = cut_corpora("rendered", device, **reading)
    protocols = [Protocol(train, test, **candidate) for candidate in candidates]
    settings = paper_settings(train, FREE_RULES)
    rated = [sweep_preset(one.train, settings).assign(bank=n) for n, one in enumerate(protocols)]
    table = pd.concat(rated, ignore_index=True)
    for limit in (TOTAL_DELAY, TOTAL_DELAY / 2):
        best = best_row(table[table.total_delay <= limit], [*settings, "bank"], "f1")
        protocol = protocols[best.bank.item()]
        print(candidates[best.bank.item()], best[[*FREE_RULES, "f1"]].to_dict("records"))
        result = protocol.tested(Preset(protocol.train, train.takes), best[[*settings]])
        show(f"Total delay to {limit}: {result.false_events.sum()} false accepts", result, "filler")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*SETS, *TUNED])
    parser.add_argument("--out", type=Path, default="figures")
    parser.add_argument("--device", type=torch.device, default="cpu")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sets:
        if name in TUNED:
            print(f"\n# rendered, {name}\n")
            tuned(TUNED[name], arguments.device)
            continue
        corpora = cut_corpora(name, arguments.device)
        for background in (0, 64):
            print(f"\n# {name}, background {background}\n")
            figure = arguments.out / f"morguet_lang_2_{name}_{background}.png"
            tables(Protocol(*corpora, background), figure)


if __name__ == "__main__":
    main()
