"""What each column of a recording is taken for, and what a bad row costs."""

import threading

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from torchspot.errors import InputError, InputWarning
from torchspot.io.live import RowRecording
from torchspot.io.options import ReadOptions
from torchspot.io.recordings import open_recording
from torchspot.recording import ArrayRecording
from torchspot.tracking.footage import Footage

NOISE = np.random.default_rng(0).normal(size=(200, 2)).round(4)
SECONDS = np.arange(200) / 50


def text_of(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])


@pytest.fixture
def file(tmp_path):
    def file(text, **options):
        (tmp_path / "a.csv").write_text(text)
        return open_recording(tmp_path / "a.csv", options=ReadOptions(**options))

    return file


@pytest.fixture(params=["file", "stream"])
def either(request, file):
    def stream(text, **options):
        return RowRecording(text.splitlines(True), options=ReadOptions(**options))

    return file if request.param == "file" else stream


def read(recording):
    chunks = list(recording.chunks())
    times = np.concatenate([chunk.times for chunk in chunks]) if recording.timed else None
    return np.concatenate([chunk.frames for chunk in chunks]), times


@pytest.mark.parametrize("name", ["index", "T", "target", "Id", "activity", "sample", "frame"])
def test_a_name_alone_drops_nothing(either, name):
    recording = either(text_of(time_s=SECONDS, a=NOISE[:, 0], **{name: NOISE[:, 1]}))
    assert (recording.channels, recording.left_out) == (("a", name), ())


