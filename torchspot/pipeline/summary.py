"""What training chose, and what it expects."""

from typing import Literal

from pydantic import BaseModel

from torchspot.evaluation.metrics import INSTANT_TOLERANCE_S

FEW_EXAMPLES = 5
WEAK_F1 = 0.8

Validation = Literal["subjects", "recordings", "spliced", "none"]

COVERAGE = {
    "subjects": "Whole people were held out, so this covers new people.",
    "recordings": "This holds for the same people and set-up; it does not cover new people.",
    "spliced": "The labels hold almost no background, so held-out clips were joined by made-up "
    "movement. Expect more false events amid real movement: add recordings with no gesture.",
}

NO_SUBJECTS = "A subject column with three or more people would."


def coverage(validation: Validation, hindrance: str | None) -> str:
    """Say what a held-out figure holds for."""
    return COVERAGE[validation] + f" {hindrance}" * (validation == "recordings")


class TrainingSummary(BaseModel):
    """The expected figures come from examples that the scored models had not seen."""

    examples: dict[str, int] = {}
    choices: list[str] = []  # What the labels were taken for.
    tried: dict[str, float] = {}
    reasons: list[str] = []  # For the choice among what was tried.
    validation: Validation = "none"
    hindrance: str = NO_SUBJECTS  # Why people were not held out, if they were not.
    expected_f1: float | None = None
    expected_loose_f1: float | None = None
    expected_recall: float | None = None
    false_events: int | None = None
    class_f1: dict[str, float] = {}
    bears: dict[str, float] = {}  # The F1 on some of the video as filmed, and then disturbed.
    notes: list[str] = []

    @property
    def needs_examples(self) -> list[str]:
        """The classes with few examples or a poor held-out F1."""
        return [
            label
            for label, count in self.examples.items()
            if count < FEW_EXAMPLES or self.class_f1.get(label, 1) < WEAK_F1
        ]

    def sentences(self) -> list[str]:
        """Say it all in words."""
        lines = [*self.choices]
        if len(self.tried) > 1:
            figures = ", ".join(f"{name} {f1:.3f}" for name, f1 in self.tried.items())
            lines.append(f"Held-out F1 of what was tried: {figures}.")
        lines += self.reasons
        if self.expected_f1 is None:
            lines.append("No F1 can be promised, since no examples were held out.")
        else:
            loose = self.expected_loose_f1
            rule = (
                f"within {INSTANT_TOLERANCE_S} s"
                if loose is None
                else f"at IoU 0.5, {loose:.3f} at IoU 0.25"
            )
            lines.append(f"Expected F1 on new recordings: {self.expected_f1:.3f} {rule}.")
            lines.append(coverage(self.validation, self.hindrance))
        if self.bears:
            figures = ", ".join(f"{f1:.2f} {how}" for how, f1 in self.bears.items())
            sample = "its own examples" if self.expected_f1 is None else "some held-out examples"
            lines.append(f"What it bears, as F1 with loose bounds on {sample}: {figures}.")
        if self.needs_examples:
            lines.append(
                f"More examples would help: {', '.join(map(self._case, self.needs_examples))}."
            )
        return lines + self.notes

    def _case(self, label: str) -> str:
        f1 = f", F1 {self.class_f1[label]:.2f}" if label in self.class_f1 else ""
        return f"{label} (has {self.examples[label]}{f1})"
