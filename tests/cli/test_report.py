import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import torchspot
from tests.cli.conftest import drawn
from torchspot import ArrayRecording, Event
from torchspot.io.video.timed import write_timed_video


def table(page, name):
    return [row.locator("th, td").all_text_contents() for row in page.locator(f"#{name} tr").all()]


def verdicts(page):
    return page.evaluate(
        "viewer.timeline.lanes.flatMap(l => l.bars ?? []).map(b => b.verdict.text)"
    )


def visit(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("#names .cut")
    drawn(page)


def top_of_scale(page):
    drawn(page)
    return float(page.locator(".scale span").first.inner_text())


def data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


def test_the_slider_gives_the_figures_of_spot_and_score(cli, page, signals, tmp_path):
    model, truth, events = signals / "model.safetensors", signals / "truth.csv", tmp_path / "e.csv"
    assert cli("report", model, truth, "--out", tmp_path / "a.html")[:2] == (0, "")
    visit(page, tmp_path / "a.html")
    assert page.inner_text("#level") == f"{torchspot.load(model).threshold:.2f}"
    totals = set()
    for key in ("Home", "End", "ArrowLeft", "PageDown"):
        page.press("#threshold", key)
        cli("spot", model, truth, "--threshold", page.inner_text("#level"), "--out", events)
        score = json.loads(cli("score", truth, events, "--json").out)
        assert table(page, "classes")[1:] == [
            [name, *(str(row[key]) for key in ("true", "found", "matched", "missed", "false"))]
            + [f"{row[key]:.3f}" for key in ("precision", "recall", "f1")]
            for name, row in (score["classes"] | {"total": score["total"]}).items()
        ]
        total = score["total"]
        assert f"({score['false_per_hour']:.1f} an hour)" in page.inner_text("#summary")
        assert verdicts(page).count("detected, matched") == total["matched"]
        assert page.locator("#misses img").count() == min(total["missed"], 8)
        assert page.locator("#false img").count() == total["false"]
        true_rows = table(page, "confusion")[1:-1]
        assert sum(int(cell or 0) for row in true_rows for cell in row[1:]) == total["true"]
        totals.add(total["found"])
    assert len(totals) > 1
    assert page.locator("#names .cut").all_text_contents() == ["ax", "ay", *score["classes"]]
    assert page.locator("img[src=x]").count() == 0


def test_cards_open_their_frame_and_bad_files_cost_no_other(cli, page, videos, tmp_path):
    truth, out = tmp_path / "truth.csv", tmp_path / "a.html"
    rows = f"{videos / 'clip.mp4'},down,100,120\nabsent.mp4,down,1,5\n"
    truth.write_text("file,label,start_frame,end_frame\n" + rows)
    result = cli("report", videos / "model.safetensors", videos / "cut.mp4", truth, "--out", out)
    assert result.status == 2 and "cut.mp4" in result.err and "absent.mp4" in result.err
    assert tmp_path.parent.name not in out.read_text()

    visit(page, out)
    assert page.locator("#notes li").count() == 2 and "detected, not scored" in verdicts(page)
    assert page.locator("#recording option").all_text_contents() == ["cut.mp4", "clip.mp4"]
    assert table(page, "confusion")[1] == ["down", "", "1", ""]
    assert "taken for right" in page.inner_text("#misses")
    assert page.evaluate("document.querySelector('#misses img').naturalWidth") > 100
    page.click("#misses button")
    page.wait_for_selector("#picture[data-frame='100']")
    assert page.input_value("#recording") == "1"
    assert "true, missed" in page.inner_text("#event") and "100 to 120" in page.inner_text("#event")
    page.set_viewport_size({"width": 800, "height": 700})
    drawn(page)
    stage, lanes = (page.locator(part).bounding_box() for part in ("#stage", "#lanes"))
    assert stage["height"] > 300 and lanes["y"] + lanes["height"] <= 701


def test_the_frame_after_a_jump_is_exact_at_an_uneven_rate(
    page, videos, numbered, shown_number, tmp_path
):
    times = np.random.default_rng(0).uniform(0.03, 0.07, 300).cumsum()
    write_timed_video(tmp_path / "a.mp4", zip(times, numbered, strict=False))
    model = torchspot.load(videos / "model.safetensors")
    seen = torchspot.inspect(model, torchspot.open_recording(videos / "clip.mp4"), thresholds=[])
    video = torchspot.open_recording(tmp_path / "a.mp4")
    seen = replace(seen, recording=video, frames=np.arange(300), times=video.times)
    torchspot.write_report(tmp_path / "a.html", [seen])
    visit(page, tmp_path / "a.html")
    for keys, frame in (("g 2 7 7 Enter", 277), ("ArrowLeft", 276), ("End", 299), ("Home", 0)):
        for key in keys.split():
            page.keyboard.press(key)
        assert shown_number() == frame
    page.keyboard.press("Space")
    page.wait_for_selector("#picture:not([data-frame='0'])")
    page.keyboard.press("Space")
    assert shown_number() == int(page.input_value("#frame")) > 0


def test_back_keys_and_each_recordings_figures(cli, page, signals, tmp_path):
    inputs = signals / "model.safetensors", signals / "labels.csv", signals / "truth.csv"
    cli("report", *inputs, "--out", tmp_path / "a.html")
    visit(page, tmp_path / "a.html")
    rows = table(page, "recordings")[1:]
    assert [row[:2] for row in rows[2:]] == [["cy.csv", "6"], ["faint.csv", "10"]]
    assert sum(int(row[3]) for row in rows) == int(table(page, "classes")[-1][3])

    def shown():
        parts = [page.input_value(name) for name in ("#recording", "#threshold", "#frame")]
        return [*parts, page.inner_text("#level"), page.inner_text("#summary"), verdicts(page)]

    page.keyboard.press("ArrowDown")
    assert "push" in page.inner_text("#event") and "matched" in page.inner_text("#event")
    before = shown()
    page.select_option("#recording", "3")
    page.keyboard.press("Shift+ArrowDown")
    assert "detected, false" in page.inner_text("#event")
    page.press("#threshold", "End")
    after = shown()
    page.wait_for_url(re.compile("recording=3.*threshold=1$"))
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    page.wait_for_selector("#names .cut")
    assert shown() == after != before
    page.go_back()
    page.wait_for_selector("#recording option[value='0']:checked", state="attached")
    assert shown() == before


def test_peaks_layers_instants_and_a_view_that_stays(page, signals, tmp_path, monkeypatch):
    monkeypatch.setattr("torchspot.report.page.MOST_VALUES", 500)
    signal = 0.05 * torch.randn(20_000, 2)
    signal[12_345, 0] = 4.14
    model = torchspot.load(signals / "model.safetensors")
    seen = torchspot.inspect(model, ArrayRecording(signal, fps=50, channels=["ax", "ay"]))
    curve = np.zeros(20_000)
    curve[[100, 297, 500]] = 0.3, 0.2, 0.1  # At a tap's own frame, before one, and at one.
    seen.curves["tap", None] = curve
    truth = [Event("tap", frame, frame) for frame in (100, 300, 500)]
    truth += [Event("walk", 0, 900, layer="legs")]
    torchspot.write_report(tmp_path / "a.html", [seen], [truth])
    visit(page, tmp_path / "a.html")
    scores = re.findall(r"tap: best score (\S+)", page.inner_text("#misses"))
    assert scores == ["0.10", "0.20", "0.30"]
    names = page.locator("#names .cut").all_text_contents()
    assert names[-4:] == ["Layer legs", "walk", "Instants", "tap"]
    for key in ["g", *"12345", "Enter", *"+++++"]:
        page.keyboard.press(key)
    view = page.evaluate("[viewer.timeline.first, viewer.timeline.span]")
    page.keyboard.press(".")
    assert page.evaluate("[viewer.timeline.first, viewer.timeline.span]") == view
    assert view[1] == 625 and top_of_scale(page) == 4.14
    page.keyboard.press("Home")
    assert 0 < top_of_scale(page) < 1


def test_no_truth_and_too_much_video(cli, page, videos, tmp_path, monkeypatch):
    monkeypatch.setattr("torchspot.report.page.VIDEO_BYTES", 1000)
    cli("report", videos / "model.safetensors", videos / "clip.mp4", "--out", tmp_path / "a.html")
    visit(page, tmp_path / "a.html")
    assert "too long" in page.inner_text("#notes") and page.is_hidden("#stage")
    assert page.inner_text("#summary").startswith("8 events") and page.is_hidden("#figures")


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
    label, *_ = report["recordings"][0]["events"][report["levels"][0]["misses"][0][1]]
    assert report["labels"][label]["name"] == "new"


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
