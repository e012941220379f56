"""The Python side of reports, on the models that the commands' tests train."""

import io

import numpy as np
import pytest
import torch

import torchspot
from torchspot import recording as recordings
from torchspot.evaluation.confusion import confusion
from torchspot.pipeline.inspection import inspect
from torchspot.report.figures import confusion_figure, scores_figure


@pytest.fixture(scope="module", params=["default", "preset"])
def model(request, signals):
    if request.param == "default":
        return torchspot.load(signals / "model.safetensors")
    file = torchspot.read_labels(signals / "labels.csv")[0]
    spotter = torchspot.GestureSpotter(preset="morguet-lang", emissions="gaussian")
    return spotter.fit([torchspot.open_recording(file.path)], [file.events])


@pytest.fixture
def faint(signals):
    return torchspot.open_recording(signals / "faint.csv")


def test_curves_pass_through_the_events_however_the_frames_come(model, faint, monkeypatch, device):
    whole = inspect(model.to(device), faint, thresholds=[0, 0.9])
    assert all(found == model.spot(faint, threshold=t) for t, found in whole.events.items())
    assert len(whole.events[0]) >= 3
    for event in whole.events[0][:3]:
        near = whole.curves[event.label, None][event.end_frame - 6 : event.end_frame + 7]
        assert abs(near - event.confidence).min() < 1e-4
    monkeypatch.setattr(recordings, "CHUNK_VALUES", 2 * 37)
    for key, curve in inspect(model, faint, thresholds=[]).curves.items():
        assert np.allclose(curve, whole.curves[key], atol=1e-3)
    model.cpu()


def test_each_actor_has_curves(signals, faint):
    model, frames = torchspot.load(signals / "model.safetensors"), next(faint.chunks()).frames
    pair = torchspot.ArrayRecording(torch.stack([0 * frames, frames], 1), actors=["ann", "bob"])
    seen = inspect(model, pair, thresholds=[])
    event = seen.events[seen.threshold][0]
    near = seen.curves["push", "bob"][event.end_frame - 6 : event.end_frame + 7]
    assert abs(near - event.confidence).min() < 1e-4
    assert not seen.curves["push", "ann"].any()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_figures_hold_the_numbers_and_the_users_text(signals, faint):
    model = torchspot.load(signals / "model.safetensors")
    truth = [torchspot.Event("$\\bad{$", 40, 69), torchspot.Event("push", 200, 229)]
    seen = inspect(model, faint, thresholds=[])
    curves, matrix = scores_figure(seen, truth), confusion_figure(confusion([seen.compared(truth)]))
    assert [axes.get_ylabel() for axes in curves.axes] == list(model.labels)
    assert curves.axes[0].lines[1].get_ydata()[0] == model.threshold
    found = torchspot.events_table(seen.events[seen.threshold])
    assert sum(int(text.get_text()) for text in matrix.axes[0].texts) == len(found)
    matrix.savefig(io.BytesIO())


def test_nothing_to_judge_and_truths_that_do_not_pair_up_are_refused(signals, faint, tmp_path):
    seen = inspect(torchspot.load(signals / "model.safetensors"), faint, thresholds=[])
    for inspections, truths in ([], None), ([seen], [[], []]), ([seen, seen], [[]]):
        with pytest.raises(torchspot.InputError, match="one for each"):
            torchspot.write_report(tmp_path / "a.html", inspections, truths)
    with pytest.raises(torchspot.InputError, match="Give a list of recordings"):
        torchspot.cross_validate(torchspot.GestureSpotter, [], [])
