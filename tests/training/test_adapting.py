"""Adding people and labels to a fitted model."""

import copy
from dataclasses import replace

import pytest
import torch

import torchspot
from tests.pipeline.plays import FPS, play
from tests.released import stored
from torchspot import Comparison, Event, GestureSpotter, HMMBank, InputError, InputWarning, score
from torchspot.training import adapting, dreams

POINT, TRUTH = play("whtwhthw", seed=5)
QUICK = {"training_steps": 60}


def only(events, *labels):
    return [event for event in events if event.label in labels]


def f1(model, frames, truth):
    return score([Comparison(truth, model.spot(frames), fps=FPS)]).total.f1


def fitted(order, **settings):
    frames, events = play(order)
    spotter = GestureSpotter(FPS, features="signal", folds=2, **QUICK | settings)
    return spotter.fit([frames], [events])


@pytest.fixture(scope="module", params=["neural", "semicontinuous"])
def swings(request):
    return fitted("w" * 8, emissions=request.param, prototypes=32)


@pytest.fixture(scope="module")
def both():
    return fitted("wt" * 8, emissions="neural")


def test_a_class_is_added_and_unlabelled_old_events_stay_known(swings, tmp_path):
    frames, events = play("whwwhwwhw", seed=1)
    model = copy.deepcopy(swings).adapt([frames], [only(events, "shake")], **QUICK)
    assert model.kinds == {"swing": "gesture", "shake": "state"}
    assert model.summary.examples == {"swing": 8, "shake": 3}
    assert model.summary.expected_f1 is None
    point, truth = play("whwhhw", seed=2)
    assert f1(model, point, truth) == 1
    torchspot.save(model, tmp_path / "model")
    assert torchspot.load(tmp_path / "model").spot(point) == model.spot(point)


def test_cut_clips_add_a_class_though_they_show_nothing_of_the_old_ones(both):
    frames, events = play("hhh", seed=1)
    clips = [frames[event.start_frame : event.end_frame + 1] for event in events]
    labels = [[Event("shake", 0, len(clip) - 1)] for clip in clips]
    model = copy.deepcopy(both).adapt(clips, labels, **QUICK)
    classes = score([Comparison(TRUTH, model.spot(POINT), fps=FPS)]).classes
    assert classes["swing"].f1 == classes["shake"].recall == 1
    assert only(model.spot(POINT), "tap") == only(both.spot(POINT), "tap")


def test_a_person_is_added_and_the_first_one_kept(both):
    def left_handed(frames):
        return -frames

    point, truth = play("wtwwt", seed=2)
    assert f1(both, left_handed(point), truth) < 0.5
    frames, events = play("wtwt", seed=1)
    model = copy.deepcopy(both).adapt([left_handed(frames)], [events], **QUICK)
    assert f1(model, left_handed(point), truth) == f1(model, point, truth) == 1


def test_an_instant_is_added_beside_unlabelled_ones(both):
    def with_knocks(seed):
        taps, events = play("tttt", seed)
        knocks = [
            replace(e, label="knock", start_frame=(at := e.end_frame + len(taps)), end_frame=at)
            for e in events
        ]
        return torch.cat([taps, -taps]), events + knocks

    frames, events = with_knocks(1)
    model = copy.deepcopy(both).adapt([frames], [only(events, "knock")], **QUICK)
    assert [layer.scorer.labels for layer in model.layers] == [("swing",), ("tap", "knock")]
    frames, truth = with_knocks(2)
    found = model.spot(frames)
    assert score([Comparison(truth, only(found, "tap", "knock"), fps=FPS)]).total.f1 == 1
    assert only(found, "swing") == only(both.spot(frames), "swing")


@pytest.mark.parametrize(
    ("labelled", "markers", "background"),
    [
        (1, [], 0),  # The labelling stopped early.
        (3, [], 1),
        (1, [Event("_labelled", 0, 999)], 3),
        (0, [], 4),
    ],
)
def test_unlabelled_finds_are_background_only_where_the_labels_are_whole(
    both, labelled, markers, background, monkeypatch
):
    (frames, events), (other, (example,)) = play("wwww", seed=1), play("w", seed=2)
    markers = [replace(marker, end_frame=len(frames) - 1) for marker in markers]
    lessons = []
    monkeypatch.setattr(adapting, "tuned_intervals", lambda old, x, _: lessons.append(x) or old)
    model = copy.deepcopy(both).adapt([frames, other], [events[:labelled] + markers, [example]])
    own = [segment for segment in lessons[0].segments if segment.source.name == "recording 0"]
    pauses = {n for one in own for a, b in one.pauses() for n in one.frames[a:b]}
    assert sum(event.start_frame + 10 in pauses for event in events) == background
    assert any("3 events that have no label" in x for x in model.summary.notes) == (not background)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, ["1", None, "2"]),
        ({"layers": {"bout": "mood", "swing": "arm"}}, ["arm", None, "mood"]),
    ],
)
def test_a_label_that_overlaps_the_old_ones_gets_a_layer(both, settings, names, monkeypatch):
    monkeypatch.setattr(dreams, "ITERATIONS", 1)
    frames, events = play("wwww", seed=1)
    bouts = [Event("bout", e.start_frame - 5, e.end_frame + 5) for e in events]
    quick = {"training_steps": 1, **settings}
    model = copy.deepcopy(both).adapt([frames], [events + bouts], **quick)
    assert [layer.name for layer in model.layers] == names
    assert model.labels == ("swing", "tap", "bout")


