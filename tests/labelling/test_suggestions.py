import torch

from tests.gestures.toys import FPS, assert_found, fit, performance
from torchspot import ArrayRecording, Event, GestureSpotter
from torchspot.events import LABELLED, counted_frames
from torchspot.io.options import ReadOptions
from torchspot.labelling.session import Session
from torchspot.labelling.suggestions import Prospect
from torchspot.training.trainer import Trainer


def opened(folder, *signals, **settings):
    names = (str(folder / f"{number}.npy") for number in range(len(signals)))
    recordings = [ArrayRecording(s, fps=FPS, name=n) for s, n in zip(signals, names, strict=True)]
    return Session(recordings, folder / "labels.csv", ReadOptions(), settings, torch.device("cpu"))


def accept_all(session):
    session.learn()
    while suggestion := session.suggestion():
        session.answer(suggestion, suggestion.event)
    return [[event for event in own if not event.is_marker] for own in session.labels]


def test_one_example_of_each_finds_the_rest_in_all_recordings(tmp_path):
    (one, first), (other, second) = performance("abbaab" * 2), performance("baab", seed=1)
    session = opened(tmp_path, one, other)
    for event in first[:2]:
        session.mark(0, event)
    assert session.labels[1] is None
    for found, truth in zip(accept_all(session), (first, second), strict=True):
        assert_found(found, truth)
    assert all(prospect.unchecked == [] for prospect in session.prospects)
    session.learn()
    session.estimate()
    assert session.expected_f1 == 1


def test_instants_are_suggested_as_instants(tmp_path):
    signal, taps = 0.1 * torch.randn(900, 2), range(40, 900, 70)
    for frame in taps:
        signal[frame - 2 : frame + 3, 0] += torch.tensor([1, 2, 4, -3, -1])
    session = opened(tmp_path, signal)
    session.mark(0, Event("tap", 40, 40))
    (found,) = accept_all(session)
    assert_found(found, [Event("tap", frame, frame) for frame in taps], slack=2)
    assert {event.length for event in found} == {1}


def test_one_bout_of_a_state_finds_longer_ones_whole_and_background_between(tmp_path):
    signal = 0.05 * torch.randn(5000, 2)
    bouts = [Event("walk", 200, 599), Event("walk", 2000, 3999)]
    for bout in bouts:
        signal[bout.start_frame : bout.end_frame + 1, 0] += (torch.arange(bout.length) / 2).sin()
    session = opened(tmp_path, signal)
    session.mark(0, bouts[0])
    session.learn()
    assert_found([session.suggestion().event], bouts[1:], slack=50)
    trainer = Trainer.of(GestureSpotter(FPS), [signal], session.labels)
    (examples,) = trainer.layers(trainer.frontends()[0])
    assert examples.kinds == {"walk": "state"}
    assert examples.background_share > 0.5


def test_the_states_of_the_saved_model_do_not_stop_suggestions(tmp_path):
    signal, truth = performance("aa")
    session = opened(tmp_path, signal, preset="morguet-lang", states=99)
    session.mark(0, truth[0])
    session.learn()
    assert_found([session.suggestion().event], truth[1:])


def test_a_rejection_is_background_and_a_skip_is_not(tmp_path):
    signal, truth = performance("aaaa")
    session = opened(tmp_path, signal)
    session.mark(0, truth[0])
    session.learn()
    rejected = session.suggestion((0, 0))
    session.answer(rejected, None)
    session.skip(skipped := session.suggestion((0, 0)))
    counted = counted_frames(session.labels[0], len(signal))
    for (_, event, _), true, counts in ((rejected, truth[1], True), (skipped, truth[2], False)):
        assert_found([event], [true])
        assert (counted[event.start_frame : event.end_frame + 1] == counts).all()
    assert_found([session.suggestion((0, 0)).event], truth[3:])


def test_an_answer_leaves_the_guesses_of_other_layers_open():
    guesses = Event("walk", 100, 299, 0.9, layer="1"), Event("wave", 150, 169, 0.9, layer="2")
    prospect = Prospect(0, 1000, 10, [None], None, guesses, {"walk": "1", "wave": "2"})
    assert prospect.about(guesses[1]) == (0, guesses[0], [(60, 149), (170, 339)])


def test_the_loose_end_of_a_marked_event_is_no_suggestion():
    events = [Event("a", 10, 29), Event(LABELLED, 10, 29)]
    guesses = Event("a", 12, 70, 0.9), Event("b", 25, 70, 0.9)
    assert Prospect(0, 99, 10, [None], events, guesses, {}).open == [Event("b", 30, 70, 0.9)]


def test_a_tight_span_learns_what_else_goes_on_but_not_its_kind_as_background():
    signal, events = performance("abbaabab" * 2)
    for event in (event for event in events if event.label == "b"):  # Much like an "a".
        done = torch.linspace(0, 1, event.length)
        signal[event.start_frame : event.end_frame + 1] = torch.stack(
            [1 + 2 * done, 0 * done, 0 * done], 1
        )
    truth = [event for event in events if event.label == "a"]
    tight = [truth[0], Event(LABELLED, truth[0].start_frame, truth[0].end_frame)]
    assert_found(fit([signal], [tight]).spot(signal), truth)


def test_a_gesture_that_is_never_the_same_twice_is_not_presumed_to_be_background():
    generator = torch.Generator().manual_seed(0)
    signal = 0.05 * torch.randn(6000, 6, generator=generator)
    truth = [Event("swing", start, start + 23) for start in range(200, 6000, 500)]
    for event in truth:
        heading = 1 + 0.45 * torch.randn(6, generator=generator)
        arc = torch.linspace(0, 2 * torch.pi, event.length).sin()
        signal[event.start_frame : event.end_frame + 1] += 3 * arc[:, None] * heading
    tight = [truth[0], Event(LABELLED, *truth[0].span)]
    trainer = Trainer.of(GestureSpotter(FPS), [signal], [tight])
    (examples,) = trainer.layers(trainer.frontends()[0])
    learnt = {frame for one in examples.segments for frame in range(one.start, one.stop)}
    assert len(learnt) > len(signal) / 2
    assert not any(event.middle_frame in learnt for event in truth[1:])
