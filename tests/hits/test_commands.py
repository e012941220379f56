from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from torchspot import InputError, read_labels
from torchspot.cli import main


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


@pytest.fixture
def table(match, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video, tracks, hits = match
    np.save("match.npy", video.frames[:300].numpy())
    rows = pd.MultiIndex.from_product([range(300), tracks.actors], names=["frame", "actor"])
    points = tracks.frames[:300].flatten(0, 1).numpy()
    pd.DataFrame(points, rows, list(tracks.channels)).to_csv("tracks.csv")
    lines = [
        f"match.npy,hit,{e.start_frame},{e.actor},tracks.csv" for e in hits if e.end_frame < 300
    ]
    Path("hits.csv").write_text("\n".join(["file,label,frame,actor,tracks", *lines, ""]))
    return Path("hits.csv")


def test_train_and_spot_on_video_with_tracks(table, capsys):
    Path("quick.toml").write_text(
        'coarse = {window = "0.6s", smoothing = 5, delay = 0}\n'
        "fine = {crop = 40, size = 6, length = 3, delay = -1}"
    )
    assert run("train hits.csv --out m.safetensors --fps 25 --preset pers --config quick.toml") == 0
    said = capsys.readouterr().out
    assert "coarse (smoothing 5, window 15, delay 0, chord" in said and "Expected F1" in said

    spot = "spot m.safetensors --fps 25 --threshold 0"
    assert run(f"{spot} match.npy --tracks tracks.csv --out out/a.csv") == 0
    assert "actor 2: hit" in capsys.readouterr().err
    assert run(f"{spot} hits.csv --out out/b.csv") == 0
    assert Path("out/a.csv").read_text() == Path("out/b.csv").read_text()
    assert read_labels("out/a.csv")[0].tracks == Path("tracks.csv").resolve()
    assert run(f"{spot} hits.csv --out tracks.csv") == 2
    assert run("report m.safetensors match.npy --truth hits.csv --fps 25 --out out/r.html") == 0

    pd.read_csv("tracks.csv")[:40].to_csv("short.csv", index=False)
    capsys.readouterr()
    assert run(f"{spot} match.npy --tracks short.csv --out out/c.csv --overlay out/c.mp4") == 0
    assert capsys.readouterr().err.count("Warning: short.csv ends after 20 of the 300") == 1


@pytest.mark.parametrize(("name", "cause"), [("other.csv", "other tracks"), (None, "do not exist")])
def test_a_wrong_tracks_column_names_its_row(table, name, cause):
    if name:
        table.write_text(f"{table.read_text()}match.npy,hit,299,1,{name}\n")
    else:
        Path("tracks.csv").unlink()
    with pytest.raises(InputError, match=rf"hits\.csv, row \d+: .*{cause}"):
        read_labels(table)
