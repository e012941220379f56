import numpy as np
import pytest
import torch

from torchspot import ArrayRecording, Event, InputError, cross_validate
from torchspot.evaluation.excerpts import excerpt_labels


class Spy:
    """Reads frames that hold their own serial number, and 1 inside an event."""

    fps = 10

    def fit(self, recordings, labels, *, subjects, progress):
        self.subjects, self.tested = set(subjects), set()
        self.trained = {n for recording in recordings for n in values(recording)[:, 0].tolist()}
        for recording, events in zip(recordings, labels, strict=True):
            assert spans(recording) == [e for e in events if not e.is_marker]

    def spot(self, recording):
        self.tested |= set(values(recording)[:, 0].tolist())
        return spans(recording)


def values(recording):
    return torch.cat([chunk.frames for chunk in recording.chunks()]).numpy()


def spans(recording):
    edges = np.flatnonzero(np.diff(values(recording)[:, 1], prepend=0, append=0))
    return [Event("a", start, stop - 1) for start, stop in edges.reshape(-1, 2).tolist()]


def run(counts, **options):
    frames = np.column_stack([np.arange(20 * sum(counts)), np.arange(20 * sum(counts)) % 20 > 9])
    recordings = [
        ArrayRecording(part) for part in np.split(frames, 20 * np.cumsum(counts[:-1], dtype=int))
    ]
    spies = []
    result = cross_validate(
        lambda: spies.append(Spy()) or spies[-1], recordings, [*map(spans, recordings)], **options
    )
    return result, spies


@pytest.mark.parametrize(("counts", "folds"), [([10], 5), ([7, 3], 5), ([2] * 7, 5), ([3], 3)])
def test_every_frame_is_tested_once_by_a_model_that_never_saw_it(counts, folds):
    result, spies = run(counts)
    frames = [*range(20 * sum(counts))]
    assert len(result.parts) == len(spies) == folds
    assert sorted(frame for spy in spies for frame in spy.tested) == frames
    assert all(sorted([*spy.trained, *spy.tested]) == frames for spy in spies)
    assert (result.pooled.total.matched, result.pooled.total.f1) == (sum(counts), 1)
    assert result.pooled.hours == pytest.approx(len(frames) / 10 / 3600)


def test_people_stay_whole_and_keep_their_own_figures_in_shared_folds():
    result, spies = run([1, 2, 3, 4], subjects=[*"cabc"], by="subject", folds=2)
    assert {name: part.total.true for name, part in result.parts.items()} == {
        "a": 2,
        "b": 3,
        "c": 5,
    }
    assert sorted(name for spy in spies for name in spy.subjects) == [*"abc"]


@pytest.mark.parametrize(
    ("counts", "options"), [([1], {}), ([2, 2], {"subjects": ["a", "a"], "by": "subject"})]
)
def test_nothing_to_hold_out(counts, options):
    with pytest.raises(InputError, match="at least two"):
        run(counts, **options)


def test_an_excerpt_counts_only_what_its_recording_counts():
    events = [Event("_labelled", 0, 14), Event("a", 11, 12)]
    assert excerpt_labels(events, 10, 20) == [Event("_labelled", 0, 4), Event("a", 1, 2)]
    assert excerpt_labels(events, 20, 30) == [Event("_ignore", 0, 9)]


def test_a_misspelt_grouping_does_not_mix_people():
    with pytest.raises(InputError, match="not by 'subjects'"):
        cross_validate(Spy, [torch.zeros(9, 2)], [[Event("a", 1, 2)]], by="subjects")
