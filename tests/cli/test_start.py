"""Commands that compute nothing with torch do not wait for it to load."""

import subprocess
import sys

import pytest

import torchspot


def test_help_loads_no_torch():
    code = """
import sys
from torchspot.cli import COMMANDS, app
for words in [[], *([command.__name__] for command in COMMANDS)]:
    app([*words, "--help"], standalone_mode=False)
assert not {"torch", "matplotlib", "pandas"} & sys.modules.keys()
"""
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--time-unit" in shown.stdout


@pytest.mark.parametrize(
    "command",
    [
        "score {labels} {labels}",
        "convert {labels} clip.eaf",
        "info badminton_hits",
        "highlights {video} {labels} --out best.mp4 --mode moments",
    ],
)
def test_command_loads_no_torch(command, videos, tmp_path):
    code = """
import sys
from torchspot.cli import app
app(sys.argv[1:], standalone_mode=False)
assert "torch" not in sys.modules
"""
    paths = {"labels": videos / "labels.csv", "video": videos / "clip.mp4"}
    words = [word.format(**paths) for word in command.split()]
    subprocess.run([sys.executable, "-c", code, *words], cwd=tmp_path, check=True)


def test_every_public_name_loads():
    assert all(getattr(torchspot, name).__name__ == name for name in torchspot.__all__)
