"""Tables 2 to 4 and figure 2 of Morguet and Lang, beside the preset and the default model.

TORCHSPOT_DATA=path/to/data python scripts/reproduce_morguet_lang.py [SET ...] [--parts PART ...]

Settings are chosen on folds of the training set, and all figures come from the test set.
"""

import argparse
import os
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

import torchspot
from accuracy_gestures import read
from torchspot import Comparison, Event, GestureSpotter
from torchspot.evaluation.protocols import morguet_lang
from torchspot.gestures.paper_bank import join_with_fillers
from torchspot.gestures.peak_search import Emitted, FeatureStream
from torchspot.gestures.preset import (
    Preset,
    best_setting,
    paper_figures,
    paper_settings,
    sweep_preset,
)
from torchspot.ops.peaks import smooth
from torchspot.synthetic.hands import GESTURES, hand_clip
from torchspot.training.examples import Examples

PRESET = "morguet-lang"
CUT_SETS = {
    "studio": ("hand", 50),
    "varied": ("hand", 50),
    "zdanski_hand": ("hand", None),
    "shrec2021": ("pose", 50),
}
WHOLE_SETS = {"bulling_imu": 32}
PARTS = ("preset", "plain", "tables", "swept", "default")

CLIP, FILLERS, TOTAL_DELAY = 70, (35, 70, 105, 140), 8.29
RULES = ("smoothing_before", "smoothing_after", "peak_before", "peak_after", "least_distance")
N1 = dict(zip(RULES, (20, 10, 30, 3, 70), strict=True)) | {"constant_length": 15}
N2 = dict(zip(RULES, (30, 1, 30, 1, 10), strict=True))
NAMES = {"recall": "r", "false_per_keyword_hour": "f", "delay": "t_d", "total_delay": "t_td"}
SWEPT_BANKS = {"states": (25, 35), "prototypes": (256, 512)}
SWEPT_SMOOTHING = (6, 9, 12, 15)

Clips = list[tuple[torch.Tensor, str]]


def splits(name: str) -> list[list]:
    """Return the training and the test recordings, each with its events."""
    if name not in ("studio", "varied"):
        folder = Path(os.environ["TORCHSPOT_DATA"], name)
        return [read(folder / f"{split}.csv") for split in ("train", "test")]
    render = partial(hand_clip, studio=name == "studio")
    takes = (product(enumerate(GESTURES), numbers) for numbers in (range(20), range(20, 30)))
    clips = ([render(label, 100 * n + take) for (n, label), take in own] for own in takes)
    return [[(clip, clip.events) for clip in own] for own in clips]


def cut_clips(name: str) -> tuple[Clips, Clips, float]:
    """Return the preset's features of the training and the test gestures, and their rate."""
    (features, fps), frontend, sides = CUT_SETS[name], None, []
    for pairs in splits(name):
        spotter = GestureSpotter(fps, preset=PRESET, features=features)
        trainer = spotter.trainer.of(spotter, *zip(*pairs, strict=True))
        frontend = frontend or trainer.frontends()[0]
        (examples,) = trainer.layers(frontend)
        clips, labels, _ = examples.clips(examples.segments)
        sides.append([*zip(clips, labels, strict=True)])
        fps = examples.fps
    return *sides, fps


