import signal

import numpy as np
import pytest

import torchspot
from torchspot.gestures.prompts import Prompt, fitted_labels, shuffled_prompts
from torchspot.io import live

OPTIONS = "right", "down", "--repeats", 4, "--seconds", 1.6, "--countdown", 0.6, "--seed", 1
PROMPTS = shuffled_prompts(["right", "down"], 4, 1.6, 0.6, seed=1)
MOVES = [(p.label, p.start_s + 0.5, p.start_s + 1.3) for p in PROMPTS if p.label]


@pytest.fixture(scope="module")
def person(tmp_path_factory, film):
    """Someone who reacts late, finishes early, and is slow to return after moving freely."""
    free = [("down", p.start_s, p.stop_s) for p in PROMPTS if not p.label]
    return film(tmp_path_factory.mktemp("person") / "a.mp4", MOVES + free, PROMPTS[-1].over_s + 1)


@pytest.fixture
def camera(person, monkeypatch):
    """A camera that needs no waiting for, drops frames, and has Ctrl-C pressed at `stop_s`."""

    class Camera(torchspot.Recording):
        stop_s = np.inf

        def chunks(self, max_side=None):
            for frames, times, first in torchspot.open_recording(person).chunks():
                for n in range(0, len(frames), 4):
                    if times[n] >= self.stop_s:
                        signal.raise_signal(signal.SIGINT)
                    kept = slice(n + ((first + n) % 40 == 20), n + 4)
                    yield frames[kept], times[kept], first + kept.start

    camera = Camera()
    monkeypatch.setattr(live, "open_source", lambda name: camera)
    return camera


def assert_labels_fit(events, moves):
    assert [event.label for event in events] == [move[0] for move in moves]
    assert np.allclose([(e.start_s, e.end_s) for e in events], [m[1:] for m in moves], atol=0.16)


def test_labels_fit_the_movement_and_train_a_model(cli, camera, videos, film, tmp_path):
    result = cli("record", *OPTIONS, "--out", tmp_path, "--subject", "=ann")
    assert (result.status, result.out) == (0, f"{tmp_path / 'take-001.mp4'}: right 4, down 4\n")
    assert result.err.count("\a") == len(PROMPTS) and "move freely" in result.err
    (file,) = torchspot.read_labels(tmp_path / "labels.csv")
    assert_labels_fit(file.events, MOVES)
    assert file.subject == "=ann"

    model = tmp_path / "model.safetensors"
    cli("train", tmp_path / "labels.csv", "--out", model, "--config", videos / "quick.toml")
    new = film(tmp_path / "new.mp4", [("down", 1, 1.8), ("right", 3, 3.8)], 5)
    found = torchspot.load(model).spot(torchspot.open_recording(new))
    assert [event.label for event in found] == ["down", "right"]


def test_ctrl_c_keeps_what_was_finished(cli, camera, tmp_path):
    camera.stop_s = MOVES[2][1] + 0.2
    assert cli("record", *OPTIONS, "--out", tmp_path).status == 0
    (file,) = torchspot.read_labels(tmp_path / "labels.csv")
    *finished, cut = file.events
    assert_labels_fit(finished, MOVES[:2])
    assert cut.label == "_ignore" and cut.start_s < MOVES[2][1]
    assert cut.end_frame + 1 == torchspot.open_recording(file.path).frame_count()


def test_a_second_session_only_adds(cli, film, tmp_path):
    earlier = b"Notes;Label;File;Start frame;End frame\r\nkeep, me;wave;take-002.mp4;1;5"
    (tmp_path / "labels.csv").write_bytes(earlier)
    (tmp_path / "take-001.mp4").write_text("earlier")
    clip = film(tmp_path / "camera.mp4", [], 0.5)
    options = "wave", "--out", tmp_path, "--camera", clip, "--countdown", 0.2, "--seed", 1
    assert cli("record", *options, "--subject", "ann").refused("subject")
    assert cli("record", *options).status == 0
    assert (tmp_path / "labels.csv").read_bytes() == earlier + b"\n;_ignore;take-003.mp4;2;9\n"
    assert (tmp_path / "take-001.mp4").read_text() == "earlier"
    assert np.allclose(
        torchspot.open_recording(tmp_path / "take-003.mp4").times, np.arange(10) / 20
    )


@pytest.mark.parametrize(
    ("amount", "expected"), [(0.001, ("_ignore", 10, 49)), (0.2, ("a", 23, 43))]
)
def test_no_movement_is_ignored_and_restless_movement_follows_the_prompt(amount, expected):
    amounts = amount * np.random.default_rng(0).uniform(0.8, 1.2, 60)
    events = fitted_labels([Prompt("a", 0, 1.99, 3.99, 5)], np.arange(60) / 10, amounts)
    assert events == [torchspot.Event(*expected)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("_ignore", "_ignore"), ("wave --seconds nan", "--seconds"), ("wave", "absent.mp4")],
)
def test_a_mistake_writes_nothing(cli, tmp_path, arguments, cause):
    options = "--out", tmp_path / "new", "--camera", tmp_path / "absent.mp4"
    assert cli("record", *arguments.split(), *options).refused(cause)
    assert not [*tmp_path.iterdir()]
