"""`torchspot label` in a real browser, against servers that these tests start."""

import http.client
import io
import json
import re
import shutil
import socket
from contextlib import ExitStack, contextmanager
from threading import Thread
from urllib.parse import urlsplit

import numpy as np
import pytest
import torch
from PIL import Image

import torchspot
from tests.cli.conftest import MARKUP, drawn
from tests.cli.processes import Command
from tests.hits.scenes import FPS, net_play
from torchspot.errors import InputError
from torchspot.events import counted_frames
from torchspot.io.options import ReadOptions
from torchspot.io.video.h264 import write_video
from torchspot.labelling.opening import open_session
from torchspot.labelling.server import Server
from torchspot.labelling.site import Site
from torchspot.labelling.worker import Worker


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def serve(out):
    with ExitStack() as stack:

        def start(*paths, model=None, tracks=None, learns=True, **settings):
            how = ReadOptions(), settings or {"emissions": "gaussian"}, torch.device("cpu"), model
            session = open_session([*map(str, paths)], out, tracks, *how)
            server = Server(Site(session, worker := Worker(session, model)))
            if learns:
                stack.enter_context(worker.running())
            (thread := Thread(target=server.run)).start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            return server

        yield start


def visit(page, address):
    page.goto(address)
    page.wait_for_selector("#checked:not(:empty)")
    drawn(page)


def press(page, keys):
    """Press keys, and wait for what they set off. A number goes to that frame."""
    for key in keys.split():
        for one in ["g", *key[1:], "Enter"] if key.startswith("@") else [key]:
            page.keyboard.press(one)
        page.evaluate("viewer.settled()")


def name(page, text):
    page.keyboard.type(text)
    press(page, "Enter")


@contextmanager
def slow_server(page):
    """Hold changes back until the block ends. Playwright's routes can miss a first request."""
    page.evaluate("""() => {
        const [real, released] = [fetch, new Promise((resolve) => (window.release = resolve))];
        window.fetch = async (path, options) => {
            if (path === "command") await released;
            return real(path, options);
        };
    }""")
    yield
    page.evaluate("release()")
    page.evaluate("viewer.settled()")


def rows(out):
    events = (event for file in torchspot.read_labels(out) for event in file.events)
    return [(e.label, e.start_frame, e.end_frame, e.actor) for e in events if not e.is_marker]


def test_labelling_by_keys_and_by_mouse_in_two_tabs(page, serve, signals, out):
    recording = shutil.copy(signals / "ann.csv", out.with_name("<b>ann&.csv"))
    visit(page, address := serve(recording, signals / "bob.csv", learns=False).address)
    assert not out.exists() and page.is_hidden("#toast")
    press(page, "@40 i @69 o")
    name(page, MARKUP)
    assert rows(out) == [(MARKUP, 40, 69, None)]
    press(page, "ArrowRight ArrowRight e Shift+S Shift+ArrowLeft s a")
    name(page, "Ann")
    press(page, "@100 m")
    name(page, "tap")
    assert rows(out) == [(MARKUP, 30, 71, "Ann"), ("tap", 100, 100, "Ann")]
    press(page, "1")
    assert "are intervals" in page.inner_text("#toast")
    press(page, "Delete")
    assert len(rows(out)) == 1
    press(page, "Control+z")
    assert len(rows(out)) == 2

    visit(other := page.context.new_page(), address)
    box, lane = other.locator("#lanes").bounding_box(), other.locator("#names > div").nth(3)
    y = lane.bounding_box()["y"] + 11
    for start, end in ((200, 229), (229, 240)):  # A new interval, and then its end.
        other.mouse.move(box["x"] + (start + 0.6) * box["width"] / 520, y)
        other.mouse.down()
        other.mouse.move(box["x"] + (end + 0.6) * box["width"] / 520, y, steps=2)
        other.mouse.up()
        other.evaluate("viewer.settled()")
        drawn(other)
    assert rows(out)[2][:3] == (MARKUP, 200, 240)
    page.wait_for_selector("#labels button:first-child small:text-is('2')")
    press(page, "@300 i @399 c")
    (file,) = torchspot.read_labels(out)
    assert counted_frames(file.events, 520).sum() == 42 + 11 + 41 + 100
    assert page.locator("#recording option").first.inner_text() == "<b>ann&.csv (37%)"
    assert page.locator("img, b").count() == 0


def test_a_typed_name_is_never_taken_for_commands(page, serve, signals, out):
    visit(page, serve(signals / "ann.csv", learns=False).address)
    for keys, text in (("@40 i @69 o", "push"), ("@120 i @149 o", "cup"), ("@200 i @229 o", "")):
        press(page, keys)
        name(page, text)
    press(page, "@300 i @309 o")
    page.click("#delete")
    press(page, "1 @280 i @290")
    with slow_server(page):
        page.keyboard.type("onscan")
        page.keyboard.press("Tab")
        page.evaluate("viewer.select(viewer.timeline.selected)")  # As any news does.
        page.keyboard.type("Ann\n")
    assert rows(out) == [
        ("push", 40, 69, None),
        ("cup", 120, 149, None),
        ("cup", 200, 229, None),
        ("scan", 280, 290, "Ann"),
    ]
    assert counted_frames(torchspot.read_labels(out)[0].events, 520).sum() == 101