class Protocol:
    """The paper's streams of the test clips. Its durations are scaled to the usual clip."""

    def __init__(self, train: Clips, test: Clips, fps: float, seed: int) -> None:
        self.fps, self.seed = fps, seed
        self.clips = [clip for clip, _ in train]
        self.labels = [[Event(label, 0, len(clip) - 1)] for clip, label in train]
        self.length = float(np.median([len(clip) for clip in self.clips]))
        self.streams, random = {}, np.random.default_rng(0)
        for filler in FILLERS:
            shuffled = zip(*(test[n] for n in random.permutation(len(test))), strict=True)
            features, spans = join_with_fillers(*shuffled, self.frames(filler))
            self.streams[filler] = FeatureStream(features, features[:, 0].isfinite(), spans)

    def frames(self, count: int) -> int:
        return max(1, round(count * self.length / CLIP))

    def preset(self, scores: str = "relative", **settings) -> GestureSpotter:
        """Return an unfitted preset that takes the features as they are."""
        paper = {"fillers": [*map(self.frames, FILLERS)], "scores": scores}
        settings |= {"preset": PRESET, "seed": self.seed, "paper": paper}
        return GestureSpotter(self.fps, frontend=torch.nn.Identity(), **settings)

    def examples(self, **settings) -> Examples:
        spotter = self.preset(**settings)
        trainer = spotter.trainer.of(spotter, self.clips, self.labels)
        return trainer.layers(trainer.frontends()[0])[0]

    def spotted(self, title: str, spotter: GestureSpotter) -> None:
        """Fit a model, and print the paper's figures for what it spots."""
        spotter.fit(self.clips, self.labels)
        parts = [
            [
                Comparison(
                    [Event(x, a, b - 1) for x, a, b in spans], spotter.spot(one), len(one), self.fps
                )
            ]
            for one, _, spans in self.streams.values()
        ]
        show_events(title, spotter, parts, self.length / 2)

    def searched(self, preset: Preset, settings: pd.DataFrame) -> pd.DataFrame:
        """Return the paper's figures for each setting and length of filler."""
        tables = []
        for filler, stream in self.streams.items():
            counts = preset.search(settings, Emitted(preset.bank, [stream]))
            table = paper_figures(preset.examples, settings, counts, len(stream.features))
            tables.append(table.assign(filler=filler))
        return pd.concat(tables).rename(columns=NAMES | {"relative_threshold": "S_rel"})


def show_events(
    title: str, spotter: GestureSpotter, groups: list[list[Comparison]], tolerance: float
) -> None:
    """Print means over groups of streams, as the paper's are over the lengths of filler."""
    scores = [morguet_lang(parts, tolerance=tolerance) for parts in groups]
    table, parts = pd.DataFrame(scores), [part for parts in groups for part in parts]
    true, right, false = table[["gestures", "recognised", "false_accepts"]].sum()
    overlapping = torchspot.score(parts)
    # The default model reports an end as it was, so its delay is the wait for that report.
    delay = table.total_delay_frames.mean() if spotter.settings.preset else None
    if delay is None and overlapping.emission_delay:
        delay = overlapping.emission_delay.mean_s * spotter.rate
    print(
        f"{title}: r {right / true:.3f}, {false} false accepts among {true} gestures, "
        f"f {table.false_accepts_per_keyword_hour.mean():.2f}, total delay {delay or np.nan:.2f}, "
        f"F1 {2 * right / (true + right + false):.3f} by ends and {overlapping.total.f1:.3f} at "
        f"IoU 0.5 (expected {spotter.summary.expected_f1:.3f}), threshold {spotter.threshold:.2f}",
        flush=True,
    )


def show(title: str, table: pd.DataFrame, across: str) -> None:
    cells = table.pivot(index="S_rel", columns=across, values=["r", "f", "t_d", "t_td"]).stack(0)
    if across == "filler":
        cells["mean"] = cells.mean(axis=1)
    print(f"\n{title}\n{cells.round(3).to_string()}\n", flush=True)


def tables(protocol: Protocol, figure: Path) -> None:
    """Print tables 2 to 4 with the paper's rules: at its S_rel, at the chosen one, and at none."""
    examples = protocol.examples()
    preset = Preset(examples, examples.segments)

    def tested(rules: dict[str, int], normalisation: str) -> tuple[pd.DataFrame, float]:
        axes = {name: [protocol.frames(count)] for name, count in rules.items()}
        axes["normalisation"] = [normalisation]
        settings = paper_settings(examples, axes)
        best = best_setting(sweep_preset(examples, settings)[0], [*settings]).iloc[0]
        axes["relative_threshold"] = [0.05, best.relative_threshold, 1]
        return protocol.searched(preset, paper_settings(examples, axes)), best.entry_spread

    show("Table 2: N1", tested(N1, "N1")[0], "filler")
    table, spread = tested(N2, "N2")
    show("Table 3: N2, fillers of 105", table[table.filler == 105], "entry_spread")
    show(f"Table 4: N2, entry_spread {spread}", table[table.entry_spread == spread], "filler")
    scores_figure(protocol, preset, spread).savefig(figure)


