"""One recursion over a bank of left-to-right models, for all models and streams at once."""

from torchspot.ops.trellis.alignment import align
from torchspot.ops.trellis.functional import Topology, TrellisOutput, TrellisState, trellis
from torchspot.ops.trellis.gradient import at_last_frame, forward_score

__all__ = [
    "Topology",
    "TrellisOutput",
    "TrellisState",
    "align",
    "at_last_frame",
    "forward_score",
    "trellis",
]
