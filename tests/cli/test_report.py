import json
import re
import shutil

import pytest

import torchspot

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that is offline, and must neither fail nor ask for any other file."""
    page, trouble = browser.new_page(offline=True), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda problem: trouble.append(problem))
    page.on("request", lambda r: re.match(r"blob:|data:|.*\.html$", r.url) or trouble.append(r))
    yield page
    page.close()
    assert not trouble


def table(page, name):
    return [row.locator("th, td").all_text_contents() for row in page.locator(f"#{name} tr").all()]


def data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


def test_the_slider_gives_the_figures_of_spot_and_score(cli, page, signals, tmp_path):
    model, truth, events = signals / "model.safetensors", signals / "truth.csv", tmp_path / "e.csv"
    assert cli("report", model, truth, "--out", tmp_path / "a.html")[:2] == (0, "")
    page.goto((tmp_path / "a.html").as_uri())
    assert page.inner_text("#level") == f"{torchspot.load(model).threshold:.2f}"
    totals = set()
    for key in ("Home", "End", "ArrowLeft", "PageDown"):
        page.press("#threshold", key)
        cli("spot", model, truth, "--threshold", page.inner_text("#level"), "--out", events)
        score = json.loads(cli("score", truth, events, "--json").out)
        assert table(page, "classes")[1:] == [
            [name, *(str(row[key]) for key in ("true", "found", "missed", "false"))]
            + [f"{row[key]:.3f}" for key in ("precision", "recall", "f1")]
            for name, row in (score["classes"] | {"total": score["total"]}).items()
        ]
        total = score["total"]
        assert f"({score['false_per_hour']:.1f} an hour)" in page.inner_text("#summary")
        assert page.locator("rect.right").count() == total["matched"]
        assert page.locator("#misses img").count() == min(total["missed"], 8)
        assert page.locator("#false img").count() == total["false"]
        true_rows = table(page, "confusion")[1:-1]
        assert sum(int(cell or 0) for row in true_rows for cell in row[1:]) == total["true"]
        totals.add(total["found"])
    assert len(totals) > 1
    assert page.locator("#names div").all_text_contents() == ["ax", "ay", *score["classes"]]
    assert page.locator("img[src=x]").count() == 0


def test_clicks_seek_the_video_and_bad_files_cost_no_other(cli, page, videos, tmp_path):
    truth, out = tmp_path / "truth.csv", tmp_path / "a.html"
    rows = f"{videos / 'clip.mp4'},down,100,120\nabsent.mp4,down,1,5\n"
    truth.write_text("file,label,start_frame,end_frame\n" + rows)
    result = cli("report", videos / "model.safetensors", videos / "cut.mp4", truth, "--out", out)
    assert result.status == 2 and "cut.mp4" in result.err and "absent.mp4" in result.err

    def shows(seconds):
        page.wait_for_selector("video")
        return page.evaluate("""async () => {
            const video = document.querySelector("video");
            while (video.seeking || video.readyState < 2) await new Promise(requestAnimationFrame);
            return video.currentTime;
        }""") == pytest.approx(seconds, abs=0.1)

    page.goto(out.as_uri())
    assert page.locator("#notes li").count() == 2 and page.locator("rect.unjudged").count() > 0
    assert table(page, "confusion")[1] == ["down", "", "1", ""]
    assert "taken for right" in page.inner_text("#misses")
    assert page.evaluate("document.querySelector('#misses img').naturalWidth") > 100
    page.click("#misses button")
    assert page.input_value("#recording") == "1" and shows(5)
    page.click("#lanes")
    assert shows(17 / 2)


def test_no_truth_and_too_much_video(cli, page, videos, tmp_path, monkeypatch):
    monkeypatch.setattr("torchspot.report.page.VIDEO_BYTES", 1000)
    cli("report", videos / "model.safetensors", videos / "clip.mp4", "--out", tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    assert "too long" in page.inner_text("#notes") and page.is_hidden("video")
    assert page.inner_text("#summary").startswith("8 events") and page.is_hidden("#judged")


def test_truth_may_be_given_apart(cli, signals, tmp_path):
    inputs = signals / "ann.csv", signals / "faint.csv", "--truth", signals / "labels.csv"
    cli("report", signals / "model.safetensors", *inputs, "--out", tmp_path / "a.html")
    report = data(tmp_path / "a.html")
    total = report["levels"][report["start"]]["score"]["total"]
    assert (total["true"], total["found"], len(report["recordings"])) == (6, 6, 2)


@pytest.mark.parametrize("rows", ["0,1,1", "0,,1\n0.02,,1\n0.04,,1", "0,1,2\n0.02,2,1\n900,1,1"])
def test_one_frame_blank_channels_and_long_gaps(cli, signals, tmp_path, rows):
    (tmp_path / "odd.csv").write_text(f"time_s,ax,ay\n{rows}\n")
    (tmp_path / "truth.csv").write_text("file,label,start_frame,end_frame\nodd.csv,new,0,0\n")
    paths = signals / "model.safetensors", tmp_path / "truth.csv", "--out", tmp_path / "a.html"
    assert cli("report", *paths).status == 0
    report = data(tmp_path / "a.html")
    assert report["levels"][0]["misses"][0]["label"] == report["recordings"][0]["rows"][2]["label"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ("-", "live source"),
        ("faint.csv --truth labels.csv", "no row"),
        ("faint.csv --threshold -1", "threshold"),
        ("labels.csv --out ann.csv", "also an input"),
        ("faint.csv --truth truth.csv --out truth.csv", "also an input"),
    ],
)
def test_a_mistake_leaves_the_earlier_report(cli, signals, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(signals)
    (out := tmp_path / "a.html").write_text("earlier")
    assert cli("report", "model.safetensors", "--out", out, *arguments.split()).refused(cause)
    assert out.read_text() == "earlier"
