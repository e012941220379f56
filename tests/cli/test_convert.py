import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from torchspot.cli.convert import convert
from torchspot.cli.score import score
from torchspot.errors import InputError


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("file,label,start_s,end_s,actor\na.mp4,wave,1,2,Anna\n")
    app = typer.Typer()
    app.command()(convert)
    app.command()(score)
    return lambda arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_through_several_formats_without_the_recording(run):
    run("convert a.csv b.eaf --fps 25")
    run("convert b.eaf c.json --fps 25 --label-fps 50")
    assert "a.mp4,wave,25,50,1.0,2.0,,Anna" in run("convert c.json - --fps 25").stdout
    result = run("convert c.json - --format audacity --fps 25")
    assert result.stdout == "1.000000\t2.040000\twave\n"
    assert "does not keep their actors" in result.stderr and "a.mp4 is absent" in result.stderr


def test_seconds_are_scored_by_fps_where_the_recording_is_absent(run):
    Path("a.txt").write_text("1\t2\twave\n")
    assert json.loads(run("score a.txt a.csv --fps 25 --json").stdout)["total"]["f1"] == 1
    with pytest.raises(InputError, match="Give --fps"):
        run("score a.csv a.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv", "also an input"),
        ("b.csv --format boris", "only read"),
        ("b.csv --format xml", "no format 'xml'"),
        ("b.xlsx", "not written as .xlsx"),
    ],
)
def test_refusals(run, arguments, message):
    with pytest.raises(InputError, match=message):
        run(f"convert a.csv {arguments} --fps 25")


def test_a_pipe_is_read_once_and_printed_whatever_the_locale(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((9, 2)))
    table = f"file,label,start_frame,end_frame\n{tmp_path / 'a.npy'},手,1,2\n"
    command = [sys.executable, "-m", "torchspot", "convert", "/dev/stdin", "-", "--fps", "25"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output(command, input=table.encode(), env=ascii_only)
    assert "a.npy,手,1,2," in printed.decode()
