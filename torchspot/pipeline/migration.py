"""Models that were stored in an earlier format."""

from typing import Any

from torch import Tensor

Config = dict[str, Any]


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