def test_a_key_that_waits_changes_no_other_recording(page, serve, signals, out):
    visit(page, serve(signals / "ann.csv", signals / "bob.csv", learns=False).address)
    press(page, "@10 i @20")
    with slow_server(page):
        page.keyboard.type("cc]")
        page.wait_for_selector("#recording option[value='1']:checked", state="attached")
    assert [file.path.name for file in torchspot.read_labels(out)] == ["ann.csv"]
    assert "Another recording" in page.inner_text("#toast")


def test_suggestions_come_up_and_a_model_is_saved(page, serve, signals, out):
    visit(page, serve(signals / "ann.csv", signals / "bob.csv").address)
    press(page, "@40 i @69 o")
    name(page, "push")
    page.select_option("#order", "time")
    page.wait_for_selector("#review:has-text('suggestions')")
    press(page, "q x u y x k y")
    assert [(start - 40) / 160 for _, start, _, _ in rows(out)] == pytest.approx(
        [0, 1, 1], abs=0.05
    )
    ann, bob = (counted_frames(file.events, 520) for file in torchspot.read_labels(out))
    assert ann[365:385].all() and not bob[45:65].any()
    assert page.input_value("#recording") == "1"
    page.go_back()
    page.wait_for_selector("#recording option[value='0']:checked", state="attached")
    assert page.evaluate("viewer.number") == 0

    (earlier := out.with_suffix(".safetensors")).write_text("earlier")
    page.click("#save")
    page.wait_for_selector("#saved:has-text('labels-2.safetensors')")
    model = torchspot.load(out.with_name("labels-2.safetensors"))
    assert model.labels == ("push",) and earlier.read_text() == "earlier"
    assert page.locator("#notes li").count() == 0


def test_a_models_events_are_reviewed_and_corrected(page, serve, signals, out):
    model, recording = torchspot.load(signals / "model.safetensors"), signals / "faint.csv"
    first, second, *_ = model.spot(torchspot.open_recording(recording))
    visit(page, serve(recording, model=model).address)
    page.wait_for_selector("#strip.asking")
    press(page, "y n")
    name(page, "other")
    press(page, "@155 e Enter")
    assert rows(out) == [
        (first.label, first.start_frame, first.end_frame, None),
        ("other", second.start_frame, 155, None),
    ]


def test_the_frame_after_a_jump_is_exact_in_a_format_for_no_browser(
    page, serve, numbered, shown_number, tmp_path
):
    write_video(tmp_path / "a.avi", [numbered], 30)
    visit(page, serve(tmp_path / "a.avi", learns=False).address)
    for keys, frame in (("@577", 577), ("ArrowLeft ArrowLeft", 575), ("@0:10", 300), ("End", 599)):
        press(page, keys)
        assert shown_number() == frame
    page.go_back()
    page.wait_for_selector("#picture[data-frame='575']")
    assert shown_number() == 575
    page.reload()
    page.wait_for_selector("#picture[data-frame='575']")
    press(page, "Space")
    page.wait_for_selector("#picture[data-frame='599']")
    assert shown_number() == 599


def test_a_pose_is_drawn_at_its_frame(page, serve, out):
    rows = "".join(f"{n / 25},{x},0,{x},50,{x + 5},99\n" for n in range(100) for x in [n % 95])
    header = "time_s,nose_x,nose_y,hip_x,hip_y,foot_x,foot_y\n"
    (pose := out.with_name("pose.csv")).write_text(header + rows)
    visit(page, serve(pose, learns=False).address)
    middles = []
    for frame in (10, 90):
        press(page, f"@{frame}")
        page.wait_for_selector(f"#picture[data-frame='{frame}']")
        image = Image.open(io.BytesIO(page.locator("#picture").screenshot())).convert("L")
        middles.append(np.nonzero(np.array(image)[2:-2, 2:-2] > 100)[1].mean() / image.width)
    assert middles[0] < 0.45 and middles[1] > 0.55 and page.is_hidden("#toast")


def test_a_click_on_a_player_names_who_hits(page, serve, numbered, out):
    write_video(video := out.with_name("match.mp4"), [numbered[:50]], 25)
    places = "".join(f"{n},ann,19.5,23.5\n{n},bob,59.5,23.5\n" for n in range(50))
    (tracks := out.with_name("tracks.csv")).write_text("frame,actor,x,y\n" + places)
    visit(page, serve(video, tracks=tracks).address)
    page.wait_for_selector("#task:text-is('All is saved')")
    press(page, "@20 m")
    name(page, "hit")
    assert not out.exists() and "click" in page.inner_text("#toast")
    drawn(page)
    box = page.locator("#picture").bounding_box()
    right = box["width"] / 2 + min(box["width"], box["height"] * 80 / 48) / 4
    page.click("#picture", position={"x": right, "y": box["height"] / 2})
    page.evaluate("viewer.settled()")
    assert rows(out) == [("hit", 20, 20, "bob")]
    assert torchspot.read_labels(out)[0].tracks == tracks


