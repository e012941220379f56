import re
import shutil
from typing import NamedTuple

import numpy as np
import pytest

from torchspot.cli import main
from torchspot.io.video.h264 import write_video

MARKUP = "</script><img src=x onerror=alert(1)>$手[/b]"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, cause):
        """Whether this is one message that names the cause, with exit status 2 and no result."""
        one = self.err.startswith("Error: ") and self.err.count("\n") == 1
        return one and cause in self.err and (self.status, self.out) == (2, "")


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments)])
        return Result(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def window():
    """One for all tests, since a window costs Chromium several times as much as a tab."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=program, args=QUIET).new_context()
        context.set_default_timeout(120_000)
        context.new_page()  # It keeps the window open.
        yield context


@pytest.fixture
def page(window):
    """A page that must neither fail nor ask for anything from outside."""
    trouble = []
    own = re.compile(r"blob:|data:|file:.*\.html|http://127\.0\.0\.1:")
    listeners = {
        "weberror": lambda problem: trouble.append(problem.error),
        "dialog": lambda dialog: trouble.append(dialog),
        "console": lambda m: "Failed to load" in m.text or trouble.append(m.text),
        "request": lambda request: own.match(request.url) or trouble.append(request),
    }
    for listener in listeners.items():
        window.on(*listener)
    yield window.new_page()
    for tab in window.pages[1:]:
        tab.close()
    for listener in listeners.items():
        window.remove_listener(*listener)
    assert not trouble


def drawn(page):
    """Wait for the timeline, whose sizes and scales follow a change by one animation frame."""
    page.evaluate("() => new Promise(requestAnimationFrame)")


@pytest.fixture(scope="session")
def numbered():
    """Frames that show their own numbers, as ten stripes of black or white."""
    bits = np.arange(600)[:, None] >> np.arange(10) & 1
    return np.tile((255 * bits).astype(np.uint8).repeat(8, 1)[:, None, :, None], (1, 48, 1, 3))


@pytest.fixture
def shown_number(page):
    """Read the number of such a frame from the player's pixels, once it has settled."""

    def read():
        page.wait_for_selector("#picture[aria-busy=false]")
        return page.evaluate("""() => {
            const canvas = document.querySelector("#picture"), { width, height } = canvas;
            const across = Math.min(width, (height * 80) / 48);
            const pen = new OffscreenCanvas(width, height).getContext("2d");
            pen.drawImage(canvas, 0, 0);
            const x = (bit) => (width - across) / 2 + ((bit + 0.5) * across) / 10;
            const row = pen.getImageData(0, height / 2, width, 1).data;
            const bits = [...Array(10).keys()].filter((bit) => row[4 * Math.round(x(bit))] > 128);
            return bits.reduce((sum, bit) => sum + 2 ** bit, 0);
        }""")

    return read


def trained(folder, settings):
    (folder / "quick.toml").write_text(f'emissions = "gaussian"\n{settings}')
    paths = folder / "labels.csv", "--out", folder / "model.safetensors"
    with pytest.raises(SystemExit, match="0"):
        main(["train", *map(str, paths), "--config", str(folder / "quick.toml")])
    return folder


def write_signal(path, seed, sizes):
    """Write a gesture of each size at 50 fps, and return the rows that label them."""
    rng, phase, rows = np.random.default_rng(seed), np.linspace(0, np.pi, 30), []
    signal = rng.normal(0, 0.05, (80 * len(sizes) + 40, 2))
    for number, size in enumerate(sizes):
        start, kind = 80 * number + 40, number % 2
        signal[start : start + 30, kind] += size * np.sin((kind + 1) * phase)
        rows.append(f"{path.name},{('push', MARKUP)[kind]},{start},{start + 29},{path.stem}\n")
    table = np.column_stack([np.arange(len(signal)) / 50, signal])
    np.savetxt(path, table, "%.3f", ",", header="time_s,ax,ay", comments="")
    return rows


@pytest.fixture(scope="session")
def signals(tmp_path_factory):
    """Three people's signals with `labels.csv` and a model, and `faint.csv` with `truth.csv`."""
    folder, header = (
        tmp_path_factory.mktemp("signals"),
        "file,label,start_frame,end_frame,subject\n",
    )
    people = enumerate(("ann", "bob", "cy"))
    rows = [row for n, name in people for row in write_signal(folder / f"{name}.csv", n, [2] * 6)]
    (folder / "labels.csv").write_text(header + "".join(rows))
    rows = write_signal(folder / "faint.csv", 9, [2, 2, 2, 1.4, 1.2, 1, 0.9, 0.8, 0.7, 0.6, 0])
    (folder / "truth.csv").write_text(header + "".join(rows[1:]))
    return trained(folder, "folds = 2")


@pytest.fixture(scope="session")
def film():
    """Write 20 fps video of a square that goes right or down and back in `(label, from, to)`."""

    def film(path, moves, seconds):
        times = np.arange(round(20 * seconds)) / 20
        places = np.full((len(times), 2), 8.0)
        for label, start, stop in moves:
            phase = ((times - start) / (stop - start)).clip(0, 1)
            places[:, int(label == "right")] += 24 * (1 - abs(2 * phase - 1))
        frames = np.full((len(times), 48, 64, 3), 60, np.uint8)
        for frame, (y, x) in zip(frames, places.astype(int), strict=True):
            frame[y : y + 12, x : x + 12] = 220, 160, 130
        write_video(path, [frames], 20)
        return path

    return film


@pytest.fixture(scope="session")
def videos(tmp_path_factory, film):
    """`clip.mp4` with `labels.csv` and a model, and `cut.mp4`, which lacks its last third."""
    folder = tmp_path_factory.mktemp("videos")
    moves = [(("right", "down")[n % 2], 2 * n + 1, 2 * n + 2) for n in range(8)]
    data = film(folder / "clip.mp4", moves, 17).read_bytes()
    (folder / "cut.mp4").write_bytes(data[: (data.index(b"mdat") + 2 * len(data)) // 3])
    rows = [f"clip.mp4,{label},{start},{stop}\n" for label, start, stop in moves]
    (folder / "labels.csv").write_text("file,label,start_s,end_s\n" + "".join(rows))
    return trained(folder, 'folds = 2\nfeatures = "motion"')
