"""The scorers that serve every front end: a bank for intervals, and a network for instants."""

from collections.abc import Sequence
from typing import Any, Self

from torch import Tensor, nn

from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import Scored
from torchspot.hmm.emissions import GenerativeEmissions
from torchspot.networks.causal import CausalNetwork
from torchspot.pipeline.pooling import Pooling
from torchspot.pipeline.scorer import PooledScorer


class BankScorer(PooledScorer):
    """Gives the emissions of a hidden Markov model for each label."""

    kind = "bank"

    def __init__(self, pooling: Pooling, bank: HMMBank) -> None:
        super().__init__(bank.labels, pooling)
        if pooling.size not in (0, bank.features):
            raise ValueError("The bank takes other features than the pooling gives.")
        self.bank, self.has_network = bank, not isinstance(bank.emissions, GenerativeEmissions)

    @property
    def look_ahead(self) -> int:
        return self.bank.look_ahead

    @property
    def width(self) -> int:
        return len(self.labels) * max(self.bank.states)

    def advance(self, features: Tensor, state: Any) -> tuple[Scored, Any]:
        return self.bank.advance(features, state)

    def config(self) -> dict[str, Any]:
        return {"pooling": self.pooling.config(), "bank": self.bank.config()}

    @classmethod
    def from_config(cls, config: dict[str, Any], emissions: nn.Module | None = None) -> Self:
        return cls(Pooling(**config["pooling"]), HMMBank.from_config(config["bank"], emissions))

    def describe(self) -> dict[str, Any]:
        emissions = self.bank.config()["emissions"]
        return {"emissions": emissions, "states": list(self.bank.states), "stride": self.stride}


class InstantScorer(PooledScorer):
    """Gives the log-odds of an instant at the last step of each stride, then those of its label."""

    kind = "instants"

    def __init__(self, labels: Sequence[str], pooling: Pooling, ahead: int, members: int) -> None:
        super().__init__(labels, pooling)
        self.ahead = ahead
        self.network = CausalNetwork(pooling.size, self.width, members, window=pooling.window)

    @property
    def look_ahead(self) -> int:
        return self.ahead

    def advance(self, features: Tensor, state: Any) -> tuple[Scored, Any]:
        layers, early = state or (None, self.ahead)
        inputs = features.to(self.network.inlet.weight.dtype)
        outputs, layers = self.network(inputs[:, :, None], layers)
        return Scored(outputs[:, early:].float().mean(2)), (layers, max(0, early - inputs.shape[1]))

    def config(self) -> dict[str, Any]:
        sizes = {"ahead": self.ahead, "members": self.network.members}
        return {"labels": list(self.labels), "pooling": self.pooling.config()} | sizes

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(
            config["labels"], Pooling(**config["pooling"]), config["ahead"], config["members"]
        )

    def describe(self) -> dict[str, Any]:
        return {"stride": self.stride}
