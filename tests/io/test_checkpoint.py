import copy
import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import safetensors
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from tests.gestures.toys import EVERY_KIND, SIGNAL, assert_same, fitted
from tests.hmm.banks import KINDS, random_bank
from torchspot import GestureSpotter, HMMBank, InputError, load, save
from torchspot.io.checkpoint import load_detector
from torchspot.io.checkpoint_file import FORMAT_VERSION, KEY, describe

POOLING, BANK = "config.layers.0.scorer.pooling", "config.layers.0.scorer.bank"
DECODER = "config.layers.0.decoder"
MEAN = "layers.0.scorer.pooling.mean"
HUGE = 10**13  # More than any machine could allocate.


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é 手.safetensors"


def forge(path, kind, place=None, value=None, tensors=None):
    """Save a model, then replace the header's entry at a dotted `place`, or some tensors."""
    save(fitted(kind), original := path.with_suffix(".original"))
    with safetensors.safe_open(original, "pt") as file:
        header = json.loads(file.metadata()[KEY])
    if place:
        *parents, name = (int(part) if part.isdecimal() else part for part in place.split("."))
        reduce(getitem, parents, header)[name] = value
    save_file(load_file(original) | (tensors or {}), path, {KEY: json.dumps(header)})
    return path


@EVERY_KIND
@pytest.mark.parametrize("dtype", [None, torch.float64], ids=str)
def test_round_trip_is_bit_for_bit_from_any_device(kind, dtype, path, device):
    spotter = copy.deepcopy(fitted(kind)).to(dtype=dtype)
    save(copy.deepcopy(spotter).to(device), path)
    written, before = path.read_bytes(), torch.get_rng_state()
    loaded = load(path)
    assert torch.equal(torch.get_rng_state(), before)
    assert_close(loaded.state_dict(), spotter.state_dict(), rtol=0, atol=0)
    assert_same(load(path, device).spot(SIGNAL), spotter.spot(SIGNAL))
    save(loaded, path)
    assert path.read_bytes() == written


@pytest.mark.parametrize("kind", KINDS)
def test_a_bank_is_saved_and_loaded_alone(kind, path, device):
    bank, clips = random_bank(kind), torch.randn(2, 9, 2)
    save(copy.deepcopy(bank).to(device), path)
    own = {"emissions": random_bank(kind).emissions} if kind in ("linear", "windowed") else {}
    loaded = load(path, device, **own)
    assert (loaded.labels, loaded.states) == (bank.labels, bank.states)
    assert_close(loaded(clips.to(device)).cpu(), bank(clips))
    assert describe(path)["kind"] == "bank"


def test_a_bank_says_what_it_lacks(path):
    save(fitted("gaussian").bank, path)
    assert_close(load(path).state_dict(), fitted("gaussian").bank.state_dict(), rtol=0, atol=0)
    with pytest.raises(InputError, match=r"a bank alone.*GestureSpotter"):
        load_detector(path, "cpu")
    with pytest.raises(InputError, match="no module as frontend="):
        load(path, frontend=torch.nn.Identity())
    with pytest.raises(InputError, match="does not run on 'mps'"):
        load(path, "mps")
    save(random_bank("linear"), path)
    with pytest.raises(InputError, match="emissions=module"):
        load(path)


def test_describes_a_model_without_building_it(path):
    save(fitted("N2"), path)
    expected = {"labels": ["a", "b"], "preset": "morguet-lang", "format_version": FORMAT_VERSION}
    assert {name: describe(path)[name] for name in expected} == expected


def test_a_failed_write_leaves_the_earlier_file_whole(path, monkeypatch):
    def fill_the_disk(self, data):
        self.write_text("half")
        raise OSError("No space left")

    path.write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        save(fitted("gaussian"), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def test_what_could_not_be_loaded_is_not_saved(path):
    diverged = copy.deepcopy(fitted("gaussian"))
    diverged.layers[0].scorer.pooling.mean[0] = torch.nan
    for model, message in [
        (GestureSpotter(), "fitted"),
        (HMMBank([0, 1], 2, 2), "labels are text"),
        (diverged, "NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            save(model, path)
    assert not path.exists()


FOREIGN = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "huge header": lambda path: path.write_bytes(HUGE.to_bytes(8, "little") + b"{}"),
    "pickle": lambda path: torch.save({}, path),
    "other weights": lambda path: save_file({"weight": torch.ones(1)}, path),
    "deep header": lambda path: save_file({}, path, {KEY: "[" * 100_000}),
}


@pytest.mark.parametrize("case", FOREIGN)
@pytest.mark.parametrize("read", [load, describe])
def test_a_damaged_or_foreign_file_is_refused_by_name(case, read, path):
    save(fitted("gaussian"), path)
    FOREIGN[case](path)
    with pytest.raises(InputError, match=path.name):
        read(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    with pytest.raises(InputError, match="Upgrade torchspot"):
        load(forge(path, "gaussian", "format_version", FORMAT_VERSION + 1))


def test_a_misspelt_module_is_not_blamed_on_the_file(path):
    with pytest.raises(InputError, match="no module as front_end="):
        load(forge(path, "gaussian"), front_end=torch.nn.Identity())


FORGERIES = {
    "gaussian": [
        ("kind", "save"),
        ("config", []),
        ("config.fps", HUGE),
        ("config.fps", None),
        ("config.labels", []),
        ("config.labels", ["a"]),
        ("config.max_delay", HUGE),
        ("config.frontend.kind", "registry"),
        ("config.frontend.channels", HUGE),
        (f"{POOLING}.size", HUGE),
        *((f"{POOLING}.stride", stride) for stride in (HUGE, 0, 1.5)),
        *((f"{BANK}.states", states) for states in (HUGE, [7], [7, 0], [7, 2.5])),
        (f"{BANK}.features", HUGE),
        (f"{BANK}.background", HUGE),
        (f"{DECODER}.memory", HUGE),
        (f"{DECODER}.end_shift", HUGE),
        (f"{DECODER}.bonus", torch.nan),
        (f"{DECODER}.log_lengths", [[1, 1]]),
        (f"{DECODER}.log_lengths", [[1, 1], [1, 0]]),
    ],
    "neural": [
        (f"{BANK}.states", [HUGE, 2]),
        (f"{BANK}.network.members", HUGE),
        *((f"{BANK}.network.look_ahead", steps) for steps in (HUGE, -1)),
    ],
    "N2": [
        (f"{BANK}.prototypes", HUGE),
        (f"{POOLING}.stride", 2),
        (f"{DECODER}.ranges", [[0, 1]]),
        (f"{DECODER}.entry_weight", 1e300),
        (f"{DECODER}.rules.peak_before", HUGE),
    ],
}


@pytest.mark.parametrize(
    "forgery", [(kind, *entry) for kind, entries in FORGERIES.items() for entry in entries], ids=str
)
def test_a_forged_header_is_refused_before_anything_is_allocated(forgery, path):
    with pytest.raises(InputError, match=path.name) as refusal:
        load(forge(path, *forgery))
    assert "allocate" not in str(refusal.value.__cause__)


@pytest.mark.parametrize(
    "tensors",
    [
        {MEAN: torch.full((6,), torch.nan)},
        {MEAN: torch.full((6,), torch.inf)},
        {MEAN: torch.zeros(6, dtype=torch.long)},
        {MEAN: torch.zeros(7)},
        {"stranger": torch.zeros(1)},
    ],
)
def test_forged_tensors_are_refused(tensors, path):
    with pytest.raises(InputError, match="damaged"):
        load(forge(path, "gaussian", tensors=tensors))
