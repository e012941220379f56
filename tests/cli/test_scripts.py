import runpy
import sys
from pathlib import Path

SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_the_scripts_train_and_spot(signals, tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")
        return capsys.readouterr().out

    model = tmp_path / "model.safetensors"
    assert "Expected F1" in run("train.py", signals / "labels.csv", model, "--emissions=gaussian")
    lines = run("spot.py", model, signals / "ann.csv").splitlines()
    assert [line.endswith("push") for line in lines] == [True, False] * 3