def scores_figure(protocol: Protocol, preset: Preset, spread: float) -> Figure:
    """Draw figure 2: two models' scores under N1 and N2, raw and smoothed."""
    emitted = Emitted(preset.bank, [protocol.streams[105]])
    models, spans = (part[1:3] for part in emitted.truth)
    shown = range(emitted.truth.spans[0, 1], emitted.truth.spans[3, 0])
    paths = torch.tensor([[preset.level + spread * preset.spread], [protocol.frames(20)]]).float()
    figure = Figure(figsize=(10, 6), layout="constrained")
    for row, name in zip(figure.subplots(2, 2, sharex=True), ("N1", "N2"), strict=True):
        raw = emitted.scores(name == "N2", *paths, gap=0)
        curves = {name: raw, f"{name}, smoothed": smooth(raw, protocol.frames(30), 0)}
        for axes, (title, scores) in zip(row, curves.items(), strict=True):
            for model, span, colour in zip(models, spans, ("C0", "C1"), strict=True):
                axes.plot(shown, scores[0, shown, model], colour, label=preset.bank.labels[model])
                axes.axvspan(*span, color=colour, alpha=0.15)
            axes.set(title=title, xlabel="Frame", ylabel="Output score")
    axes.legend()
    return figure


def swept(protocol: Protocol) -> None:
    """Choose the bank and the smoothing too, within half of the paper's delay."""
    rated, axes = [], {"smoothing_before": [*map(protocol.frames, SWEPT_SMOOTHING)]}
    for values in product(*SWEPT_BANKS.values()):
        examples = protocol.examples(**(bank := dict(zip(SWEPT_BANKS, values, strict=True))))
        settings = paper_settings(examples, axes)
        rated.append(sweep_preset(examples, settings)[0].assign(**bank))
    table = pd.concat(rated, ignore_index=True)
    quick = table[table.total_delay <= TOTAL_DELAY / 2 * protocol.length / CLIP]
    best = best_setting(quick, [*settings, *SWEPT_BANKS])
    examples = protocol.examples(**{name: best[name].item() for name in SWEPT_BANKS})
    result = protocol.searched(Preset(examples, examples.segments), best[[*settings]])
    chosen = best[[*SWEPT_BANKS, *axes, "entry_spread"]].to_dict("records")[0]
    show(f"Swept, {chosen}: {result.false_events.sum()} false accepts", result, "filler")


def cut_set(name: str, parts: list[str], seed: int, out: Path) -> None:
    protocol = Protocol(*cut_clips(name), seed)
    if "preset" in parts:
        protocol.spotted("The preset", protocol.preset())
    if "plain" in parts:
        protocol.spotted("Plain scores", protocol.preset("plain"))
    if "tables" in parts:
        tables(protocol, out / f"morguet_lang_2_{name}.png")
    if "swept" in parts and name == "studio":
        swept(protocol)
    if "default" in parts:
        spotter = GestureSpotter(protocol.fps, frontend=torch.nn.Identity(), seed=seed)
        protocol.spotted("The default model", spotter)


def whole_set(name: str, parts: list[str], seed: int) -> None:
    """Train on continuous recordings, and spot in others."""
    train, test = splits(name)
    tolerance = np.median([event.length for _, events in train for event in events]) / 2
    for part, settings in {
        "preset": {"preset": PRESET},
        "plain": {"preset": PRESET, "paper": {"scores": "plain"}},
        "default": {},
    }.items():
        if part in parts:
            spotter = GestureSpotter(WHOLE_SETS[name], seed=seed, **settings)
            spotter.fit(*zip(*train, strict=True))
            found = [Comparison(x, spotter.spot(r), r.frame_count(), spotter.fps) for r, x in test]
            show_events(part, spotter, [found], tolerance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*CUT_SETS, *WHOLE_SETS])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default="figures")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.sets:
        print(f"\n# {name}\n")
        if name in WHOLE_SETS:
            whole_set(name, arguments.parts, arguments.seed)
        else:
            cut_set(name, arguments.parts, arguments.seed, arguments.out)


if __name__ == "__main__":
    main()
