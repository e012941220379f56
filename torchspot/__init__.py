"""Find gestures and short actions in continuous video and sensor streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchspot.errors import DamagedRecordingError, InputError, InputWarning
    from torchspot.evaluation.cross_validation import cross_validate
    from torchspot.evaluation.matching import Comparison
    from torchspot.evaluation.metrics import score
    from torchspot.events import Event, Ongoing
    from torchspot.gestures.spotter import GestureSpotter
    from torchspot.hits.detector import HitDetector
    from torchspot.hmm import HMMBank, Windowed, fit_bank, train_bank
    from torchspot.io.checkpoint import load, save
    from torchspot.io.labels.reader import read_labels
    from torchspot.io.labels.types import LabelledFile
    from torchspot.io.labels.writer import events_table, write_events
    from torchspot.io.recordings import open_recording
    from torchspot.ops.projections import LDA, PCA, Fusion
    from torchspot.pipeline.inspection import inspect
    from torchspot.recording import ArrayRecording, Recording
    from torchspot.report.overlay import write_overlay
    from torchspot.report.page import write_report
    from torchspot.report.totals import summary
    from torchspot.sweeping import sweep
    from torchspot.tracking.footage import Footage

__version__ = "0.1.0"

# Names load on first use, so that commands which need no torch start at once.
_MODULES = {
    "pipeline.inspection": ["inspect"],
    "errors": ["DamagedRecordingError", "InputError", "InputWarning"],
    "evaluation.cross_validation": ["cross_validate"],
    "evaluation.matching": ["Comparison"],
    "evaluation.metrics": ["score"],
    "events": ["Event", "Ongoing"],
    "gestures.spotter": ["GestureSpotter"],
    "hits.detector": ["HitDetector"],
    "tracking.footage": ["Footage"],
    "hmm": ["HMMBank", "Windowed", "fit_bank", "train_bank"],
    "io.checkpoint": ["load", "save"],
    "io.labels.writer": ["events_table", "write_events"],
    "io.labels.reader": ["read_labels"],
    "io.labels.types": ["LabelledFile"],
    "io.recordings": ["open_recording"],
    "ops.projections": ["LDA", "PCA", "Fusion"],
    "recording": ["ArrayRecording", "Recording"],
    "report.overlay": ["write_overlay"],
    "report.page": ["write_report"],
    "report.totals": ["summary"],
    "sweeping": ["sweep"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"torchspot.{module}"), name)
    raise AttributeError(f"module 'torchspot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
