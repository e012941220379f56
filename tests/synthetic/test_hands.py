from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from torchspot.errors import InputError
from torchspot.frontends.segmentation import HandSegmenter
from torchspot.synthetic.anatomy import bones
from torchspot.synthetic.hands import GESTURES, HandRecording, hand_clip, hand_stream


def test_frames_depend_on_the_seed_and_not_on_the_read():
    clip = hand_clip("grab", seed=1)
    chunks = list(clip.chunks())
    video = torch.cat([chunk.frames for chunk in chunks])
    assert (video.shape, video.dtype) == ((70, 144, 192, 3), torch.uint8)
    assert np.concatenate([chunk.times for chunk in chunks]) == pytest.approx(np.arange(70) / 50)
    assert torch.equal(video[45:55], hand_clip("grab", seed=1).frames(45, 55))
    assert not torch.equal(video, hand_clip("grab", seed=2).frames())


def test_the_studio_keeps_the_movement_and_varies_only_the_noise():
    clip = hand_clip("grab", seed=1, studio=True)
    assert np.array_equal(clip.poses, hand_clip("grab", seed=1).poses)
    one, other = (HandRecording(clip.poses[[0] * 8], [], seed, studio=True) for seed in (1, 2))
    assert torch.equal(one.masks(), other.masks())
    difference = one.frames().float() - other.frames()
    assert abs(difference.mean()) < 0.1 and difference.std() == pytest.approx(6 * 2**0.5, rel=0.05)

    masks = HandSegmenter()(one.frames()[None], np.arange(8) / 50)[0][0]
    assert (masks & one.masks()).sum() / (masks | one.masks()).sum() > 0.9
    assert (masks[1:] != masks[:-1]).flatten(1).any(1).all()


def test_masks_agree_with_skin_colour():
    stream = hand_stream(1, seed=0)
    video, masks = stream.frames(100, 200).int(), stream.masks(100, 200)
    skin = video[..., 0] > video[..., 2] + 10
    assert ((skin & masks).sum((1, 2)) / (skin | masks).sum((1, 2))).min() > 0.85


def test_stream_has_every_gesture_with_idling_between():
    stream = hand_stream(3, seed=0)
    assert Counter(event.label for event in stream.events) == dict.fromkeys(GESTURES, 3)
    assert np.mean([event.length for event in stream.events]) == pytest.approx(70, abs=4)
    assert all(b.start_frame - a.end_frame > 35 for a, b in pairwise(stream.events))
    assert stream.events[-1].end_frame < stream.frame_count() - 35


def test_the_hand_is_rigid_and_never_jumps():
    skeletons = bones(hand_stream(3, seed=0).poses)[:, 1:]
    lengths = np.linalg.norm(skeletons[:, :, 1] - skeletons[:, :, 0], axis=-1)
    assert np.ptp(lengths, axis=0).max() < 1e-9
    assert np.linalg.norm(np.diff(skeletons, axis=0), axis=-1).max() < 0.25


def test_silhouettes_tell_the_gestures_apart():
    def profile(clip):
        masks = clip.masks()[[0, 20, 35, 50, 69]].numpy()
        points = [np.argwhere(mask) for mask in masks]
        return np.diff([[*p.mean(0), *p.min(0), *p.max(0)] for p in points], axis=0).ravel()

    labels = GESTURES * 6
    profiles = [profile(hand_clip(label, seed)) for seed, label in enumerate(labels)]
    assert cross_val_score(KNeighborsClassifier(1), profiles, labels).mean() > 0.8


def test_unknown_gesture():
    with pytest.raises(InputError, match="take_this"):
        hand_clip("wave", seed=0)
