"""From an event's evidence to the chance that it is right, and the threshold on that chance."""

import numpy as np

THRESHOLDS = np.arange(0.2, 0.75, 0.05).round(2)
USUAL_THRESHOLD = 0.45
"""For true probabilities the best threshold is half of the best F1."""

MARGIN = 0.15
"""How far a threshold stays below the weakest event that it keeps, where that costs nothing."""


def confidence(evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply a logistic model, intercept first, to `(events, cues)`."""
    return 0.5 + 0.5 * np.tanh(0.5 * (weights[0] + evidence @ weights[1:]))


def fit_confidence(evidence: np.ndarray, right: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Fit the logistic model to held-out events, which overrule `prior` as far as they can.

    No cue may change its sign: on a few dozen mistakes that is chance, and would not carry over.
    """
    centre = evidence.mean(0) if len(evidence) else np.zeros(evidence.shape[1])
    design = np.column_stack([np.ones(len(evidence)), evidence - centre])
    start = np.append(prior[0] + centre @ prior[1:], prior[1:])
    stiffness = np.append(0.5, 2 / prior[1:] ** 2)
    weights = start.copy()
    for _ in range(50):
        chances = confidence(design[:, 1:], weights)
        slope = design.T @ (chances - right) + stiffness * (weights - start)
        curvature = (design.T * (chances * (1 - chances) + 0.01)) @ design + np.diag(stiffness)
        step = np.linalg.solve(curvature, slope)
        # From a poor prior a whole step overshoots, and would seem to change a cue's sign.
        weights -= step / max(1, abs(design @ step).max(initial=0) / 2)
        flipped = np.append(False, weights[1:] * prior[1:] < 0)
        weights[flipped], start[flipped], stiffness[flipped] = 0, 0, 1e9
    return np.append(weights[0] - centre @ weights[1:], weights[1:])


def best_threshold(
    confidences: np.ndarray,
    right: np.ndarray,
    true: int,
    thresholds: np.ndarray = THRESHOLDS,
    usual: float = USUAL_THRESHOLD,
) -> tuple[float, float]:
    """Return the threshold with the best F1, and that F1. An unusual one must clearly gain."""
    kept = confidences >= thresholds[:, None]
    total = np.maximum(kept.sum(1) + true, 1)
    f1 = 2 * (kept * right).sum(1) / total
    unusual = abs(thresholds - usual) / 0.125
    best = np.argmax(f1 - unusual * standard_error(f1.max(), true))
    # Few events leave a gap. New ones will score lower than the weakest of these, so move into it.
    above, below = confidences[kept[best]].min(initial=1), confidences[~kept[best]].max(initial=0)
    within = thresholds[thresholds >= max(above - MARGIN, (above + below) / 2)]
    return float(within.min(initial=thresholds[best])), float(f1[best])


def standard_error(f1: float, events: int) -> float:
    """Return about how far an F1 measured on this many events is off by chance."""
    return float(np.sqrt(max(1 - f1, 0) * events / 2 + 1) / max(events, 1))
