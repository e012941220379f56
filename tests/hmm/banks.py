"""Small banks with every kind of emissions."""

import torch
from torch import nn

from torchspot import HMMBank, Windowed

KINDS = ["gaussian", "semicontinuous", "neural", "linear", "windowed"]


class Convolution(nn.Conv1d):
    """Looks two frames back and two ahead."""

    def __init__(self, features, outputs):
        super().__init__(features, outputs, 5, padding=2)

    def forward(self, features):
        return super().forward(features.mT).mT


def random_bank(kind):
    """Return models "a" and "b" of 2 and 3 states over 2 features."""
    modules = {"linear": nn.Linear(2, 6), "windowed": Windowed(Convolution(2, 6), 2, 2)}
    bank = HMMBank(["a", "b"], [2, 3], 2, modules.get(kind, kind), prototypes=4)
    with torch.no_grad():
        for parameter in bank.parameters():
            parameter += (0.01 if kind == "neural" else 0.3) * torch.randn_like(parameter)
    return bank