@pytest.mark.parametrize("name", ["activity", "target", "class"])
def test_a_numeric_label_is_no_channel(file, name):
    recording = file(text_of(a=NOISE[:, 0], **{name: np.arange(200) // 20 % 3}))
    assert (recording.channels, recording.left_out) == (("a",), (f"column {name} (a label)",))


def test_what_only_rises_is_a_channel_only_if_asked_for(either):
    text = text_of(time_s=SECONDS, a=NOISE[:, 0], odometer=np.arange(200) * 1.5)
    assert either(text).left_out == ("column odometer (only rises)",)
    by_model = either(text).with_channels(["odometer", "a"])
    for recording in (either(text, columns="odometer,a"), by_model):
        frames, times = read(recording)
        assert_allclose(frames, np.c_[np.arange(200) * 1.5, NOISE[:, 0]], atol=1e-6)
        assert_allclose(times, SECONDS)


def test_a_movement_that_rises_through_a_short_clip_stays(file):
    lift = np.sin(np.linspace(0, 1.5, 40))
    assert file(text_of(a=NOISE[:40, 0], lift=lift)).channels == ("a", "lift")


def test_a_models_channel_is_no_clock(either):
    warming = either(text_of(T=20 + np.arange(200) / 100, a=NOISE[:, 0]), fps=50)
    assert_allclose(read(warming.with_channels(["T", "a"]))[1], SECONDS)


def test_frame_numbers_place_the_rows(either):
    chunks = either("frame,a\n2,1\n3,2\n6,3\n7,4\n", fps=10).chunks()
    found = [
        (first + row, times[row], value)
        for frames, times, first in chunks
        for row, value in enumerate(frames[:, 0].tolist())
        if not np.isnan(value)
    ]
    assert found == [(2, 0.2, 1), (3, 0.3, 2), (6, 0.6, 3), (7, 0.7, 4)]


@pytest.mark.parametrize("wrong", [0, 4950])
def test_one_wrong_frame_number_costs_only_its_row(either, wrong):
    numbers = np.where(np.arange(200) == 50, wrong, np.arange(200) + 10)
    with pytest.warns(InputWarning, match="row 52: "):
        frames, times = read(either(text_of(frame=numbers, a=NOISE[:, 0]), fps=50))
    assert_allclose(times[~np.isnan(frames[:, 0])], np.delete(SECONDS + 0.2, 50))


def test_a_stream_goes_on_when_its_frame_numbers_start_again():
    def lines():
        yield from text_of(frame=range(40), a=NOISE[:40, 0]).splitlines(True)
        assert begun.wait(60)
        yield from ["0,1\n", "1,2\n", "2,3\n"]

    begun = threading.Event()
    stream = RowRecording(lines(), options=ReadOptions(fps=1))
    begun.set()
    with pytest.warns(InputWarning, match="row 42: has no later frame"):
        frames, times = read(stream)
    assert (frames[40:, 0].tolist(), times[39:].tolist()) == ([2, 3], [39, 41, 42])


def test_a_temperature_that_creeps_up_is_no_clock(file):
    assert file(text_of(T=20 + np.arange(200) // 5 / 100, a=NOISE[:, 0])).channels == ("T", "a")


@pytest.mark.parametrize(
    ("header", "kind", "shape"),
    [
        (["x", "y", "z", "visibility"] * 6, "pose", (6, 4)),
        (["x", "y", "likelihood"] * 6, "pose", (6, 3)),
        (["score", *(f"{axis}{n}" for n in range(21) for axis in "xyz")], "pose", (21, 3)),
        ([f"{axis}{n}" for n in range(21) for axis in "xyz"], "pose", (21, 3)),
        ([f"imu{n}_{axis}" for n in range(6) for axis in "xyz"], "signal", (18,)),
        ([f"{part}_{axis}" for part in ("elbow", "wrist") for axis in "xyz"], "signal", (6,)),
    ],
)
def test_names_tell_a_body_from_worn_sensors(file, header, kind, shape):
    recording = file(",".join(header) + "\n" + ",".join(["0.5"] * len(header)))
    assert (recording.kind, recording.frame_shape()) == (kind, shape)


def test_another_counter_only_shows_the_gaps(either):
    frames, times = read(either("sample,a\n7,1\n8,2\n9,1\n12,3\n13,0\n14,2\n", fps=10))
    assert frames[:, 0].tolist() == [1, 2, 1, 3, 0, 2]
    assert_allclose(times, [0, 0.1, 0.2, 0.5, 0.6, 0.7])


@pytest.mark.parametrize("place", ["frame", "time_s"])
@pytest.mark.parametrize(
    ("key", "names"), [("hand", ("Left", "Right")), ("id", ("0", "1")), ("who", ("ann", "bo"))]
)
def test_repeated_frames_are_actors(file, place, key, names):
    columns = {place: np.arange(400) // 2, key: names * 200, "a": NOISE.ravel()}
    recording = file(text_of(**columns))
    assert (recording.actors, recording.channels) == (names, ("a",))
    assert_allclose(recording.frames[..., 0], NOISE, atol=1e-6)


def test_repeated_frames_that_nothing_tells_apart_are_refused(file):
    with pytest.raises(InputError, match=r"row 3: repeats the frame of row 2.*'actor'"):
        file(text_of(frame=np.arange(400) // 2, a=NOISE.ravel()))


def test_rows_for_each_hand_and_landmark(file):
    places = np.indices((4, 2, 21)).reshape(3, -1)
    values = np.random.default_rng(0).random((4, 2, 21, 3)).round(4)
    columns = dict(zip("xyz", values.reshape(-1, 3).T, strict=True))
    hands = np.array(["Left", "Right"])[places[1]]
    pose = file(text_of(frame=places[0], handedness=hands, landmark=places[2], **columns))
    assert (pose.kind, pose.actors, len(pose.points)) == ("pose", ("Left", "Right"), 21)
    assert_allclose(pose.frames, values, atol=1e-6)


def test_sleap_tracks_are_actors_and_unseen_frames_keep_their_place(file):
    header = "track,frame_idx,instance.score,a.x,a.y,a.score,b.x,b.y,b.score\n"
    pose = file(f"{header}m,1,1,1,2,1,3,4,1\nf,1,1,5,6,1,7,8,1\nm,3,1,2,2,1,3,4,1\n")
    assert (pose.kind, pose.actors, pose.points) == ("pose", ("f", "m"), ("a", "b"))
    assert_array_equal(pose.frames[..., 0, 0], [[nan, nan], [5, 1], [nan, nan], [nan, 2]])


def test_tracks_that_never_meet_are_actors(file):
    tracks = np.repeat(["m", "f"], 100)
    pair = file(text_of(track=tracks, frame_idx=range(200), x=NOISE[:, 0], y=NOISE[:, 1]))
    assert pair.actors == ("f", "m")
    assert_array_equal(np.isnan(pair.frames[..., 0]), np.c_[tracks == "m", tracks == "f"])


@pytest.mark.parametrize("key", ["device", "type"])
def test_sensors_that_take_turns_share_their_frames(file, key):
    stamps = (SECONDS[:, None] + [0, 0.003]).ravel().round(3)
    pair = file(text_of(time_s=stamps, **{key: ["l", "r"] * 200}, a=NOISE.ravel()))
    assert_allclose(pair.frames[..., 0], NOISE, atol=1e-6)
    assert_allclose(pair.times, SECONDS)


@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("lag", [0, 0.003])
@pytest.mark.parametrize(
    ("key", "sensors"),
    [
        ("sensor", ("hip", "wrist")),
        ("type", ("ACCELEROMETER", "GYROSCOPE")),
        ("type", ("A", "G")),
        ("Type", ("1", "4")),
    ],
)
def test_one_wearers_sensors_are_no_actors_and_no_pose(file, key, sensors, lag, every):
    rows = [
        f"{seconds + lag * at:.3f},{sensor},{NOISE[row, at]},1,2\n"
        for row, seconds in enumerate(SECONDS)
        for at, sensor in enumerate(sensors[: 1 + (row % every == 0)])
    ]
    log = file(f"time_s,{key},x,y,z\n" + "".join(rows))
    assert (log.kind, log.actors, log.points) == ("signal", None, sensors)
    assert_allclose(log.frames[:, 0, 0], NOISE[:, 0], atol=1e-6)
    assert_allclose(log.frames[::every, 1, 0], NOISE[::every, 1], atol=1e-6)
    assert_allclose(log.times, SECONDS)


def sensor_log(key, sensors, *, every=4, batch=1, lag=0.003, actors=("",)):
    """The second sensor has a row for `every` so many of the first's, and both write in batches."""
    rows = [
        f"{SECONDS[row] + lag * at + 0.001 * who:.3f},{actor},{sensor},{NOISE[row, at] + who}\n"
        for start in range(0, 200, batch)
        for who, actor in enumerate(actors)
        for at, sensor in enumerate(sensors)
        for row in range(start, start + batch)
        if not at or row % every == 0
    ]
    return f"time_s,{'actor' if actors[0] else 'note'},{key},x\n" + "".join(rows)


@pytest.mark.parametrize("lag", [0, 0.003])
@pytest.mark.parametrize(("every", "batch"), [(1, 1), (20, 1), (1, 5), (4, 20), (4, 200)])
@pytest.mark.parametrize(
    ("key", "sensors"), [("type", ("acc", "mag")), ("sensor", "14"), ("sensorType", "14")]
)
def test_sensors_may_be_slow_numbered_or_write_in_batches(file, key, sensors, every, batch, lag):
    log = file(sensor_log(key, sensors, every=every, batch=batch, lag=lag))
    assert (log.kind, log.actors, log.points) == ("signal", None, tuple(sensors))
    slow = np.where(np.arange(200) % every, nan, NOISE[:, 1])
    assert_allclose(log.frames[..., -1], np.c_[NOISE[:, 0], slow], atol=1e-6)
    assert_allclose(log.times, SECONDS)


def test_two_wearers_sensors_may_write_in_batches(file):
    log = file(sensor_log("sensor", ("acc", "gyro"), batch=20, actors=("ann", "bob")))
    assert (log.actors, log.points) == (("ann", "bob"), ("acc", "gyro"))
    assert_allclose(log.frames[:, :, 0, 0], NOISE[:, :1] + [0, 1], atol=1e-6)


def test_a_wrong_stamp_keeps_its_row_in_its_batch(file):
    text = sensor_log("sensor", ("acc", "gyro"), batch=20).replace("\n1.020,", "\n91.020,")
    with pytest.warns(InputWarning, match="goes back or jumps"):
        assert_allclose(file(text).frames[:, 0, -1], NOISE[:, 0], atol=1e-6)


def test_batches_of_sensors_that_are_stamped_on_arrival_are_refused_for_that(file):
    sensors = np.repeat(["acc", "gyro"] * 10, 10)
    with pytest.raises(InputError, match="row 3: has the time and sensor of row 2"):
        file(text_of(time_s=np.arange(200) // 20, sensor=sensors, x=NOISE[:, 0]))


@pytest.mark.parametrize("key", ["type", "sensor", "actor", "landmark", "id", "frame", "dt"])
@pytest.mark.parametrize("place", ["time_s", "frame_idx", "sample"])
def test_a_header_alone_has_no_frames(file, place, key):
    assert file(f"{place},{key},x,y,z\n").frame_count() == 0


def test_a_clock_that_is_no_plain_number_is_named_for_that(file):
    with pytest.raises(InputError, match="row 52: has no value in column time_ms, but '1 000'"):
        file(text_of(time_ms=[f"{20 * n:,}".replace(",", " ") for n in range(200)], a=NOISE[:, 0]))
    axes = dict.fromkeys("abc", NOISE[:, 0])
    units = file(text_of(time=[f"{20 * n} ms" for n in range(200)], **axes))
    assert units.left_out == ("column time (no plain numbers)",) and not units.timed


def test_a_type_in_long_runs_is_a_label(either):
    axes = dict.fromkeys("xyz", NOISE[:, 0])
    assert either(text_of(time_s=SECONDS, type=np.arange(200) // 70, **axes)).channels == (*"xyz",)


@pytest.mark.parametrize("name", ["dt", "dt_ms", "deltaTime", "Delta t (s)"])
def test_the_time_between_rows_is_no_channel(either, name):
    steps = np.append(0, 20 + np.sign(NOISE[1:, 1]))
    assert either(text_of(time_s=SECONDS, a=NOISE[:, 0], **{name: steps})).channels == ("a",)
    signed = either(text_of(time_s=SECONDS, a=NOISE[:, 0], **{name: NOISE[:, 1]}))
    assert signed.channels == ("a", name)


def test_sensors_that_share_stamps_by_chance_keep_their_rate(file):
    late = np.random.default_rng(0).integers(0, 3, (200, 4))
    stamps = (20 * np.arange(200)[:, None] + np.sort(late)).ravel()
    log = file(text_of(time_ms=stamps, sensor=[*"abcd"] * 200, x=NOISE[:, 0].repeat(4)))
    assert_allclose(log.frames[..., 0], NOISE[:, :1].repeat(4, 1), atol=1e-6)


@pytest.mark.parametrize("batch", [1, 10])
def test_a_stream_refuses_a_row_for_each_sensor(batch):
    with pytest.raises(InputError, match="one for each value of column sensor"):
        RowRecording(sensor_log("sensor", ("acc", "gyro"), batch=batch).splitlines(True))


@pytest.mark.parametrize("tick", [0.02, 0.03])
@pytest.mark.parametrize(
    ("name", "values"),
    [("sensor_status", ("ok", "low")), ("state", ("idle", "accelerating")), ("sensor", (0, 1))],
)
def test_a_flag_that_flickers_lists_no_sensors(either, name, values, tick):
    flags = np.take(values, NOISE[:, 1] > 0.8)
    stamps = ((SECONDS / tick).round() * tick).round(2)
    recording = either(text_of(time_s=stamps, a=NOISE[:, 0], **{name: flags}))
    assert_allclose(read(recording)[0][:, 0], NOISE[:, 0], atol=1e-6)


@pytest.mark.parametrize(
    "totals", ["Total,19900,1,2\n", "Total,,1,2\nMean,100,0,0\n", ",,\n,,600,\n"]
)
@pytest.mark.parametrize("tracks", ["m", "mf"])
def test_totals_are_no_frame_and_no_actor(file, totals, tracks):
    frames = np.arange(200) // len(tracks)
    text = text_of(track=[*tracks * 200][:200], frame_idx=frames, a=[2, 4] * 100, b=NOISE[:, 0])
    with pytest.warns(InputWarning, match="row 20[23]: sums up the rows above"):
        summed = file(text + totals)
    assert summed.actors == file(text).actors
    assert_array_equal(summed.frames, file(text).frames)


def line_by_line(text, **options):
    """Return a stream whose rows after the first 40 come one at a time."""
    lines = text.splitlines(True)
    stream = RowRecording(lines[:41], options=ReadOptions(**options))
    stream._arrivals = ([line] for line in lines[41:])
    return stream


@pytest.mark.parametrize("totals", ["Total,1,2\nMean,3,0\n,,\n", ",,\n,600,\n"])
def test_totals_end_a_stream_as_they_end_a_file(either, totals):
    text = text_of(note=["ok"] * 200, a=[2, 4] * 100, b=NOISE[:, 0]) + totals
    for reading in (either, line_by_line):
        with pytest.warns(InputWarning, match="row 20[23]: sums up the rows above"):
            frames, _ = read(reading(text))
        assert_allclose(frames, np.c_[[2, 4] * 100, NOISE[:, 0]], atol=1e-6)


def test_a_row_like_totals_amid_a_stream_is_a_frame():
    values = [2, 4] * 50 + [300, 2, nan, 4]
    frames, _ = read(line_by_line(text_of(a=values, b=[1] * 104)))
    assert_array_equal(frames[:, 0], values)


@pytest.mark.filterwarnings("error::torchspot.errors.InputWarning")
@pytest.mark.parametrize("samples", [2, 10, 40])
@pytest.mark.parametrize("name", ["Sub Frame", "subframe", "sample"])
def test_the_samples_within_a_frame_follow_each_other(either, name, samples):
    frames, parts = np.divmod(np.arange(200), samples)
    rows = text_of(frame=frames + 345, part=parts, a=NOISE[:, 0], b=NOISE[:, 1]).partition("\n")[2]
    vicon = either(f"Devices\n50\n,,EMG - Voltage,\nFrame,{name},a,b\n,,V,V\n{rows}", fps=50)
    assert (vicon.channels, vicon.actors) == (("a", "b"), None)
    frames, times = read(vicon)
    assert_allclose(frames, NOISE, atol=1e-6)
    assert_allclose(times, SECONDS)


def test_a_damaged_row_makes_no_actors_of_sub_frames(file):
    lines = text_of(frame=np.arange(200) // 4, subframe=np.arange(200) % 4, a=NOISE[:, 0]).split()
    with pytest.warns(InputWarning, match="row 91: "):
        frames, _ = read(file("\n".join([*lines[:90], "22", *lines[91:]])))
    assert_allclose(frames[:, 0], np.where(np.arange(200) == 89, nan, NOISE[:, 0]), atol=1e-6)


@pytest.mark.parametrize(("name", "count"), [("packet", 8), ("pkt_cnt", 4), ("seq_no", 2)])
def test_a_counter_that_soon_wraps_is_no_channel(either, name, count):
    recording = either(text_of(**{name: np.arange(200) % count}, a=NOISE[:, 0]), fps=50)
    assert recording.channels == ("a",)
    assert_allclose(read(recording)[1], SECONDS)


@pytest.mark.parametrize("packets", [np.arange(200) // 12, np.arange(200) * 6 // 5])
def test_a_short_counter_may_repeat_or_skip(file, packets):
    assert file(text_of(time_s=SECONDS, packet=packets % 7, a=NOISE[:, 0])).channels == ("a",)


def test_a_time_of_day_in_plain_digits_passes_midnight(either):
    digits = [f"{235_958 + n / 50 if n < 100 else n / 50 - 2:09.2f}" for n in range(200)]
    assert_allclose(read(either(text_of(utc=digits, a=NOISE[:, 0])))[1], SECONDS, atol=1e-6)


def test_a_finger_that_bends_slowly_and_opens_quickly_is_no_counter(file):
    bend = np.resize([*range(30), *range(30, 0, -3)], 200)
    assert file(text_of(a=NOISE[:, 0], index=bend)).channels == ("a", "index")


@pytest.mark.parametrize("start", [130, 45_310, 46_790])
@pytest.mark.parametrize(("name", "point"), [("utc", "."), ("time_ms", "")])
def test_a_time_of_day_in_plain_digits_has_no_gaps(either, start, name, point):
    quarters = 4 * start + np.arange(400)
    digits = [
        f"{n // 14_400:02}{n // 240 % 60:02}{n // 4 % 60:02}{point}{n % 4 * 250:03}"
        for n in quarters
    ]
    _, times = read(either(text_of(**{name: digits}, a=NOISE.ravel())))
    assert_allclose(times, np.arange(400) / 4, atol=1e-6)


def test_a_pause_of_forty_seconds_is_kept(file):
    seconds = 1050 + np.append(np.arange(440), 600 + np.arange(40)) / 4
    assert_allclose(file(text_of(time_s=seconds, a=np.resize(NOISE, 480))).times, seconds - 1050)


@pytest.mark.parametrize(("clock", "first"), [({}, ""), ({"sec": SECONDS}, ",")])
def test_a_first_row_of_counts_is_no_frame(file, clock, first):
    header, _, rows = text_of(**clock, CH1=NOISE[:, 0], CH2=NOISE[:, 1]).partition("\n")
    with pytest.warns(InputWarning, match="row 2: counts the rows below"):
        assert_allclose(file(f"{header}\n{first}200,200\n{rows}").frames, NOISE, atol=1e-6)


def test_counts_may_stand_above_a_large_or_a_slower_channel(file):
    columns = {"CH1": [200, *NOISE[:, 0] + 800], "CH2": [100, *NOISE[:100, 1], *[""] * 100]}
    with pytest.warns(InputWarning, match="row 2: counts the rows below"):
        assert len(file(text_of(**columns)).frames) == 200


def test_a_first_reading_may_equal_the_number_of_rows(file):
    assert len(file(text_of(a=199 + np.arange(200) % 3 * 5)).frames) == 200


def test_the_parts_of_a_clock_are_no_channels(either):
    rows = np.arange(200)
    parts = {"hour": [9] * 200, "minute": rows // 150, "sample": rows % 4}
    assert either(text_of(time_s=SECONDS, **parts, a=NOISE[:, 0])).channels == ("a",)


@pytest.mark.parametrize("clock", [{}, {"time_s": SECONDS + 1e5}])
def test_frames_before_a_late_first_row_are_not_held(file, clock):
    text = text_of(frame=5_000_000 + np.arange(200), **clock, a=NOISE[:, 0], b=NOISE[:, 1])
    late = file(text, fps=50).with_channels(["b"])
    [(frames, times, first)] = late.chunks()
    assert (first, late.frame_count()) == (5_000_000, 5_000_200)
    assert_allclose(frames, NOISE[:, 1:], atol=1e-6)
    assert_allclose(times, SECONDS + 1e5)


def test_late_tracks_stay_with_their_videos_frames(file):
    tracks = file("frame,actor,x,y\n20000,a,1,2\n20001,a,3,4\n", fps=50)
    video = ArrayRecording(np.zeros((20_002, 1, 1, 3), np.uint8), kind="video")
    positions = Footage(video, tracks).positions()
    assert_array_equal(positions.frames[19_999:, 0], [[nan, nan], [1, 2], [3, 4]])
    assert_allclose(positions.times, np.arange(20_002) / 50)


@pytest.mark.parametrize("error", ["#DIV/0!", "#WERT!", "ovf"])
def test_an_error_in_the_first_cell_is_a_missing_value(either, error):
    with pytest.warns(InputWarning, match="row 1: .* missing"):
        frames, _ = read(either(f"{error},1\n5,2\n4,1\n"))
    assert_array_equal(frames, [[nan, 1], [5, 2], [4, 1]])


def test_shared_stamps_of_any_name_are_no_channel(file):
    assert file(text_of(rtc=np.arange(200) // 4 * 77, a=NOISE[:, 0])).channels == ("a",)


@pytest.mark.parametrize(
    "clock",
    [
        {"Time (min)": SECONDS / 60},
        {"": [f"0 days 00:00:{seconds:09.6f}" for seconds in SECONDS]},
        {"time": [f"2024-3-1 9:5:{n // 50}:{n % 50 * 20}" for n in range(200)]},
    ],
)
def test_minutes_durations_and_milliseconds_without_zeros(file, clock):
    assert_allclose(file(text_of(**clock, a=NOISE[:, 0])).times, SECONDS, atol=1e-6)


@pytest.mark.parametrize("cell", ["01.03.2024", "10080.1.13"])
def test_a_date_or_a_version_is_no_number_with_thousands(file, cell):
    assert file(text_of(a=NOISE[:, 0], b=[cell] * 200)).channels == ("a",)


def test_a_triggers_second_pulse_is_no_total(file):
    assert file(text_of(a=NOISE[:, 0], sync=[1, *[0] * 198, 1])).frame_count() == 200


def test_words_that_change_by_chance_are_no_actors(file):
    words = np.random.default_rng(0).choice(["good", "fair", "poor"], 200)
    assert file(text_of(time_s=SECONDS, a=NOISE[:, 0], quality=words)).actors is None


def test_a_clock_in_two_columns_keeps_its_gaps(file):
    rows = np.arange(400) + 500 * (np.arange(400) >= 200)
    split = file(text_of(sec=rows // 50, nanosec=rows % 50 * 20_000_000, a=NOISE.ravel()))
    assert split.channels == ("a",)
    assert_allclose(split.times, rows / 50, atol=1e-6)


def test_shuffled_rows_are_refused(file):
    with pytest.raises(InputError, match="Sort the rows by time"):
        file(text_of(time=np.random.default_rng(0).permutation(SECONDS), a=NOISE[:, 0]), fps=50)


def test_an_actors_letter_case_does_not_matter(file):
    assert file("frame,actor,x,y\n0,Ann,1,2\n1,ANN,3,4\n").actors == ("Ann",)


def test_of_several_clocks_one_times_the_rows(either):
    dates = [f"2024-03-01T12.00.{seconds:06.3f}" for seconds in SECONDS]
    clocks = {"epoc (ms)": 1709294400000 + 20 * np.arange(200), "timestamp (+0100)": dates}
    recording = either(text_of(**clocks, **{"elapsed (s)": SECONDS}, a=NOISE[:, 0]))
    assert recording.channels == ("a",)
    assert_allclose(read(recording)[1], SECONDS)


def test_rows_stamped_on_arrival_are_spread_evenly(either):
    rows = np.arange(200)
    _, times = read(either(text_of(time_s=rows // 5 / 10 + rows % 5 * 2e-5, a=NOISE[:, 0])))
    assert_allclose(times, SECONDS, atol=1e-3)


@pytest.mark.filterwarnings("ignore::torchspot.errors.InputWarning")
@pytest.mark.parametrize(
    "change", [{90: 1.78}, {90: 1.82, 91: 1.8}, {90: 0}, {90: 999}, {199: 999}]
)
def test_one_wrong_time_moves_no_other_row(either, change):
    stamps = [change.get(row, seconds) for row, seconds in enumerate(SECONDS)]
    frames, times = read(either(text_of(time_s=stamps, a=NOISE[:, 0])))
    assert (len(frames), (np.diff(times) > 0).all()) == (200, True)
    assert_allclose(np.delete(times, [*change]), np.delete(SECONDS, [*change]), atol=1e-6)


@pytest.mark.parametrize(
    ("at", "line"),
    [
        (0, "1,9.79\n"),
        (1, ".79\n"),
        (90, "I2C timeout\n"),
        (90, "1.77,1,1.78,1,2\n"),
        (201, "4,0."),
    ],
)
def test_a_bad_row_costs_only_itself_and_is_named(either, at, line):
    lines = text_of(time_s=SECONDS, a=NOISE[:, 0], b=NOISE[:, 1]).splitlines(True)
    lines.insert(at, line)
    with pytest.warns(InputWarning, match=f"row {at + 1}: .* left out"):
        frames, times = read(either("".join(lines)))
    assert_allclose(frames, NOISE, atol=1e-6)
    assert_allclose(times, SECONDS)


def test_words_among_a_channels_first_cells_are_missing_values(either):
    with pytest.warns(InputWarning, match="row 2: 'ovf' in column b .* missing"):
        frames, _ = read(either("a,b\n1,ovf\n2,ovf\n1,5\n2,6\n"))
    assert_array_equal(frames, [[1, nan], [2, nan], [1, 5], [2, 6]])


@pytest.mark.parametrize(
    ("text", "channels"),
    [
        ("12:00:00.000 -> 1,2\n12:00:00.020 -> 3,4\n", None),
        ("12:00:00.000 -> a:1 b:2\n12:00:00.020 -> a:3 b:4\n", ("a", "b")),
        ("Logger v1.2, MPU6050, range 4g, filter on\ntime_s,a,b\n0,1,2\n0.02,3,4\n", ("a", "b")),
        ("a,b,time_s\nV,V,\n1,2,0\n3,4,0.02\n", ("a", "b")),
        ('"sep=\t"\nStamp\ta\tb\t\nms\tm/(s^2)\tm/(s^2)\t\n0\t1\t2\t\n20\t3\t4\t\n', ("a", "b")),
    ],
)
@pytest.mark.filterwarnings("error::torchspot.errors.InputWarning")
def test_serial_monitors_banners_and_units(either, text, channels):
    frames, times = read(recording := either(text))
    assert (recording.channels, frames.tolist()) == (channels, [[1, 2], [3, 4]])
    assert_allclose(times, [0, 0.02])


TWO_PARTS = "hip X", "hip Y", "knee X", "knee Y"
HEADERS = {
    "units and a treatment": ("time,a,b,c,d\ns,V,V,V,V\nraw,cal,cal,cal,cal", "abcd"),
    "two rows of units": ("t,a,b,c,d\ns,V,N,m,g\n(s),(mV),(kN),(mm),(mg)", "abcd"),
    "a device above": ("S1,S1,S1,S1,S1\nStamp,a,b,c,d\nCAL,CAL,CAL,CAL,CAL\ns,g,g,g,g", "abcd"),
    "a note above": ("Subject,Ann,Trial,first,indoors\ntime,a,b,c,d", "abcd"),
    "settings below": ("Title=,a,b,c,d\nRange=,1 V,2 V,5 V,9 V\nTop=,1,2,5,9", "abcd"),
    "a named index": ("part,hip,hip,knee,knee\ntime,X,Y,X,Y\nrow,,,,", TWO_PARTS),
    "merged cells": (",hip,,knee,\ntime,X,Y,X,Y\n,mm,mm,mm,mm", TWO_PARTS),
    "numbers for names": ("time,1,2,4,8", "1248"),
    "quantities for names": (
        "Subject,Ann,,,\ntime,1 Hz,2 Hz,3 Hz,4 Hz",
        [f"{n} Hz" for n in "1234"],
    ),
} | {
    f"the identifiers {ids}": (
        f"Version,1.2,Take,a\n\n,Body,Body,Body,Body\n,hip,hip,knee,knee\n,{ids}\n"
        ",Place,Place,Place,Place\ntime,X,Y,X,Y",
        TWO_PARTS,
    )
    for ids in ("1,1,2,2", "1:1,1:1,1:2,1:2", "AF,AF,5B,5B")
}


@pytest.mark.filterwarnings("error::torchspot.errors.InputWarning")
@pytest.mark.parametrize("kind", HEADERS)
def test_the_fewest_rows_of_a_header_that_tell_columns_apart_name_them(either, kind):
    (header, channels), values = HEADERS[kind], NOISE.reshape(100, 4)
    rows = "".join(",".join(map(str, row)) + "\n" for row in np.c_[SECONDS[:100], values])
    recording = either(f"{header}\n{rows}", time_column="1" if "=" in header else None)
    frames, times = read(recording)
    assert recording.channels == tuple(channels)
    assert_allclose(frames, values, atol=1e-6)
    assert_allclose(times, SECONDS[:100])


def test_markers_named_rows_above_their_axes_are_a_pose(file):
    markers = ("Head", "Neck", "Hip", "Knee", "Toe")
    levels = [["Marker"] * 5, markers, "12345", ["Position"] * 5]
    header = "".join(",," + ",".join(np.repeat([*level], 3)) + "\n" for level in levels)
    values = NOISE.ravel()[:300].reshape(20, 15)
    rows = "".join(f"{n},{n / 50},{','.join(map(str, row))}\n" for n, row in enumerate(values))
    pose = file(f"{header}Frame,Time (Seconds){',X,Y,Z' * 5}\n{rows}")
    assert (pose.kind, pose.points, pose.fps) == ("pose", markers, 50)
    assert_allclose(pose.frames, values.reshape(20, 5, 3), atol=1e-6)


@pytest.mark.parametrize("header", ["", "a,Na\n"])
@pytest.mark.parametrize("gap", ["NA,NA", "None,None", "null,", "-,-"])
def test_first_rows_with_no_values_are_frames_and_no_header(either, header, gap):
    recording = either(f"{header}{gap}\n{gap}\n1,5\n2,4\n1,6\n")
    assert recording.channels == (("a", "Na") if header else None)
    assert_array_equal(read(recording)[0], [[nan, nan], [nan, nan], [1, 5], [2, 4], [1, 6]])


def test_first_rows_with_only_their_text_are_frames(either):
    frames, _ = read(either("label,a,b\nrest,,\nrest,NA,NA\nrest,1,5\nrest,2,4\n"))
    assert_array_equal(frames, [[nan, nan], [nan, nan], [1, 5], [2, 4]])


@pytest.mark.parametrize("date", ["1709549995.000000", "2024-03-04 10:59:55"])
def test_a_date_and_a_rate_above_bare_rows_are_no_frames(either, date):
    with pytest.raises(InputError, match="row 1: holds a date"):
        either(f"{date},{date}\n32.0,32.0\n1,5\n2,4\n")


@pytest.mark.parametrize("fps", [148.148, 1926])
def test_sensors_of_different_rates_side_by_side_need_a_choice(either, fps):
    rows = np.arange(200)
    columns = {"a_s": rows / 2000, "a": NOISE[:, 0], "b_s": rows / fps, "b": NOISE[:, 1]}
    with pytest.raises(InputError, match="columns 1 and 3 run at different rates"):
        either(text_of(**columns))
    frames, times = read(either(text_of(**columns), time_column="3", columns="b"))
    assert_allclose(np.c_[times, frames], np.c_[rows / fps, NOISE[:, 1]], atol=1e-6)


@pytest.mark.parametrize("other", [np.round(SECONDS * 1.02, 2), np.arange(200) // 50])
def test_a_rounded_or_held_clock_is_no_other_rate(either, other):
    assert either(text_of(time_s=SECONDS * 1.02, gps_s=other, a=NOISE[:, 0])).channels == ("a",)


@pytest.mark.parametrize("fps", [25, 60])
@pytest.mark.parametrize("part", ["", ".125"])
def test_a_timecode_counts_frames_and_no_hundredths(either, fps, part):
    codes = [f"10:59:{n // fps:02}:{n % fps:02}{part}" for n in range(200)]
    _, times = read(either(text_of(Timecode=codes, a=NOISE[:, 0])))
    assert_allclose(times, np.arange(200) / fps, atol=1e-6)


@pytest.mark.parametrize("other", ["gx:7,gy:8", "battery:3.7"])
def test_a_plotters_line_of_other_names_is_no_frame(either, other):
    lines = [f"Acc X:{a},Y:{b}\n" for a, b in NOISE]
    with pytest.warns(InputWarning, match="row 101: names other values than Acc X, Y"):
        recording = either("".join([*lines[:100], f"{other}\n", *lines[100:]]))
        frames, _ = read(recording)
    assert recording.channels == ("Acc X", "Y")
    assert_allclose(frames, NOISE, atol=1e-6)


def test_a_plotters_commonest_names_are_the_channels(either):
    with pytest.warns(InputWarning, match="row 1: names other values"):
        recording = either("volts:3.7,heat:21\na:1,b:5\na:2,b:4\n")
        frames, _ = read(recording)
    assert (recording.channels, frames.tolist()) == (("a", "b"), [[1, 5], [2, 4]])


def test_a_value_that_shares_its_cell_with_a_name_is_not_lost(file):
    with pytest.raises(InputError, match="row 1: 'Acc: 1' in column 1 is no number"):
        file("Acc: 1,5,2\nAcc: 3,4,6\nAcc: 2,7,1\n")
    assert file("who,a,b\nID: 1,5,2\nID: 1,4,6\nID: 1,7,1\n").channels == ("a", "b")


@pytest.mark.parametrize("header", ["time_s,b,a", "time_s,a,c"])
def test_a_second_table_with_other_columns_is_refused(either, header):
    text = text_of(time_s=SECONDS, a=NOISE[:, 0], b=NOISE[:, 1])
    with pytest.raises(InputError, match="row 202: heads other columns"):
        read(either(f"{text}{header}\n4,1,2\n4.02,3,4\n"))


def test_a_faces_number_is_its_actor_and_no_channel(file):
    one = file(text_of(frame=range(200), face_id=[0] * 200, a=NOISE[:, 0]))
    two = file(text_of(frame=np.arange(400) // 2, face_id=[0, 1] * 200, a=NOISE.ravel()))
    assert (one.channels, one.actors, two.channels, two.actors) == (
        ("a",),
        None,
        ("a",),
        ("0", "1"),
    )


def test_thousands_beside_a_date_are_refused(file):
    with pytest.raises(InputError, match=r"row 2: '1\.009' in column a may mean thousands"):
        file("time;a\n2024-03-01 12:00:00.000;1.009\n2024-03-01 12:00:00.020;998\n")
