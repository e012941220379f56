"""States of any length, stuck sensors, layers, instants, and what is under way."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import torchspot
from tests.gestures.toys import assert_same
from tests.pipeline.plays import FPS, KINDS, film, play, pose
from torchspot import ArrayRecording, Comparison, Event, GestureSpotter, InputError, score
from torchspot.models import new_model
from torchspot.pipeline.phases import phases
from torchspot.recording import Chunk
from torchspot.training.splicing import BACKGROUND
from torchspot.training.trainer import Trainer

TRAINING, LABELS = play("wh" * 10)
LONGEST = max(event.length for event in LABELS)


def f1(truth, found, **rule):
    return score([Comparison(truth, found, fps=FPS)], **rule).total.f1


@pytest.fixture(scope="module", params=["gaussian", "neural"])
def model(request):
    return GestureSpotter(FPS, emissions=request.param, folds=2).fit([TRAINING], [LABELS])


def test_the_kinds_follow_from_the_examples_and_are_said(model):
    assert model.kinds == {"swing": "gesture", "shake": "state"}
    gestures, states = model.summary.sentences()[:2]
    assert gestures.startswith("Gestures") and gestures.endswith("swing.")
    assert states.startswith("States") and states.endswith("shake.")


def test_a_setting_overrules_a_kind():
    spotter = GestureSpotter(FPS, emissions="gaussian", kinds={"shake": "gesture"})
    assert set(spotter.fit([TRAINING], [LABELS]).kinds.values()) == {"gesture"}
    with pytest.raises(InputError, match="names 'shiver', but the labels are shake, swing"):
        GestureSpotter(FPS, kinds={"shiver": "state"}).fit([TRAINING], [LABELS])


@pytest.mark.parametrize("times", [30, 300])
def test_a_bout_far_longer_than_any_example_is_one_event(model, times):
    signal, truth = play("whw", seed=2, bout=times * LONGEST)
    events, stream = model.spot(signal), model.stream()
    assert [event.label for event in events] == ["swing", "shake", "swing"]
    assert f1(truth[1:2], events[1:2], iou=0.99) == 1
    live = [event for chunk in signal.split(len(signal) // 90) for event in stream.push(chunk)]
    assert_same(live + stream.flush(), events)


def test_a_sensor_that_sticks_during_a_state_ends_it(model):
    signal, (bout,) = play("h", seed=3, bout=90)
    last = bout.start_frame + 63
    events = model.spot(torch.cat([signal[:last], signal[last].expand(3000, -1)]))
    assert f1([Event("shake", bout.start_frame, last)], events, iou=0.7) == 1


@pytest.mark.parametrize("exact", [False, True], ids=["noisy", "at rest exactly"])
def test_a_sensor_that_comes_free_is_no_instant_unless_it_rests_so(exact):
    def taps(order, seed):
        point, events = play(order, seed)
        return point.where(point.abs() > 0.1 * exact, 0), events

    model = GestureSpotter(FPS, features="signal", folds=2, training_steps=60)
    model.fit(*([part] for part in taps("t" * 12, 0)))
    signal, (first, second) = taps("tt", 2)
    cut = first.end_frame + 20 * exact
    signal = torch.cat([signal[:cut], signal[cut].expand(1000, -1), signal[cut:]])
    second = Event("tap", second.end_frame + 1000, second.end_frame + 1000)
    events, stream = model.spot(signal), model.stream()
    assert f1([first, second], events) == 1 and (model.frozen_after is None) == exact
    live = [event for chunk in signal.split(7) for event in stream.push(chunk)]
    assert_same(live + stream.flush(), events)


def lying(lengths, noise, seed=0):
    """Gravity moves from one axis to the other for each of the `lengths`."""
    down = torch.cat([torch.arange(100 + length) >= 100 for length in (*lengths, 0)])
    edges = down.diff().nonzero().view(-1, 2).tolist()
    signal = torch.stack([down, ~down], 1).float()
    signal += noise * torch.randn(signal.shape, generator=torch.Generator().manual_seed(seed))
    return signal, [Event("lie", start + 1, end) for start, end in edges]


@pytest.mark.parametrize("noise", [0, 0.02])
def test_ten_minutes_of_lying_are_one_event(noise):
    signal, labels = lying([100, 140, 90, 200, 120, 150], noise)
    model = GestureSpotter(FPS, emissions="gaussian").fit([signal], [labels])
    signal, truth = lying([600 * FPS], noise, seed=1)
    assert f1(truth, model.spot(signal), iou=0.99) == 1


def postures(order, length, pause=0, seed=0):
    """Gravity lies along another axis for each of `order`, and along none in a pause."""
    axes = torch.tensor([[3] * pause + ["abc".index(label)] * length for label in order])
    signal = torch.eye(4)[axes.flatten(), :3]
    signal += 0.02 * torch.randn(signal.shape, generator=torch.Generator().manual_seed(seed))
    starts = range(pause, len(signal), pause + length)
    return signal, [Event(x, n, n + length - 1) for x, n in zip(order, starts, strict=True)]


@pytest.mark.parametrize("start_shift", [0, -3])
def test_long_bouts_that_follow_each_other_at_once_keep_their_starts(start_shift):
    signal, labels = postures("abcacb", 150)
    model = GestureSpotter(FPS, emissions="gaussian").fit([signal], [labels])
    (layer,) = model.layers
    layer.decoder = layer.decoder.model_copy(update={"start_shift": start_shift, "end_shift": 2})
    signal, truth = postures("cab", 9000, seed=1)
    stream = model.stream()
    live = [event for chunk in signal.split(500) for event in stream.push(chunk)] + stream.flush()
    assert f1(truth, live, iou=0.99) == 1
    assert_same(live, model.spot(signal))


@pytest.mark.parametrize("pause", [0, 60])
@pytest.mark.parametrize("lag", [-FPS, FPS])
def test_states_that_are_labelled_a_second_early_or_late_are_states(pause, lag):
    signal, labels = postures("abc" * 4, 5 * FPS, pause)
    moved = [Event(e.label, e.start_frame + lag, e.end_frame + lag) for e in labels[1:-1]]
    checked = Event("_labelled", moved[0].start_frame, moved[-1].end_frame)
    model = GestureSpotter(FPS, emissions="gaussian").fit([signal], [[*moved, checked]])
    assert set(model.kinds.values()) == {"state"}


@pytest.mark.parametrize(("order", "kind"), [("abaacabacab", "state"), ("aabaacaab", "gesture")])
def test_only_a_habit_of_touching_examples_counts_repetitions(order, kind):
    signal, labels = postures(order, 100)
    assert GestureSpotter(FPS, emissions="gaussian").fit([signal], [labels]).kinds["a"] == kind


def test_a_sliver_that_the_labels_miss_is_not_replayed_as_the_usual_background():
    signal, labels = postures("abcacb", 200)
    labels[-1] = replace(labels[-1], end_frame=labels[-1].end_frame - 12)
    trainer = Trainer.of(GestureSpotter(FPS), [signal], [labels])
    (examples,) = trainer.layers(trainer.frontends()[0])
    drawn = examples.splicer(examples.segments).draw(20, 3000, np.random.default_rng(0))
    sliver = examples.segments[0].measurements[-12:].mean(0)
    alike = ((drawn.measurements - sliver).norm(dim=2) < 0.2).view(-1, 5).all(1).numpy()
    is_background = (drawn.models == BACKGROUND).reshape(-1, 5).all(1)
    assert alike[is_background].mean() < 1 / 8  # The glides to and from the state remain.


def two_bodies(seed):
    """An arm swings and, whenever it likes, a leg shakes."""
    (arm, swings), (leg, shakes) = play("w" * 24, seed), play("h" * 12, seed + 1)
    length = min(len(arm), len(leg))
    events = [event for event in swings + shakes if event.end_frame < length - 5]
    end = min(max(e.end_frame for e in events if e.label == x) for x in ("swing", "shake")) + 5
    events = [event for event in events if event.start_frame < end]
    events = [e if e.end_frame < end else Event("_ignore", e.start_frame, end - 1) for e in events]
    return torch.cat([arm[:end], leg[:end]], 1), events


def test_labels_that_overlap_lie_in_layers_as_good_as_separate_models(tmp_path):
    (signal, labels), (unseen, truth) = two_bodies(0), two_bodies(5)
    model = GestureSpotter(FPS, emissions="gaussian").fit([signal], [labels])
    events = model.spot(unseen)
    layers = {event.label: event.layer for event in events}
    assert len({*layers.values()} - {None}) == 2
    assert any(line.startswith("Layers") for line in model.summary.sentences())
    for label in layers:
        own = [event for event in labels if event.label in (label, "_ignore")]
        alone = GestureSpotter(FPS, emissions="gaussian").fit([signal], [own]).spot(unseen)
        true = [event for event in truth if event.label in (label, "_ignore")]
        assert f1(true, [e for e in events if e.label == label]) >= f1(true, alone) > 0.9


def test_a_stray_overlap_is_refused_unless_layers_allow_it():
    labels = [replace(LABELS[0], end_frame=LABELS[1].start_frame + 3), *LABELS[1:]]
    with pytest.raises(InputError, match="'swing' and 'shake' overlap"):
        GestureSpotter(FPS).fit([TRAINING], [labels])
    layers = {"swing": "arm", "shake": "leg"}
    model = GestureSpotter(FPS, emissions="gaussian", layers=layers).fit([TRAINING], [labels])
    assert {event.label: event.layer for event in model.spot(TRAINING)} == layers


@pytest.mark.parametrize("form", ["xyz", "pose"])
def test_taps_on_a_sensor_or_a_pose_are_no_racket_hits(form):
    def recording(seed):
        point, taps = play("twt" * 5, seed)
        taps = [tap for tap in taps if KINDS[tap.label] == "instant"]
        if form == "pose":
            return ArrayRecording(pose(point)), taps
        return ArrayRecording(point[:, [0, 0, 1]], channels=form), taps

    (signal, taps), (unseen, truth) = recording(0), recording(1)
    model = new_model([signal], [taps], FPS, {"training_steps": 60, "folds": 2})
    events = model.fit([signal], [taps]).spot(unseen)
    assert model.channels == signal.channels and {event.actor for event in events} == {None}
    assert f1(truth, events, tolerance_s=0.05) == 1


def test_what_is_under_way_is_known_before_it_ends(model):
    signal, truth = play("hw", seed=4, bout=300)
    stream, announced = model.stream(), {}
    for number, frame in enumerate(signal):
        stream.push(frame[None])
        for one in stream.ongoing:
            announced.setdefault(one.label, number)
            assert one.start_frame <= number and 0 <= one.progress <= 1
        if number == truth[0].end_frame - 10:
            (held,) = stream.ongoing
            assert abs(held.start_frame - truth[0].start_frame) < 6 and held.confidence > 0.5
    assert all(e.start_frame <= announced[e.label] < e.end_frame for e in truth)
    assert stream.ongoing == []


def test_every_begin_is_followed_by_its_end_or_its_cancel(model):
    signal, (swing, *_) = play("whw", seed=5)
    signal[swing.start_frame + 9 : swing.end_frame + 1] = signal[:1]  # It is broken off.
    told, under_way = [*phases(model, signal)], []
    assert_same([one for phase, one in told if phase == "end"], model.spot(signal))
    for phase, one in told:
        (under_way.append if phase == "begin" else under_way.remove)(one.label)
    assert under_way == []


def test_a_whole_recording_has_the_phases_that_it_has_live(model):
    class Live(ArrayRecording):
        def chunks(self, max_side=None):
            for first in range(0, len(self.frames), 2):
                yield Chunk(self.frames[first : first + 2], None, first)

    signal, (swing, *_) = play("whw", seed=5)
    signal[swing.start_frame + 9 : swing.end_frame + 1] = signal[:1]
    whole, live = (
        [(phase, one.label, one.start_frame, getattr(one, "progress", 1)) for phase, one in told]
        for told in (phases(model, signal), phases(model, Live(signal)))
    )
    assert whole == [pytest.approx(one) for one in live]
    assert any(progress < 1 for *_, progress in whole)


def test_copies_do_not_raise_the_expected_f1():
    noise = torch.randn(1200, 3)
    labels = [Event("ab"[n % 2], 60 * n + 10, 60 * n + 40) for n in range(20)]
    once, thrice = (
        GestureSpotter(FPS, emissions="gaussian").fit([noise.clone()] * n, [labels] * n).summary
        for n in (1, 3)
    )
    assert once.expected_f1 == thrice.expected_f1 < 0.5
    assert sum("is a copy of recording 0" in note for note in thrice.notes) == 2


@pytest.mark.parametrize(
    ("subjects", "orders", "reason"),
    [
        ("ab", ["wh", "wh"], "the labels have 2"),
        (["a", "b", "c", None], ["wh"] * 4, "if recording 3 had a subject"),
        ("abc", ["wh", "w", "w"], "subjects have examples of shake"),
    ],
)
def test_the_true_reason_is_said_when_people_are_not_held_out(subjects, orders, reason):
    recordings, labels = zip(*(play(3 * order, n) for n, order in enumerate(orders)), strict=True)
    model = GestureSpotter(FPS, emissions="gaussian").fit(recordings, labels, subjects=subjects)
    assert any(reason in line for line in model.summary.sentences())


def test_tracks_that_a_model_does_not_read_are_named():
    point, labels = play("w")
    footage = torchspot.Footage(film(point), ArrayRecording(point, name="tracks.csv"))
    with pytest.warns(torchspot.InputWarning, match=r"do not use its tracks, tracks\.csv"):
        GestureSpotter(FPS, features="motion", emissions="gaussian").fit([footage], [labels])
