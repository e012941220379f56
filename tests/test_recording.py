import numpy as np
import pytest
import torch

from torchspot.errors import InputError
from torchspot.recording import ArrayRecording, Chunk, Recording


class OnlyChunks(Recording):
    def __init__(self, frames, times=None):
        self._chunk = Chunk(frames, times, 0)

    def chunks(self, max_side=None):
        yield self._chunk


@pytest.mark.parametrize(
    ("frames", "kind"),
    [
        (torch.zeros(5, 3), "signal"),
        (torch.zeros(5, 8, 8), "signal"),
        (torch.zeros(5, 21, 3), "pose"),
        (torch.zeros(5, 2, 17, 2), "pose"),
        (torch.zeros(5, 8, 8, dtype=torch.bool), "video"),
        (torch.zeros(5, 24, 32, 3), "video"),
    ],
)
def test_the_frames_tell_the_kind(frames, kind):
    for recording in (ArrayRecording(frames), ArrayRecording(frames.numpy()), OnlyChunks(frames)):
        assert (recording.kind, recording.timed, recording.fps) == (kind, False, None)


def test_positions_are_tracks_and_three_axes_a_signal():
    assert ArrayRecording(np.zeros((5, 3, 2)), actors="abc").kind == "tracks"
    assert ArrayRecording(np.zeros((5, 2)), channels="XY").kind == "tracks"
    assert ArrayRecording(np.zeros((5, 3)), channels="xyz").kind == "signal"
    assert ArrayRecording(np.zeros((5, 6)), kind="pose").kind == "pose"


def test_times_give_the_rate_between_gaps():
    assert ArrayRecording(np.zeros(4), times=[0, 0.1, 5, 5.1], fps=3).fps == 10
    assert OnlyChunks(torch.zeros(2, 1), np.arange(2.0)).timed


def test_points_and_channels_are_matched_by_name():
    frames = torch.arange(6.0).view(1, 2, 3)
    pose = ArrayRecording(frames, fps=5, points=["nose", "tail"], channels=["y", "x", "score"])
    chosen = pose.with_channels(["tail:x", "tail:y", "nose:x", "nose:y"])
    assert next(chosen.chunks()).frames.tolist() == [[[4, 3], [1, 0]]]
    assert (chosen.kind, chosen.fps, chosen.frame_shape()) == ("pose", 5, (2, 2))
    assert chosen.value_names == ("tail:x", "tail:y", "nose:x", "nose:y")
    with pytest.raises(InputError, match="needs the points ear, but the recording has nose, tail"):
        pose.with_channels(["ear:x"])
