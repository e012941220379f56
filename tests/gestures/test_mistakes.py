"""What is given wrongly is refused, or else pointed out."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.gestures.toys import FPS, LABELS, SIGNAL, TRAINING, TRUTH, assert_found, fit, fitted
from torchspot import ArrayRecording, Event, GestureSpotter, HMMBank, InputError


def notes(recording=TRAINING, labels=LABELS, **settings):
    return fit([recording], [labels], folds=2, **settings).summary.notes


def test_clean_data_get_no_notes():
    assert fitted("gaussian").summary.notes == []


@pytest.mark.parametrize(
    ("change", "note"),
    [({"label": "A"}, "'A' and 'a'"), ({"end_frame": 30}, "frame 30, lasts one frame")],
)
def test_an_odd_label_is_pointed_out(change, note):
    (found,) = notes(labels=[replace(LABELS[0], **change), *LABELS[1:]])
    assert note in found


@pytest.mark.parametrize(("channels", "name"), [(None, "1"), (["Zeit", *"xyz"], "'Zeit'")])
def test_a_clock_among_the_channels_is_pointed_out(channels, name):
    timed = torch.column_stack([torch.arange(len(TRAINING)) / FPS, TRAINING])
    (found,) = notes(ArrayRecording(timed, channels=channels))
    assert found.startswith(f"Channel {name} only rises")


def test_settings_without_effect_are_pointed_out():
    moments, paper = notes(paper={"normalisation": "N1"}, hu_order=2, differences=False)
    assert "[paper] had no effect" in paper and "hu_order had no effect" in moments


@pytest.mark.parametrize(
    ("event", "remedy"),
    [
        (("a", 30, 49), "torchspot.Event"),
        (Event(0, 30, 49), "as text"),
        (Event("a", 1.2, 2), "not seconds"),
    ],
)
def test_malformed_labels_are_refused(event, remedy):
    with pytest.raises(InputError, match=remedy):
        fit([TRAINING], [[event]])


def test_a_bank_that_no_checkpoint_could_hold_is_refused():
    with pytest.raises(InputError, match="labels are text"):
        GestureSpotter(FPS, bank=HMMBank([0, 1], 3, 3))


@pytest.mark.parametrize("wrong", [{"fps": 0}, {"channels": ["x", "y"]}, {"actors": ["ann"]}])
def test_a_recording_is_described_truly(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        ArrayRecording(SIGNAL, **wrong)


def test_numbers_of_any_type_are_frames():
    for dtype in (object, np.longdouble):
        assert_found(fitted("gaussian").spot(SIGNAL.numpy().astype(dtype)), TRUTH)
    for dtype in (str, complex):
        with pytest.raises(InputError, match="real numbers"):
            fitted("gaussian").spot(SIGNAL.numpy().astype(dtype))


def test_channels_that_differ_only_in_case_stay_apart():
    spotter = fit([ArrayRecording(TRAINING, channels=["v", "V", "w"])], [LABELS])
    assert_found(spotter.spot(ArrayRecording(SIGNAL.flip(1), channels=["w", "V", "v"])), TRUTH)
    with pytest.raises(InputError, match="several channels are named v"):
        spotter.spot(ArrayRecording(SIGNAL, channels=["W", "v", "v"]))


def test_scores_take_arrays_and_lists_but_no_single_recording():
    spotter = fitted("gaussian")
    assert_close(spotter(SIGNAL[None].numpy(), [50]), spotter(SIGNAL[None], torch.tensor([50])))
    with pytest.raises(InputError, match=r"recording\[None\]"):
        spotter(SIGNAL)
    with pytest.raises(InputError, match="not trained"):
        GestureSpotter().describe()


def test_many_channels_that_do_poorly_may_be_a_pose():
    noise = torch.randn(len(TRAINING), 30)
    assert "--features pose" in fit([noise], [LABELS]).summary.notes[-1]
    assert not fit([noise], [LABELS], features="signal").summary.notes


def test_video_is_no_signal():
    with pytest.raises(InputError, match="pictures, but the model reads 3 channels"):
        fitted("gaussian").spot(torch.zeros(5, 16, 16, 3, dtype=torch.uint8))
