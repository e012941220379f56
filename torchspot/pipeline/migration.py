"""How a `state_dict` holds a model's structure, and how one of an earlier format is read."""

import json
from typing import Any

import torch
from torch import Tensor

Config = dict[str, Any]

STRUCTURE = "_extra_state"
"""The entry of a `state_dict` that holds the `config`."""


def encoded(config: Config) -> Tensor:
    """Return a structure as the bytes of its JSON."""
    return torch.tensor(list(json.dumps(config).encode()), dtype=torch.uint8)


def decoded(state: Tensor) -> Config:
    """Return the structure that was `encoded`."""
    return json.loads(bytes(state.tolist()))


def upgrade_state(_: object, state: dict[str, Tensor], prefix: str, *__: Any) -> None:
    """Let a `state_dict` of an earlier format load, also as a part of a user's module."""
    if prefix + STRUCTURE in state:
        names = [name for name in state if name.startswith(prefix)]
        own = {name.removeprefix(prefix): state.pop(name) for name in names}
        config, own = upgraded(decoded(own[STRUCTURE]), own)
        own[STRUCTURE] = encoded(config)
        state.update({prefix + name: tensor for name, tensor in own.items()})


def upgraded(config: Config, tensors: dict[str, Tensor]) -> tuple[Config, dict[str, Tensor]]:
    """Return a model's structure and tensors in today's format."""
    if "layers" in config or not config["labels"]:
        return config, tensors
    own = _gestures_of_format_1(config) if "bank" in config else _hits_of_format_1(config, tensors)
    shared = ("fps", "labels", "channels", "threshold", "settings", "summary")
    homes = {"steps": "layers.0.scorer.pooling", "bank": "layers.0.scorer.bank"}
    homes["scorer"] = "layers.0.scorer"
    parts = {name: name.partition(".") for name in tensors}
    moved = {homes.get(a, a) + dot + b: tensors[name] for name, (a, dot, b) in parts.items()}
    return {name: config[name] for name in shared} | own | {"frozen_after": None}, moved


def _gestures_of_format_1(config: Config) -> Config:
    decoder = dict(config["decoder"])
    if decoder["kind"] == "joint":
        del decoder["least_wait"]
        decoder["bounded"] = True
    else:
        del decoder["end_shift"]
    scorer = {"kind": "bank", "pooling": config["steps"], "bank": config["bank"]}
    layer = {"name": None, "scorer": scorer, "decoder": decoder}
    return {"frontend": config["frontend"], "layers": [layer], "max_delay": config["max_delay"]}


def _hits_of_format_1(config: Config, tensors: dict[str, Tensor]) -> Config:
    decisions, scorer, places = config["decisions"], dict(config["scorer"]), None
    scorer |= {"labels": config["labels"], "gap": decisions["gap"], "fps": config["fps"]}
    if config["settings"]["preset"]:
        scorer["kind"] = "pers"
    else:
        scorer |= {"kind": "racket", "hop": scorer["stride"]}
        del scorer["stride"]
        if scorer["coarse"]:
            places = [*tensors["scorer.centre"][:2].tolist(), float(tensors["scorer.spread"][0])]
    decoder = {"kind": "instants", "rules": decisions["rules"], "weights": decisions["weights"]}
    frontend = {"kind": "players", "view": config["view"], "reach": config["reach"]}
    layer = {"name": None, "scorer": scorer, "decoder": decoder}
    return {"frontend": frontend | {"places": places}, "layers": [layer], "max_delay": 0}
