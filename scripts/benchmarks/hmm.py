"""Twelve models of 25 states on 7 features, against hmmlearn, on one CPU thread."""

from collections.abc import Iterator

import numpy as np
import torch
from hmmlearn import _hmmc
from hmmlearn.hmm import GaussianHMM

from benchmarks.inputs import FEATURES, FPS, LABELS, MODELS, STATES, gesture_stream
from benchmarks.measuring import Row, best_time, threads
from torchspot import GestureSpotter, HMMBank, train_bank
from torchspot.ops.trellis import trellis

FRAMES = 100_000


def as_hmmlearn(bank: HMMBank, model: int, iterations: int = 1) -> GaussianHMM:
    peer = GaussianHMM(STATES, n_iter=iterations, tol=-np.inf, init_params="", params="tmc")
    moves = bank.transitions()[model].exp().detach().double().numpy()
    matrix = sum(np.diag(moves[: STATES - move, move], move) for move in range(3))
    gaussians = bank.emissions.gaussians
    peer.startprob_, peer.transmat_ = np.eye(STATES)[0], matrix / matrix.sum(1, keepdims=True)
    peer.n_features, peer.means_ = FEATURES, gaussians.means[model].detach().double().numpy()
    peer.covars_ = gaussians.log_variances[model].exp().detach().double().numpy()
    return peer


def rows(device: torch.device) -> Iterator[Row]:
    with threads(1):
        yield from _rows()


def _rows() -> Iterator[Row]:
    training, labels = gesture_stream(20 * MODELS, seed=1)
    stream, _ = gesture_stream(FRAMES // 175, seed=2)
    clips = [training[event.start_frame : event.end_frame + 1] for event in labels]
    names = [event.label for event in labels]

    bank = HMMBank(LABELS, STATES, FEATURES)
    iterations = len(train_bank(bank, clips, names).scores)
    examples = [torch.cat(clips[model::MODELS]).double().numpy() for model in range(MODELS)]

    def train_peers() -> None:
        for model, frames in enumerate(examples):
            as_hmmlearn(bank, model, iterations).fit(frames, [70] * 20)

    yield Row(
        f"Training on 240 clips, {iterations} iterations",
        best_time(lambda: train_bank(HMMBank(LABELS, STATES, FEATURES), clips, names)),
        "hmmlearn fit",
        best_time(train_peers, 2),
    )

    peers = [as_hmmlearn(bank, model) for model in range(MODELS)]
    with torch.no_grad():
        emissions, transitions = bank.log_likelihoods(stream[None]), bank.transitions()
    tables = [np.ascontiguousarray(emissions[0, :, model].double()) for model in range(MODELS)]

    def peer_viterbi() -> None:
        for peer, table in zip(peers, tables, strict=True):
            _hmmc.viterbi(peer.startprob_, peer.transmat_, table)

    viterbi = best_time(peer_viterbi, 2)
    for name, mode in {
        "Viterbi": {},
        "N2": {"normalisation": "path", "entry": "weight"},
        "joint pass": {"entry": "coupled", "beam": 3.0},
    }.items():
        seconds = best_time(lambda mode=mode: trellis(emissions, transitions, **mode), 10)
        yield Row(f"Trellis alone, {name}", seconds, "hmmlearn Viterbi", viterbi)

    frames = stream.double().numpy()
    decode = best_time(lambda: [peer.decode(frames) for peer in peers], 2)
    plain = {"states": STATES, "stride": 1, "differences": False}
    for name, settings in {
        "Gaussian emissions": {"emissions": "gaussian"},
        "the preset": {"preset": "morguet-lang"},
        "neural emissions": {"emissions": "neural", "training_steps": 100},
    }.items():
        spotter = GestureSpotter(FPS, **plain, **settings).fit([training], [labels])
        seconds = best_time(lambda spotter=spotter: spotter.spot(stream))
        yield Row(f"Features to events, {name}", seconds, "hmmlearn decode", decode)

        live = spotter.stream()
        singles = stream[:500].split(1)
        seconds = best_time(
            lambda live=live, singles=singles: [live.push(frame) for frame in singles]
        )
        yield Row(f"500 frames one at a time, {name}", seconds, "a 50 fps source", 500 / FPS)
