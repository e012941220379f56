"""Training from labels as people really make them."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from tests.gestures.toys import (
    FPS,
    LABELS,
    SIGNAL,
    TRAINING,
    TRUTH,
    assert_found,
    assert_same,
    fit,
    fitted,
    performance,
)
from torchspot import ArrayRecording, Event, GestureSpotter, InputError
from torchspot.events import IGNORE, LABELLED


def test_a_single_recording_is_validated_on_its_parts():
    summary = fitted("gaussian").summary
    assert (summary.validation, summary.examples) == ("recordings", {"a": 9, "b": 9})
    assert summary.expected_f1 == 1


def test_three_people_are_held_out_whole():
    recordings, labels = zip(*(performance("abab", seed) for seed in range(3)), strict=True)
    spotter = GestureSpotter(FPS, emissions="gaussian").fit(recordings, labels, subjects="xyz")
    assert spotter.summary.validation == "subjects"


@pytest.mark.parametrize(
    "marker",
    [Event(LABELLED, 0, 329), Event(IGNORE, 330, len(TRAINING) - 1)],
    ids=lambda e: e.label,
)
def test_a_partly_labelled_recording_trains_as_its_labelled_part_does(marker):
    done = [event for event in LABELS if event.end_frame < 330]
    events = fit([TRAINING], [[*done, marker]]).spot(SIGNAL)
    assert_found(events, TRUTH)
    assert_same(events, fit([TRAINING[:330]], [done]).spot(SIGNAL))


def test_unfinished_labelling_is_named_and_left_out():
    spotter = fit([TRAINING], [LABELS[:6]])
    (note,) = spotter.summary.notes
    assert f"frames {LABELS[5].end_frame + 1} to {len(TRAINING) - 1}" in note
    assert LABELLED in note
    assert_found(spotter.spot(SIGNAL), TRUTH)


def test_a_long_rest_is_not_taken_for_unfinished_labelling():
    assert fit([torch.cat([TRAINING, 0.1 * torch.randn(600, 3)])], [LABELS]).summary.notes == []


@pytest.mark.parametrize("kind", ["gaussian", "neural", "N2"])
def test_cut_clips_alone(kind):
    clips = [TRAINING[event.start_frame : event.end_frame + 1] for event in LABELS]
    spotter = fit(clips, [[Event(e.label, 0, e.length - 1)] for e in LABELS], kind)
    assert [event.label for event in spotter.spot(SIGNAL)] == list("abba")
    assert spotter.summary.validation == "spliced"


def test_one_example_of_each_class_promises_nothing():
    signal, labels = performance("ab")
    spotter = fit([signal], [labels])
    assert_found(spotter.spot(SIGNAL), TRUTH)
    assert spotter.summary.expected_f1 is None


def test_a_class_with_one_example_among_others_is_learnt_and_named():
    signal, labels = performance("aaaaaab")
    other, events = performance("aaaaaa", seed=4)
    spotter = fit([signal, other.flip(1)], [labels, [replace(e, label="c") for e in events]])
    assert_found(spotter.spot(SIGNAL), TRUTH)
    assert spotter.summary.needs_examples == ["b"]
    assert spotter.summary.class_f1 == {"a": 1, "c": 1}


def test_constant_and_doubled_channels_and_empty_recordings(device):
    def widened(signal):
        return torch.cat([signal, 2 * signal[:, :1], torch.ones(len(signal), 1)], 1).to(device)

    spotter = GestureSpotter(FPS, emissions="gaussian").to(device)
    spotter.fit([widened(TRAINING[:0]), widened(TRAINING)], [[], LABELS])
    assert {t.device.type for t in (*spotter.parameters(), *spotter.buffers())} == {device.type}
    assert_found(spotter.spot(widened(SIGNAL)), TRUTH)


@pytest.mark.parametrize("kind", ["gaussian", "N1", "N2"])
def test_units_do_not_change_decisions(kind):
    spotter = fit([0.001 * TRAINING], [LABELS], kind)
    assert_same(spotter.spot(0.001 * SIGNAL), fitted(kind).spot(SIGNAL))


def test_recordings_at_another_rate_are_resampled_with_their_labels():
    doubled = ArrayRecording(TRAINING.repeat_interleave(2, 0), fps=2 * FPS)
    labels = [Event(e.label, 2 * e.start_frame, 2 * e.end_frame + 1) for e in LABELS]
    assert_same(fit([doubled], [labels]).spot(SIGNAL), fitted("gaussian").spot(SIGNAL))
    assert GestureSpotter(emissions="gaussian").fit([doubled], [labels]).fps == 2 * FPS


@pytest.mark.parametrize("kind", ["pooled", "neural", "N2"])
def test_the_seed_alone_decides_and_the_callers_generator_is_untouched(kind):
    def weights(seed):
        before = torch.get_rng_state()
        spotter = fit([SIGNAL], [TRUTH], kind, seed=seed, training_steps=2)
        assert torch.equal(torch.get_rng_state(), before)
        torch.rand(1)
        return torch.nn.utils.parameters_to_vector(p.contiguous() for p in spotter.parameters())

    first = weights(1)
    assert_close(weights(1), first, rtol=0, atol=0)
    assert not torch.equal(weights(2), first)


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (TRUTH, {}, "a list of events for each"),
        ([[]], {}, "No gesture is labelled"),
        ([[Event("a", 5, 9999)]], {}, "recording 0: 'a' at frames 5 to 9999 is not a span"),
        ([[Event("a", 5, 20), Event("b", 20, 30)]], {}, "overlap at frame 20"),
        ([[Event("a", 5, 7)]], {"states": 9}, "'a' at frames 5 to 7, has 3 frames.*at least 5"),
        ([TRUTH], {"fps": None}, "Give its frame rate"),
        ([TRUTH], {"state": 3}, "no setting 'state'"),
    ],
)
def test_mistakes_are_named(labels, settings, message):
    with pytest.raises(InputError, match=message):
        GestureSpotter(**{"fps": FPS, "emissions": "gaussian"} | settings).fit([SIGNAL], labels)
