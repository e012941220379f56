import copy
import pickle
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

import torchspot
from tests.hits.scenes import COARSE, FPS, f1, fitted_on_tracks, keys, named, rally
from torchspot import ArrayRecording, Event, HitDetector, InputError
from torchspot.errors import InputWarning
from torchspot.hits.reading import read_material
from torchspot.hits.settings import HitSettings
from torchspot.pipeline.inspection import inspect

POSITIONS, HITS = rally(400, 1)


def least_f1(detector):
    """The paper's method never learns what lies just beside a hit, and finds false ones there."""
    return 0.4 if detector.settings.preset else 0.9


def test_hits_are_found_with_their_label_and_player(detector, device):
    found = copy.deepcopy(detector).to(device).spot(POSITIONS)
    assert f1(HITS, found) > least_f1(detector)
    assert detector.summary.expected_f1 == pytest.approx(f1(HITS, found), abs=0.2)
    assert all(event.length == 1 and detector.threshold <= event.confidence <= 1 for event in found)


def test_names_order_and_bystanders_do_not_matter(detector):
    expected = {(e.start_frame, "ab"[int(e.actor)]) for e in detector.spot(POSITIONS)}
    bystander, absent = torch.full((400, 1, 2), 30.0), torch.full((400, 1, 2), torch.nan)
    crowd = torch.cat([absent, POSITIONS.flip(1), bystander], 1)
    found = detector.spot(named(crowd, "gone", "b", "a", "umpire"))
    assert {(event.start_frame, event.actor) for event in found} == expected


def test_gaps_are_bridged_and_absence_is_no_hit(detector):
    holed = POSITIONS.masked_fill(torch.rand(400, 2, 1) < 0.15, torch.nan)
    assert f1(HITS, detector.spot(holed)) > least_f1(detector) - 0.1
    holed[100:300, 0] = torch.inf
    assert not [e for e in detector.spot(holed) if e.actor == "0" and 110 < e.start_frame < 290]


def test_another_frame_rate_gives_its_own_frames(detector):
    doubled = [replace(e, start_frame=2 * e.start_frame) for e in detector.spot(POSITIONS)]
    found = detector.spot(POSITIONS.repeat_interleave(2, 0), fps=2 * FPS)
    assert [e.start_frame for e in found] == [e.start_frame for e in doubled]


