import runpy
import sys
from importlib import import_module
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.cli.conftest import Result
from tests.hits.scenes import FPS, rally
from tests.mock_gpu import mock_gpu
from torchspot import LabelledFile, load, write_events

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def script(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        capsys.readouterr()
        try:
            runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        except SystemExit as ended:
            return Result(ended.code, *capsys.readouterr())
        return Result(0, *capsys.readouterr())

    return run


def test_the_scripts_train_and_spot(script, signals, tmp_path, device):
    model, there = tmp_path / "model.safetensors", f"--device={device}"
    trained = script("train.py", signals / "labels.csv", model, "--emissions=gaussian", there)
    assert "Expected F1" in trained.out and f"Trained on {device}" in trained.out
    lines = script("spot.py", model, signals / "ann.csv", there).out.splitlines()
    assert [line.endswith("push") for line in lines] == [True, False] * 3


def test_instants_train_a_hit_model(script, tmp_path):
    tracks, labels, model = (tmp_path / name for name in ("tracks.csv", "hits.csv", "model"))
    positions, hits = rally(600, 0)
    rows = np.column_stack([*np.indices((600, 2)).reshape(2, -1), positions.view(-1, 2)])
    np.savetxt(tracks, rows, "%d,%d,%.3f,%.3f", header="frame,actor,x,y", comments="")
    write_events([LabelledFile(tracks, hits)], labels)
    assert script("train.py", labels, model, "--preset=pers", "--fps", FPS).status == 0
    assert load(model).kind == "hits"
    lines = script("spot.py", model, tracks, "--fps", FPS).out.splitlines()
    assert {line[-5:] for line in lines} == {" by 0", " by 1"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train.py absent.csv new", "absent.csv"),
        ("train.py labels.csv ann.csv", "also an input"),
        ("train.py labels.csv new --emissions magic", "emissions"),
        ("train.py labels.csv new --device mps", "does not run on 'mps'"),
        ("spot.py labels.csv ann.csv", "no torchspot checkpoint"),
        ("spot.py model.safetensors absent.csv", "absent.csv"),
        ("spot.py model.safetensors ann.csv --tracks bob.csv", "bob.csv"),
        ("spot.py model.safetensors ann.csv --device cuda:99", "cannot compute on cuda:99"),
    ],
)
def test_a_mistake_gives_one_message(script, arguments, cause, signals, monkeypatch):
    monkeypatch.chdir(signals)
    assert script(*arguments.split()).refused(cause)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_the_gpu_check_refuses_to_run_without_one(script):
    assert script("check_gpu.py").refused("needs a GPU")


@pytest.mark.parametrize(
    ("tests", "benchmark", "status", "said"),
    [
        ("print('3 passed')", "print('| row |')", 0, "tests passed"),
        ("raise SystemExit(1)", "print('| row |')", 1, "must not be published"),
        ("print('3 passed')", "print('| row |', flush=True); time.sleep(60)", 1, "Stopped"),
    ],
)
def test_the_gpu_check_reports_and_keeps_its_time(
    tests, benchmark, status, said, monkeypatch, capsys
):
    pytest.importorskip("triton")
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.setattr(sys, "argv", ["check_gpu.py"])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda gpu: "a stand-in")
    check = import_module("check_gpu")
    monkeypatch.setattr(check, "chosen_device", torch.device)
    monkeypatch.setattr(check, "TESTS", ["-c", tests])
    monkeypatch.setattr(check, "BENCHMARK", ["-c", f"import time; {benchmark}"])
    monkeypatch.setattr(check, "ALL_S", 1.5 if said == "Stopped" else 60)
    assert check.main() == status
    printed = capsys.readouterr().out
    assert said in printed and "| row |" in printed and "a stand-in" in printed


@pytest.mark.skipif(torch.cuda.is_available(), reason="check_gpu.py runs the whole benchmark")
def test_the_gpu_benchmark_needs_no_peer(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    for peer in "hmmlearn", "sklearn", "threadpoolctl":
        monkeypatch.setitem(sys.modules, peer, None)
    monkeypatch.setattr(torch, "set_num_threads", int)
    benchmark = import_module("benchmarks.gpu")
    on_gpu = cycle([True, False])  # The CPU's turns run the same code.
    monkeypatch.setattr(benchmark, "best_time", lambda work, _: (next(on_gpu) and work(), 1)[1])
    with mock_gpu() as gpu:
        rows = list(benchmark.rows(gpu, share=0.01))
    assert len(rows) == 7 and {(row.seconds, row.peer_seconds) for row in rows} == {(1, 1)}
