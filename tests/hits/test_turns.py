from itertools import compress, pairwise, product

import numpy as np
import pytest
import torch

from tests.hits.scenes import FPS, fitted_on_tracks, keys, rally
from torchspot import HitDetector
from torchspot.hits.scorer import RacketScorer
from torchspot.hits.turns import TurnDecoder, turn_odds
from torchspot.pipeline.decoder import Detections
from torchspot.pipeline.peaks import PeakRules
from torchspot.pipeline.scorer import Scores

QUICKEST, SLOWEST, STRICTNESS = 4, 12, 3.0


def log_weight(hits):
    """Of one way in which play may have gone, as rows of step, player and height."""
    total = sum(height for _, _, height in hits) - STRICTNESS / 2 * bool(hits)
    for (before, one, _), (after, other, _) in pairwise(hits):
        if after - before > (2 * SLOWEST if one == other else SLOWEST):
            total -= STRICTNESS / 2
        elif one == other or after - before < QUICKEST:
            total -= STRICTNESS
    return total


@pytest.mark.parametrize("seed", range(4))
def test_the_odds_are_those_of_all_subsets_of_the_peaks_in_reach(seed):
    rng, back, ahead = np.random.default_rng(seed), 30, 20
    peaks = np.c_[rng.integers(1, 16, 8).cumsum(), rng.integers(2, size=8), rng.normal(0, 3, 8)]
    table = np.c_[np.arange(16) // 8, np.tile(peaks, (2, 1))]
    found = turn_odds(table, np.arange(16), back, ahead, QUICKEST, SLOWEST, STRICTNESS)
    for peak, odds in zip(2 * peaks.tolist(), found, strict=True):
        near = [one for one in peaks.tolist() if -back <= one[0] - peak[0] <= ahead]
        ways = [[*compress(near, chosen)] for chosen in product([0, 1], repeat=len(near))]
        sums = [sum(np.exp(log_weight(w)) for w in ways if (peak in w) == has) for has in (1, 0)]
        assert odds == pytest.approx(np.log(sums[0] / sums[1]))


@pytest.mark.parametrize("size", [1, 9, 80])
def test_a_faint_reply_is_kept_and_a_clear_hit_out_of_turn_is_not(size):
    scores = torch.full((2, 80, 1), -9.0)
    for step, player, height in [(10, 0, 6), (20, 1, -1), (30, 0, 6), (36, 0, 1), (41, 1, 6)]:
        scores[player, step] = height
    rules = PeakRules(smoothing_before=0, smoothing_after=0, peak_before=2, least_distance=2)
    decoder = TurnDecoder(rules=rules, quickest=QUICKEST, slowest=SLOWEST, strictness=STRICTNESS)
    scorer = RacketScorer(["hit"], 0, FPS)
    scorer.after = 0
    decoding, parts = decoder.start(scorer, 2, [0.5], 99), []
    for part in scores.split(size, 1):
        parts += decoding.push(Scores(part.expand(-1, -1, 2), None, part.flip(0).exp()))
    found = Detections.joined(parts + decoding.flush())
    assert sorted(zip(found.ends, found.streams, strict=True)) == [
        (10, 0),
        (20, 1),
        (30, 0),
        (41, 1),
    ]
    assert set(found.decided - found.ends) == {rules.wait + SLOWEST}


def test_turns_are_learnt_from_the_labels_and_wait_only_as_long_as_allowed():
    detector, positions = fitted_on_tracks(None), rally(400, 1)[0]
    decoder = detector.layers[0].decoder
    assert decoder.quickest < 16 < 25 < decoder.slowest < 2 * 16 + 1
    patient, quick = (detector.spot(positions, max_delay=s) for s in (None, detector.least_delay))
    assert [key[:3] for key in keys(quick)] == [key[:3] for key in keys(patient)]
    assert patient[0].emitted_frame - quick[0].emitted_frame == decoder.slowest


@pytest.mark.parametrize(("turns", "step"), [(False, 1), (None, 2)], ids=["setting", "one player"])
def test_each_hit_is_judged_alone_if_players_take_no_turns(turns, step, recwarn):
    positions, hits = rally(400, 1)
    detector = HitDetector(FPS, turns=turns, training_steps=1).fit([positions], [hits[::step]])
    assert detector.layers[0].decoder.kind == "instants"
