import json
import shutil

import cv2
import pytest


def test_train_says_what_info_says(cli, signals, tmp_path):
    model = tmp_path / "new/model.safetensors"
    options = "--config", signals / "quick.toml", "--columns", "ay,ax", "--max-delay", 0.8
    result = cli("train", signals / "labels.csv", "--out", model, *options)
    how = "signal with ay, ax; 50 frames a second, from the column time_s"
    assert result.err == f"Read {signals / 'ann.csv'} as {how}.\nSaved {model}\n"
    assert result.status == 0
    assert "Expected F1" in result.out
    assert set(result.out.split()) <= set(cli("info", model).out.split())
    facts = json.loads(cli("info", model, "--json").out)
    assert (facts["channels"], facts["max_delay_s"], facts["fps"]) == (["ay", "ax"], 0.8, 50)
    assert [*model.parent.iterdir()] == [model]


def test_video_gets_a_contact_sheet_with_what_was_seen(videos):
    blue, green, red = cv2.imread(str(videos / "model.sheet.png")).astype(int).T
    assert ((green > red + 30) & (green > blue + 10)).mean() > 0.01


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ("ann.csv,push,10,9999", [], "row 2"),
        ("absent.csv,push,10,20", [], "absent.csv"),
        ("ann.csv,push,40,69", ["--features", "smell"], "features"),
        ("ann.csv,push,40,69", ["--fps", "0"], "--fps"),
        ("ann.csv,push,40,69", ["--device", "abacus"], "--device"),
        ("ann.csv,push,40,69", ["--config", "ann.csv"], "not TOML"),
        ("ann.csv,push,40,69", ["--out", "ann.csv"], "also an input"),
        ("ann.csv,push,40,69", ["--out", "labels.csv"], "also an input"),
    ],
)
def test_a_mistake_changes_no_file(cli, signals, tmp_path, monkeypatch, row, options, cause):
    monkeypatch.chdir(tmp_path)
    shutil.copy(signals / "ann.csv", tmp_path)
    (tmp_path / "labels.csv").write_text(f"file,label,start_frame,end_frame\n{row}\n")
    (tmp_path / "model").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cli("train", "labels.csv", "--out", "model", *options).refused(cause)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_info_says_how_a_recording_is_read(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("millis,index,label\n500,1,a\n520,-2,a\n540,0,a\n")
    facts = json.loads(cli("info", path, "--json").out)
    assert (facts["kind"], facts["frames"], facts["fps"]) == ("signal", 3, 50)
    assert (facts["timed_by"], facts["channels"]) == ("the column millis", ["index"])
    assert "column label (text)" in cli("info", path).out
    path.write_text("a,b\n1,2\n")
    assert "give --fps" in cli("info", path).out
    path.write_text("time_s,a\n1700000123.25,1\n1700000123.5,0\n")
    assert " 1700000123.25\n" in cli("info", path).out


@pytest.mark.parametrize("name", ["quick.toml", "absent.safetensors"])
def test_info_refuses_what_is_no_checkpoint(cli, signals, name):
    assert cli("info", signals / name).refused(name)


@pytest.mark.parametrize("command", ["train --out m", "evaluate", "sweep --grid g.toml --out s"])
def test_a_table_without_rows_is_refused(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.toml").touch()
    (tmp_path / "empty.csv").write_text("file,label,start_frame,end_frame\n")
    assert cli(*command.split(), "empty.csv").refused("empty.csv lists no recordings")


@pytest.fixture
def tables(signals, tmp_path):
    """The labels of `signals` as a table for each recording."""
    head, *rows = (signals / "labels.csv").read_text().splitlines()
    for name in {row.partition(",")[0] for row in rows}:
        own = [f"{signals}/{row}" for row in rows if row.startswith(name)]
        (tmp_path / f"of-{name}").write_text("\n".join([head, *own]))
    return sorted(tmp_path.glob("of-*"))


def test_several_tables_train_as_one(cli, signals, tables, tmp_path):
    quick = "--config", signals / "quick.toml", "--out", tmp_path / "model"
    whole = cli("train", signals / "labels.csv", *quick)
    assert len(tables) > 1
    assert cli("train", *tables, tables[0], *quick).out == whole.out
    tables[0].write_text("\n".join(tables[0].read_text().splitlines()[:-1]))
    assert cli("train", signals / "labels.csv", tables[0], *quick).refused("rows in one table")


def test_from_adds_a_class_and_keeps_the_first_model(cli, signals, tables, tmp_path):
    first, before = signals / "model.safetensors", (signals / "model.safetensors").read_bytes()
    tables[0].write_text(tables[0].read_text().replace("push", "shove"))
    (short := tmp_path / "short.toml").write_text("training_steps = 2")
    command = "train", tables[0], "--from", first, "--config", short, "--out"
    assert cli(*command, first).refused("also an input")
    assert cli(*command, tmp_path / "model", "--features", "pose").refused("setting features")
    assert "Went on from a model" in cli(*command, tmp_path / "model").out
    old, new = (json.loads(cli("info", x, "--json").out) for x in (first, tmp_path / "model"))
    assert new["labels"] == [*old["labels"], "shove"]
    assert first.read_bytes() == before
