"""Hidden Markov models, held and trained as one bank."""

from torchspot.hmm.bank import HMMBank
from torchspot.hmm.contextual import Windowed
from torchspot.hmm.training import TrainingReport, fit_bank, train_bank

__all__ = ["HMMBank", "TrainingReport", "Windowed", "fit_bank", "train_bank"]
