"""What is particular to Morguet and Lang's method."""

import pytest
import torch

import torchspot
from tests.gestures.toys import (
    FPS,
    LABELS,
    PRESET,
    SIGNAL,
    TRAINING,
    TRUTH,
    assert_found,
    fitted,
    performance,
)
from torchspot import Event, GestureSpotter, InputError


def fit(recording=TRAINING, labels=LABELS, **settings):
    return GestureSpotter(FPS, **PRESET | settings).fit([recording], [labels])


@pytest.mark.parametrize(
    "settings", [{}, {"emissions": "gaussian"}, {"paper": {"background": 8}}], ids=str
)
def test_with_no_rules_given_it_finds_gestures_with_their_starts(settings):
    spotter = fit(**settings)
    assert_found(spotter.spot(SIGNAL), TRUTH, slack=7)
    assert spotter.summary.validation == "recordings" and spotter.summary.expected_f1 > 0.9


def test_gestures_that_follow_at_once_are_all_found():
    signal, truth = performance("abab", seed=2, rest=8)
    assert_found(fit().spot(signal), truth, slack=8)


def test_only_plain_scores_are_higher_in_a_still_pause_than_in_a_gesture():
    still = TRAINING.clone()
    for event in LABELS:  # The first frames of each gesture are as still as the pauses.
        still[event.start_frame - 28 : event.start_frame + 4] *= 0.01
    first = LABELS[1].start_frame
    for scores, is_higher in (("plain", True), ("relative", False)):
        spotter = fit(still, paper={"scores": scores})
        features = spotter.frontend.extract(still, FPS)[None]
        best = spotter.bank.log_likelihoods(features)[0].amax((1, 2))
        assert (best[first - 20 : first].mean() > best[first + 6 : first + 16].mean()) == is_higher


def test_a_posture_unlike_any_in_training_is_no_gesture():
    signal = SIGNAL.clone()
    signal[TRUTH[-1].end_frame + 10 :] += torch.tensor([6.0, 4, 0])
    assert_found(fit().spot(signal), TRUTH, slack=7)


def test_n1_is_tested_on_every_held_out_stretch():
    assert fitted("N1").summary.expected_recall > 0.5


def test_one_example_of_each_trains_without_holding_out(tmp_path):
    spotter = fit(*performance("ab"))
    assert spotter.summary.validation == "none"
    torchspot.save(spotter, tmp_path / "model.safetensors")
    again = torchspot.load(tmp_path / "model.safetensors")
    assert again.spot(SIGNAL, threshold=0.6) == spotter.spot(SIGNAL, threshold=0.6)
    assert [event.label for event in again.spot(SIGNAL, threshold=0.6)] == list("abba")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kinds": {"a": "state"}}, "only gestures, and 'a' is a state"),
        ({"kinds": {"b": "instant"}}, "only gestures, and 'b' is an instant"),
        ({"paper": {"scores": "plain", "background": 4}}, "Plain scores have no background"),
    ],
)
def test_what_it_cannot_do_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        fit(**settings)


def test_a_label_that_goes_on_for_any_time_is_refused():
    signal = 0.1 * torch.randn(1500, 3, generator=torch.Generator().manual_seed(0))
    bouts = [Event("lie", start, start + n) for start, n in ((50, 40), (200, 400), (800, 150))]
    for bout in bouts:
        signal[bout.start_frame : bout.end_frame + 1] += 2
    with pytest.raises(InputError, match=r"'lie' is a state.*kinds"):
        fit(signal, bouts)
    assert fit(signal, bouts, kinds={"lie": "gesture"}).kinds == {"lie": "gesture"}
