import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from torch.distributed import TCPStore

GRID = """
preset = "morguet-lang"
prototypes = 8
states = 6
[paper]
background = 4
entry_spread = { from = 0, to = 8, step = 4 }
smoothing_before = [0, "0.1s"]
"""


@pytest.fixture
def arguments(signals, tmp_path):
    (tmp_path / "grid.toml").write_text(GRID)
    return "sweep", signals / "labels.csv", "--grid", tmp_path / "grid.toml", "--device", "cpu"


def on_two_ranks(*arguments):
    """Start a command twice as torchrun does, whose own store would listen on every address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        store = TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    shared = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "WORLD_SIZE": "2",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        "OMP_NUM_THREADS": "1",
    }

    def run(rank):
        command = [sys.executable, "-m", "torchspot", *map(str, arguments)]
        own = shared | {"RANK": rank, "LOCAL_RANK": rank}
        return subprocess.run(command, env=own, capture_output=True, text=True, timeout=300)

    with ThreadPoolExecutor(2) as pool:
        return [*pool.map(run, "01")]


def test_the_best_settings_train_the_best_model_again(cli, arguments, signals, tmp_path):
    result = cli(*arguments, "--out", tmp_path, "--test", signals / "truth.csv")
    assert result.status == 0 and "best of 222 settings" in result.out and "truth.csv" in result.out
    table = pd.read_csv(tmp_path / "table.csv")
    assert set(table["paper.smoothing_before"]) == {0, 5} and table.f1.max() > 0.9
    for plot in ("parameters", "detection"):
        assert (tmp_path / f"{plot}.png").read_bytes().startswith(b"\x89PNG")
    again = tmp_path / "again.safetensors"
    cli("train", arguments[1], "--config", tmp_path / "best.toml", "--out", again, *arguments[-2:])
    assert again.read_bytes() == (tmp_path / "best.safetensors").read_bytes()


def test_a_best_value_at_the_edge_is_pointed_out(cli, arguments, tmp_path):
    grid = 'emissions = "gaussian"\nbonus = 0\nthreshold = 0.1\nentry_weight = '
    (tmp_path / "grid.toml").write_text(grid + "[-1e6, -1e5, -5]")
    assert "entry_weight, -5, is at the edge" in cli(*arguments, "--out", tmp_path).err
    (tmp_path / "grid.toml").write_text(grid + "[-6, -5, -4]")
    result = cli(*arguments, "--out", tmp_path)
    assert "entry_weight: -5" in result.out and "at the edge" not in result.err


def test_mistakes_are_refused_and_nothing_is_written(cli, arguments, tmp_path):
    grid = tmp_path / "best.toml"
    grid.write_text(GRID)
    assert cli(*arguments, "--grid", grid, "--out", tmp_path).refused("also an input")
    grid.write_text("states = [4, -1]")
    assert cli(*arguments, "--grid", grid, "--out", tmp_path / "new").refused(
        f"{grid}: The setting"
    )
    assert not (tmp_path / "new").exists()


def test_two_processes_sweep_as_one_does(cli, arguments, tmp_path):
    alone = cli(*arguments, "--out", tmp_path / "one")
    first, second = on_two_ranks(*arguments, "--out", tmp_path / "two")
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert first.stdout.endswith(alone.out) and "best" not in second.stdout
    for name in ("table.csv", "best.toml"):
        assert (tmp_path / "one" / name).read_text() == (tmp_path / "two" / name).read_text()


def test_two_processes_resume_an_archive_with_an_unreadable_file(cli, signals, tmp_path):
    (tmp_path / "broken.npy").write_text("no array")
    archive = signals / "ann.csv", tmp_path / "broken.npy", signals / "bob.csv", signals / "cy.csv"
    command = "spot", signals / "model.safetensors", *archive, "--out"
    assert cli(*command, tmp_path / "one.csv").status == 2
    finished = pd.read_csv(tmp_path / "one.partial.csv")[:6].assign(confidence=0.125)
    finished.to_csv(tmp_path / "two.partial.csv", index=False)
    first, second = on_two_ranks(*command, tmp_path / "two.csv", "--resume")
    assert (first.returncode, second.returncode) == (2, 0) and "broken.npy" in first.stderr
    one, two = (pd.read_csv(tmp_path / name) for name in ("one.csv", "two.csv"))
    one.loc[:5, "confidence"] = 0.125
    pd.testing.assert_frame_equal(one, two, atol=2e-4)
    kept = pd.read_csv(tmp_path / "two.partial.csv")
    assert two.file.nunique() == kept.finished.count() == 3 and len(kept) == len(two)
