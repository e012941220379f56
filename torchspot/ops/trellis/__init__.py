"""One recursion over a bank of left-to-right models, for all models and streams at once."""

from torchspot.ops.trellis.alignment import align
from torchspot.ops.trellis.functional import Topology, TrellisOutput, TrellisState, trellis
from torchspot.ops.trellis.gradient import Posteriors, at_last_frame, forward_score, posteriors

__all__ = [
    "Posteriors",
    "Topology",
    "TrellisOutput",
    "TrellisState",
    "align",
    "at_last_frame",
    "forward_score",
    "posteriors",
    "trellis",
]
