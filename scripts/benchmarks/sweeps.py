"""Sweeps at the papers' data sizes, against loops of single runs, timed on a sample of each."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import torch
from scipy.ndimage import gaussian_filter1d
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.inputs import DECISIONS, FPS, MODELS, gesture_stream
from benchmarks.measuring import Row, best_time, threads
from torchspot import Comparison, Event, GestureSpotter
from torchspot.evaluation.protocols import morguet_lang
from torchspot.events import LABELLED
from torchspot.gestures.peak_search import Emitted, FeatureStream
from torchspot.gestures.preset import Preset, paper_settings
from torchspot.hits.reading import read_material
from torchspot.hits.scales import window_offsets
from torchspot.hits.settings import WINDOW, CoarseGrid, FineGrid, HitSettings
from torchspot.hits.sweep import settings_table, sweep_coarse, sweep_fine
from torchspot.hits.tape import HitTape
from torchspot.pipeline.scorer import Scores
from torchspot.synthetic.match import squash_match
from torchspot.training.held_out import as_events
from torchspot.training.segments import Span

SAMPLE = 20
COARSE = CoarseGrid(
    smoothing=range(1, 30, 3), window=range(6, 52, 5), delay=range(-10, 10, 2), chord=0
)
FINE = FineGrid(
    crop=range(32, 81, 12),
    size=range(8, 21, 4),
    length=range(1, 10, 2),
    delay=range(-4, 5, 2),
    change=0,
)


def loop_seconds(single: Callable[[pd.DataFrame], object], settings: pd.DataFrame) -> float:
    """Return what a loop over all settings would take."""
    sample = settings.sample(SAMPLE, random_state=0)
    seconds = best_time(lambda: [single(sample.iloc[[row]]) for row in range(SAMPLE)], 2)
    return seconds * len(settings) / SAMPLE


def rows(device: torch.device) -> Iterator[Row]:
    with threads(1):  # The peers are several times slower on more.
        yield from _rows(device)


def _rows(device: torch.device) -> Iterator[Row]:
    yield decisions(device)
    tape = one_player(device)
    for name, values, sweep, vectors in (
        ("coarse", COARSE, sweep_coarse, path_features),
        ("fine", FINE, sweep_fine, image_features),
    ):
        settings, peer = settings_table(values, tape.fps), peer_run(tape, vectors)
        yield Row(
            f"{len(settings):,} settings of the {name} scale",
            best_time(lambda sweep=sweep, settings=settings: sweep(tape, settings), 2),
            "NumPy and scikit-learn loop",
            loop_seconds(peer, settings),
        )


def decisions(device: torch.device) -> Row:
    """Both sides start from the emissions of 240 training and 120 test gestures."""
    training, labels = gesture_stream(20 * MODELS, seed=1)
    stream, truth = gesture_stream(10 * MODELS, seed=2)
    model = GestureSpotter(FPS, preset="morguet-lang", features="signal", differences=False)
    trainer = model.trainer.of(model.to(device), [training], [labels])
    (examples,) = trainer.layers(frontend := trainer.frontends()[0])
    preset, settings = Preset(examples, examples.segments), paper_settings(examples, DECISIONS)
    features = frontend.extract(stream.to(device), FPS)
    visible = torch.ones(1, len(stream), dtype=torch.bool, device=device)
    spans = [Span(event.label, event.start_frame, event.end_frame + 1) for event in truth]
    tested = Emitted(preset.bank, [FeatureStream(features, visible[0], spans)])
    scores = Scores(torch.cat([chunk.mT for chunk in tested.emissions[0]], 1).mT, visible)

    @torch.no_grad()
    def single(setting: pd.DataFrame) -> object:
        trial = preset.trial(setting)
        scorer, decoder = trial.layer.scorer, trial.layer.decoder
        decoding = decoder.start(scorer, 1, [trial.threshold], trial.max_wait)
        parts = [*decoding.push(scores), *decoding.flush()]
        found = [event for part in parts for event in as_events(part, scorer.labels)]
        return morguet_lang([Comparison(truth, found, len(stream), FPS)])

    return Row(
        f"{len(settings):,} settings of the entry weight and rules",
        best_time(lambda: preset.search(settings, tested), 2),
        "a loop of single runs",
        loop_seconds(single, settings),
    )


def one_player(device: torch.device) -> HitTape:
    """Return a set of the paper's length. What the images show does not change the work."""
    match = squash_match(19_980, seed=10)
    labels = [hit for hit in match.events if hit.actor == "1"]
    labels.append(Event(LABELLED, 0, match.frame_count() - 1, actor="1"))
    tape = read_material([match.tracks], [labels], HitSettings(preset="pers"), device=device).tape
    shape, generator = (len(tape.paths), WINDOW, WINDOW), torch.Generator().manual_seed(0)
    images = torch.randint(256, shape, generator=generator, dtype=torch.uint8)
    return replace(tape, images=images.to(device))


def peer_run(tape: HitTape, vectors: Callable[..., np.ndarray]) -> Callable[[pd.DataFrame], float]:
    """Return the paper's inner loop as NumPy and scikit-learn have it, vectorised over samples."""
    places, _, folds = (column.cpu().numpy() for column in tape.samples)
    is_hit, known = tape.samples.is_hit.cpu().numpy(), folds != 0
    values = (tape.images if vectors is image_features else tape.paths[:, :2]).cpu().numpy()

    def run(setting: pd.DataFrame) -> float:
        x = vectors(values, places, **setting.iloc[0])
        if vectors is image_features:
            hits = x[known & is_hit]
            x = PCA(min(hits.shape) - 1, svd_solver="full").fit(hits).transform(x)
        scores = LinearDiscriminantAnalysis().fit(x[known], is_hit[known]).decision_function(x)
        rates = ((scores[known] > scores[known, None]) == is_hit[known]).mean(1)
        return ((scores[~known] > scores[known][rates.argmax()]) == is_hit[~known]).mean()

    return run


def path_features(
    paths: np.ndarray, places: np.ndarray, smoothing: int, window: int, delay: int, **_: int
) -> np.ndarray:
    smoothed = gaussian_filter1d(paths, max(smoothing // 2, 1e-3) / 3, axis=0, truncate=3)
    points = (smoothed @ [1, 1j]).take(places[:, None] + window_offsets(window, delay), mode="clip")
    points -= points.mean(1, keepdims=True)
    points *= np.exp(-1j * np.angle(np.exp(1j * np.angle(points)).mean(1, keepdims=True)))
    return np.hstack([points.real, points.imag])


def image_features(
    images: np.ndarray, places: np.ndarray, crop: int, size: int, length: int, delay: int, **_: int
) -> np.ndarray:
    middle = slice((WINDOW - crop) // 2, (WINDOW + crop) // 2)
    frames = (places[:, None] + window_offsets(length, delay)).clip(0, len(images) - 1).ravel()
    crops = images[frames, middle, middle]
    small = [cv2.resize(one, (size, size), interpolation=cv2.INTER_AREA) for one in crops]
    return np.reshape(small, (len(places), -1)).astype(float)