def test_old_events_that_go_on_unlabelled_in_a_new_state_stay_known(both):
    def bouts(seed):
        frames, events = play("w" * 18, seed=seed)
        spans = [(events[n].start_frame - 10, events[n + 3].end_frame + 10) for n in (1, 7, 13)]
        for start, end in spans:
            frames[start : end + 1] += 0.3
        return frames, [Event("lean", *span) for span in spans]

    frames, labels = bouts(1)
    model = copy.deepcopy(both).adapt([frames], [labels])
    assert [[*layer.kinds] for layer in model.layers] == [["swing"], ["tap"], ["lean"]]
    found = model.spot(bouts(2)[0])
    assert (len(only(found, "swing")), len(only(found, "lean"))) == (18, 3)


def test_a_new_label_joins_the_layer_that_mistakes_it(monkeypatch):
    monkeypatch.setattr(dreams, "ITERATIONS", 1)
    model = fitted("wh" * 6, emissions="gaussian", layers={"swing": "a", "shake": "b"})
    frames, events = play("hhh", seed=1)
    model.adapt([frames], [[replace(event, label="new") for event in events]], training_steps=1)
    assert [[*layer.kinds] for layer in model.layers] == [["swing"], ["shake", "new"]]


def test_the_first_instants_get_a_layer():
    model, (frames, events) = fitted("w" * 6, emissions="gaussian"), play("twttwtt", seed=1)
    before = model.spot(POINT)
    model.adapt([frames], [only(events, "tap")], **QUICK)
    assert only(model.spot(POINT), "swing") == before
    assert f1(model, *play("wtwt", seed=2)) == 1


def test_the_same_seed_gives_the_same_model(both, monkeypatch):
    monkeypatch.setattr(dreams, "ITERATIONS", 1)
    one, two = (copy.deepcopy(both).adapt([POINT], [TRUTH], training_steps=1) for _ in range(2))
    assert one.spot(POINT, threshold=0) == two.spot(POINT, threshold=0)


def test_a_gpu_adapts_too(both, gpu, monkeypatch):
    monkeypatch.setattr(dreams, "ITERATIONS", 1)
    model = copy.deepcopy(both).to(gpu).adapt([POINT], [TRUTH], training_steps=1)
    assert model.labels == ("swing", "shake", "tap")
    assert f1(model, *play("wt", seed=2)) == 1


@pytest.mark.parametrize("name", ["signal_neural", "signal_gaussian"])
def test_a_model_of_format_1_learns_a_class(name, tmp_path):
    model, frames = stored.load(name, tmp_path), stored.RECORDINGS["tensor"]()
    found, other = model.spot(frames), frames.roll(1, 1)
    added = [replace(event, label="new") for event in only(found, found[0].label)]
    ignored = [replace(e, label="_ignore") for e in found if e.label != found[0].label]
    model.adapt([other], [added + ignored], **QUICK)
    assert f1(model, frames, found) == f1(model, other, added + ignored) == 1


def test_a_hit_detector_of_format_1_learns_a_name_for_some_hits(tmp_path):
    model, tracks = stored.load("hits_tracks", tmp_path), stored.RECORDINGS["tracks"]()
    found = model.spot(tracks)
    named = [replace(e, label="new") if e.label == found[0].label else e for e in found]
    assert f1(model.adapt([tracks], [named], training_steps=30), tracks, named) > 0.85


def test_a_mistake_leaves_the_model_as_it_was(both):
    model, state = copy.deepcopy(both), both.state_dict()
    for events, settings, cause in [
        (TRUTH, {"features": "pose"}, "cannot take the setting features"),
        (TRUTH, {"kinds": {"swing": "state"}}, "has 'swing' as a gesture"),
        (TRUTH, {"layers": {"sing": "voice"}}, "'sing', which is no label"),
        ([Event("swing", 5, 30), Event("swing", 20, 50)], {}, "overlap at frame 20"),
        ([Event("swing", 5, 9999)], {}, "not a span within"),
        ([Event("swing", 5, 30), Event("_labelled", 50, 90)], {}, "No labelled event"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.adapt([POINT], [events], **settings)
    assert all(torch.equal(tensor, state[name]) for name, tensor in model.state_dict().items())


def test_what_cannot_learn_more_says_why(tmp_path):
    for model, cause in [
        (GestureSpotter(FPS), "not trained"),
        (stored.load("morguet_lang_n2", tmp_path), "preset morguet-lang"),
        (stored.load("pers_tracks", tmp_path), "preset pers"),
        (GestureSpotter(FPS, bank=HMMBank(["swing"], 3, 2)), "a bank of your own"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.adapt([POINT], [TRUTH])


def test_fitting_again_says_that_it_starts_afresh():
    model, (frames, events) = fitted("www", emissions="gaussian"), play("hhh")
    with pytest.warns(InputWarning, match="starts afresh"):
        assert model.fit([frames], [events]).labels == ("shake",)
