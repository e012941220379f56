"""Draw docs/labelling.png: the labelling page on rendered video, after a few answers.

python scripts/picture_labelling.py  # needs playwright and Chromium
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import torch
from playwright.sync_api import sync_playwright

from accuracy_labelling import play
from torchspot.io.options import ReadOptions
from torchspot.io.video.h264 import write_video
from torchspot.labelling.opening import open_session
from torchspot.labelling.server import Server
from torchspot.labelling.site import Site
from torchspot.labelling.worker import Worker
from torchspot.synthetic.hands import hand_stream

PICTURE = Path(__file__).parents[1] / "docs/labelling.png"
LABELS, ANSWERS = 5, 14


def main(folder: Path) -> None:
    video, path = hand_stream(repeats=4, seed=1), folder / "rendered.mp4"
    write_video(path, (chunk.frames for chunk in video.chunks()), video.fps)
    labels = [*dict.fromkeys(event.label for event in video.events)][:LABELS]
    how = ReadOptions(), {"features": "hand"}, torch.device("cpu")
    session = open_session([str(path)], folder / "labels.csv", None, *how)
    play(session, [[event for event in video.events if event.label in labels]], ANSWERS, 0, 3)
    server = Server(Site(session, worker := Worker(session)))
    Thread(target=server.run, daemon=True).start()
    with worker.running(), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 680})
        page.goto(server.address)
        page.wait_for_selector("#task:text-is('All is saved')", timeout=120_000)
        page.keyboard.press("q")
        page.wait_for_selector("#play[aria-label=Pause]")
        page.wait_for_selector("#play[aria-label=Play]")
        for key in "---":
            page.keyboard.press(key)
        page.wait_for_selector("#picture[aria-busy=false]")
        page.screenshot(path=PICTURE, animations="disabled")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