@pytest.mark.parametrize("size", [1, 7])
def test_a_stream_equals_a_batch_in_constant_memory(detector, size):
    positions = POSITIONS[:140].clone()
    positions[50:54, 0] = positions[90:110, 1] = torch.nan
    stream, found = detector.stream(threshold=0.05), []
    for number, chunk in enumerate(positions.split(size)):
        events = stream.push(chunk)
        assert all(event.emitted_frame // size == number for event in events)
        found += events
    held = stream._streams._layers[0]._scoring._held
    assert len(pickle.dumps(held)) < 5000
    found, expected = found + stream.flush(), detector.spot(positions, threshold=0.05)
    assert keys(found) == keys(expected) != []
    assert [e.confidence for e in found] == pytest.approx(
        [e.confidence for e in expected], abs=1e-4
    )


def test_the_players_of_two_streams_do_not_see_each_other(detector):
    games, streams = torch.stack([POSITIONS, rally(400, 2)[0]]), detector.streams(2)
    results = [*map(streams.push, games.split(90, 1)), streams.flush()]
    for number, game in enumerate(games):
        found = [event for result in results for event in result[number]]
        assert keys(found) == keys(detector.spot(game)) != []


@pytest.mark.parametrize("preset", [None, "pers"])
def test_the_maximum_delay_is_kept_or_refused(preset):
    detector = fitted_on_tracks(preset, max_delay=0.8)
    found = detector.spot(POSITIONS, max_delay=0.8)
    assert (
        f1(HITS, found) > least_f1(detector) - 0.1
        and max(e.emitted_s - e.end_s for e in found) <= 0.8
    )
    with pytest.raises(InputError, match="needs a delay of at least"):
        detector.spot(POSITIONS, max_delay=0.1)


@pytest.mark.filterwarnings("ignore::torchspot.errors.InputWarning")
def test_rest_noise_and_nothing_give_no_events(detector):
    rest, noise = POSITIONS[:1].expand(600, -1, -1), torch.randn(600, 2, 2)
    quiet = [
        rest,
        0 * rest,
        rest + 0.02 * noise,
        rest + noise,
        rest[:1],
        rest[:0],
        rest * torch.nan,
    ]
    assert [detector.spot(positions) for positions in quiet] == [[]] * len(quiet)


def test_a_ragged_batch_equals_single_runs(detector):
    batch = torch.stack([POSITIONS[:90], POSITIONS[100:190]])
    batch[1, 60:] = torch.nan
    scores = detector(batch, torch.tensor([90, 60]))
    assert scores.shape == (2, 90, 2, 2) and (scores[1, 60:] == -torch.inf).all()
    assert_close(scores[1, :60], detector(batch[1:, :60])[0], atol=1e-4, rtol=0)


def test_an_inspection_shows_the_events_and_their_scores(detector):
    positions = POSITIONS[: HITS[-1].start_frame + 8]
    seen, (first, *_, last) = inspect(detector, positions, thresholds=()), detector.spot(positions)
    assert last.start_frame > len(positions) - detector.least_delay * FPS
    for hit in first, last:
        assert seen.curves[hit.label, hit.actor][hit.start_frame] > detector.threshold


def test_checkpoints_and_state_dicts_give_the_same_events(detector, tmp_path):
    torchspot.save(detector, tmp_path / "hits.safetensors")
    blank = HitDetector()
    blank.load_state_dict(detector.state_dict())
    for other in (blank, torchspot.load(tmp_path / "hits.safetensors")):
        assert keys(other.spot(POSITIONS)) == keys(detector.spot(POSITIONS))
        assert other.describe() == detector.describe()


def test_the_seed_alone_decides_the_model(device):
    def weights(seed):
        detector = HitDetector(FPS, seed=seed, training_steps=2).to(device)
        return detector.fit([POSITIONS], [HITS]).layers[0].scorer.network.outlet.weight

    first = weights(0)
    assert_close(weights(0), first, atol=0 if device.type == "cpu" else 1e-2, rtol=0)
    assert not torch.allclose(weights(1), first, atol=1e-2)


def test_a_place_in_the_file_is_not_learnt():
    """The paths say nothing, and every file has a hit 5 frames from each end."""
    walks = list(0.1 * torch.randn(190, 45, 2).cumsum(1) + 3)
    hits = [Event("hit", 5, 5), Event("hit", 22, 22), Event("hit", 39, 39)]
    detector = HitDetector(FPS, training_steps=100).fit(walks[:150], [hits] * 150)
    chances = detector(torch.stack(walks[150:])).sigmoid().mean(0)[:, 0]
    assert chances[[5, 39]].max() < chances[[13, 31]].mean() + 0.1


def test_other_units_and_kinds_of_input_are_refused(detector):
    for wrong, cause in (
        (named(100 * POSITIONS, "a", "b"), r"game\.csv: x and y .* same units"),
        (ArrayRecording(POSITIONS[:, 0], channels="uv"), "needs the channels x, y"),
        (torch.zeros(9, 5), "is no track"),
        (torch.zeros(9, 32, 32, 3).byte(), "reads tracks"),
    ):
        with pytest.raises(InputError, match=cause):
            detector.spot(wrong)


@pytest.mark.parametrize(
    ("extra", "settings", "cause"),
    [
        (Event("drop", 3, 3, actor="Bo"), {}, r"game\.csv: .* 'Bo', who is not tracked"),
        (Event("drop", 3, 3), {}, "names no actor"),
        (Event("drop", 3, 9, actor="0"), {}, "one frame"),
        (Event("drop", 400, 400, actor="0"), {}, "within its 400 frames"),
        (Event("_ignore", 0, 399), {}, "lies in frames that count"),
        (HITS[0], {"scales": ["fine"]}, "is no video"),
        (HITS[0], {"max_delay": 0.01}, "too short"),
        (HITS[0], {"max_delay": 0.1, "preset": "pers", "coarse": COARSE}, "No setting"),
        (HITS[0], {"coarse": {"window": "long"}}, "coarse.window"),
    ],
)
def test_mistakes_in_training_are_named(extra, settings, cause):
    with pytest.raises(InputError, match=cause):
        HitDetector(FPS, **settings).fit([named(POSITIONS, "0", "1")], [[*HITS, extra]])


@pytest.mark.parametrize("moved", [3.28 * POSITIONS, POSITIONS - 4, POSITIONS.flip(-1) * 1.3])
def test_feet_another_origin_and_swapped_axes_are_doubted(moved, recwarn):
    detector = fitted_on_tracks(None)
    detector.spot(torch.cat([POSITIONS, POSITIONS[:, :1] + 20], 1))  # A spectator is no cause.
    assert not recwarn
    with pytest.warns(InputWarning, match=r"game\.csv: everyone is mostly far"):
        detector.spot(named(moved, "a", "b"))


def test_an_unlabelled_player_and_hits_with_no_position_are_doubted(recwarn):
    def read(positions, hits):
        read_material([named(positions, "0", "1")], [hits], HitSettings(), fps=FPS)

    read(POSITIONS, HITS)
    read(POSITIONS, [*HITS[::2], Event("_labelled", 0, 399, actor="0")])
    assert not recwarn
    with pytest.warns(InputWarning, match="every move of 1 is learnt as no hit"):
        read(POSITIONS, HITS[::2])
    with pytest.warns(InputWarning, match=f"no position, first at frame {HITS[9].start_frame}"):
        lost = torch.arange(400)[:, None, None] > HITS[8].start_frame
        read(POSITIONS.masked_fill(lost, torch.nan), HITS)


def test_the_checkpoint_finds_hits_in_unseen_squash(data, request):
    detector = torchspot.load(request.config.rootpath / "checkpoints/squash_hits.safetensors")
    parts = [
        torchspot.Comparison(
            file.events, detector.spot(torchspot.open_recording(file.path)), fps=60
        )
        for file in torchspot.read_labels(data / "squash_trajectories/test.csv")
    ]
    assert torchspot.score(parts).total.f1 >= 0.84


def test_a_batch_may_be_an_array_with_a_list_of_lengths_and_is_checked(detector):
    batch = POSITIONS[None, :90]
    assert detector(batch.numpy(), [60]).equal(detector(batch, torch.tensor([60])))
    for wrong in (POSITIONS[:, 0], None), (batch, [60, 60]):
        with pytest.raises(InputError, match="a length for each entry"):
            detector(*wrong)


def test_the_networks_work_grows_in_step_with_tracks_whose_names_keep_changing():
    detector, sizes = copy.deepcopy(fitted_on_tracks(None)), []
    network = detector.layers[0].scorer.network
    network.register_forward_pre_hook(lambda _, inputs: sizes[-1].append(inputs[0].numel()))
    for frames in 120 * FPS, 1200 * FPS:
        positions, spell = POSITIONS.repeat(frames // 400 + 1, 1, 1)[:frames], 10 * FPS
        crowd = torch.full((frames, frames // spell, 2, 2), torch.nan)
        crowd[range(frames), torch.arange(frames) // spell] = positions
        sizes.append([])
        assert len(detector.spot(crowd.flatten(1, 2))) > frames / 30
    short, long = sizes
    assert sum(long) <= 12 * sum(short) and max(long) <= 1.3 * max(short)