@pytest.fixture(scope="module")
def singles(tmp_path_factory):
    """A video, and where the far and the near player are in it, as shares of the picture."""
    video, pixels, _ = net_play(50, 1)
    write_video(path := tmp_path_factory.mktemp("singles") / "a.mp4", [video.frames.numpy()], FPS)
    return path, (pixels + 0.5) / torch.tensor(video.frames.shape[2:0:-1])


def test_rings_labels_and_the_model_agree_on_near_and_far(page, serve, singles, out):
    video, places = singles
    visit(page, serve(video, features="players").address)
    page.click("#rename:text-is('Name them near and far')")
    page.wait_for_selector("#rename:text-is('Number the players')")
    page.wait_for_selector("#task:text-is('All is saved')")
    assert page.evaluate("viewer.recording.actors") == ["far", "near"]
    rings = page.evaluate("viewer.recording.places(20)")
    assert rings == pytest.approx(places[20].flatten().tolist(), abs=0.06)
    press(page, "@20 m")
    name(page, "hit")
    press(page, "a")
    assert rows(out) == [("hit", 20, 20, "far")] and page.is_hidden("#rename")
    press(page, "u")
    assert page.evaluate("viewer.recording.actors") == ["far", "near"]


def test_a_reviewed_model_names_the_players_and_a_table_must_agree(singles, out):
    model = torchspot.load("badminton_hits")
    how = [str(singles[0])], out, None, ReadOptions(), {}, torch.device("cpu"), model
    session = open_session(*how)
    assert session.follow_players().view.actors == ("far", "near")
    session.learn()
    assert session.actors == [("far", "near")] and not session.may_rename_players
    out.write_text(f"file,label,frame,actor\n{singles[0]},hit,20,1\n")
    with pytest.raises(InputError, match="names the players 1, so it cannot take near and far"):
        open_session(*how)


def test_a_killed_server_loses_nothing(page, signals, out):
    def address(command):
        command.wait_for("Ctrl-C")
        return re.search(r"http://\S+", command.shown.decode())[0]

    arguments = "label", signals / "ann.csv", "--out", out, "--no-browser"
    with Command(*arguments) as command:
        visit(page, address(command))
        press(page, "@40 i @69 o")
        name(page, "push")
        command.end("SIGKILL")
        command.status()
    press(page, "Delete")
    assert "does not answer" in page.inner_text("#toast")
    with Command(*arguments) as command:
        visit(page, address(command))
        press(page, "@40 ArrowDown")
        assert page.input_value("#name") == "push" and "40 to 69" in page.inner_text("#bounds")
        command.end("SIGINT")
        assert command.status() == 0
    assert rows(out) == [("push", 40, 69, None)]


def test_the_server_answers_only_its_own_page(serve, signals, out):
    server = serve(signals / "ann.csv", learns=False)
    address, ticket = urlsplit(server.address), urlsplit(server.launch_address).path
    mark = json.dumps({"do": "mark", "event": {"label": "x", "start": 1, "end": 5}})

    def status(path, body=None, **headers):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        connection.request("POST" if body else "GET", path, body, headers)
        return connection.getresponse().status

    own = address.path
    assert server._socket.getsockname()[0] == "127.0.0.1"
    assert status(own) == status(f"{own}0/signals/0/9") == 200
    assert [status(ticket), status(ticket)] == [303, 403]
    for path in ("/", "/0/state", own[:-2] + "/", "/%C3%A9/"):
        assert status(path) == status(f"{path}command", mark) == 403
    for headers in ({"Host": "example.org"}, {"Origin": "http://example.org"}, {"Origin": "null"}):
        assert status(own, **headers) == status(f"{own}command", mark, **headers) == 403
    for path in ("1/recording", "0/signals/600/700", "0/pictures/0/9", "ann.csv", "../ann.csv"):
        assert status(own + path) == 404
    assert status(f"{own}command", mark.replace("1", "-1")) == 400
    assert not out.exists()
    assert status(f"{own}command", mark, Origin=f"http://{address.netloc}") == 200


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ann.csv --out ann.csv", "also an input"),
        ("ann.csv --out bob.csv", "label table"),
        ("ann.csv --out a.eaf", "convert"),
        ("absent.csv --out new.csv", "absent.csv"),
        ("- --out new.csv", "live source"),
        ("untimed.npy --out new.csv", "--fps"),
        ("ann.csv --out new.csv --features nothing", "no front end"),
        ("ann.csv --out new.csv --model bank.safetensors", "a bank alone"),
        ("ann.csv --out new.csv --port {port}", "in use"),
    ],
)
def test_a_mistake_changes_no_file(cli, signals, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder := shutil.copytree(signals, tmp_path / "files"))
    np.save("untimed.npy", np.zeros((50, 2)))
    torchspot.save(torchspot.load("model.safetensors").bank, "bank.safetensors")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = arguments.format(port=taken.getsockname()[1])
        assert cli("label", *arguments.split(), "--no-browser").refused(cause)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
