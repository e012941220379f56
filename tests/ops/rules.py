"""Morguet and Lang's equation 5 and rules R1 to R4, one number at a time."""

import math


def smoothed(scores, before, after):
    """Equation 5 on nested lists `[time][model]`."""

    def mean(frame, model):
        window = [row[model] for row in scores[max(0, frame - before) : frame + after + 1]]
        finite = [value for value in window if value > -math.inf]
        return sum(finite) / len(finite) if scores[frame][model] > -math.inf else -math.inf

    return [[mean(frame, model) for model in range(len(row))] for frame, row in enumerate(scores)]


def peaks(scores, before, after, thresholds, distance=0):
    """Return the frame and the model of each valid peak."""
    valid = []
    for frame, row in enumerate(scores):
        model = row.index(max(row))  # R3
        own, height = [other[model] for other in scores], row[model]
        if frame == 0 or own[frame - 1] == -math.inf:
            continue
        rises = all(height > value + 1e-4 for value in own[max(0, frame - before) : frame])
        stays = all(height >= value - 1e-4 for value in own[frame + 1 : frame + after + 1])
        apart = not valid or frame - valid[-1][0] >= distance  # R4
        if rises and stays and height > thresholds[model] and apart:  # R1, R2
            valid.append((frame, model))
    return valid
