"""A quick model's guesses, and by them the background in time that nobody has checked.

Examples without their surroundings teach no model what else goes on. Unchecked time shows that,
once all that might be an event is taken out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from torchspot.events import IGNORE, LABELLED, Event, counted_frames, events_of
from torchspot.pipeline.decoder import Detections
from torchspot.progress import Progress
from torchspot.training.calibration import usual_joint, with_decoder
from torchspot.training.discriminative import fit_neural
from torchspot.training.examples import Examples
from torchspot.training.generative import MOST_COMPONENTS, fit_generative, temperature
from torchspot.training.held_out import Trial
from torchspot.training.instants import peak_reach_s
from torchspot.training.measuring import Measurements
from torchspot.training.segments import Segment, Span

SCARCE_BACKGROUND, IN_A_ROW = 0.25, 3
"""With a smaller share of the checked steps more is looked for, unless stretches usually hold so
many examples, which shows that there is little."""

CROWDED = 1 / 3
"""Where guesses cover more of the time, little else goes on, and what they leave is mostly events
that they missed. But a lone state with no background would be found at all times."""

LEAST_STEPS, STEPS_A_LABEL, STEPS_AN_EXAMPLE, MOST_STEPS = 80, 4, 0.5, 180
"""So briefly trained, a network knows what its examples are like, but has not yet learnt to tell
them from the unlabelled events of their kind that it is shown as background."""

ROUGH = 2
"""The components of a background that knows rest, but no gesture."""

GAUSSIAN_BONUS, NETWORK_BONUS = 1.1, 2.25
"""With the usual bonus, a Gaussian gesture that begins at rest would take in all the rest before
it. The network, though, gives real events low odds."""

FAINTEST = 0.05
"""The least confidence of a guess."""

SUSPECT_MARGIN = 0.1
"""A guess that is real may reach this share of its length farther."""

OVERLONG = 2
"""A guess so many times as long as any example is mostly rest, which its model has never seen."""

MOST_ROWS, PIECE_ROWS = 20_000, 400
"""More presumed background than this teaches nothing new, so pieces are taken from all over."""

Guesses = Mapping[Measurements, Sequence[Event]]


def with_background(
    examples: Examples, sources: Sequence[Measurements], progress: Progress
) -> Examples:
    """Return the examples, with presumed background from `sources` if they have little."""
    partly = [one for one in sources if any(event.label == LABELLED for event in one.events)]
    held = [len(segment.spans) for segment in examples.segments if segment.spans]
    if not partly or np.mean(held) >= IN_A_ROW:
        return examples
    if (intervals := as_intervals(examples)).background_share >= SCARCE_BACKGROUND:
        return examples
    suspects = _suspects(scanned(intervals, dict.fromkeys(partly, ()), progress), intervals)
    covered = sum(event.length for own in suspects.values() for event in own)
    frames = sum(len(one.actors) * (one.frames[-1] + 1) for one in partly)
    if covered > CROWDED * frames and [*intervals.kinds.values()] != ["state"]:
        return examples
    return _presuming(examples, suspects)


def scanned(examples: Examples, spared: Guesses, progress: Progress) -> Guesses:
    """Return a quick network's guesses in each recording that `spared` lists.

    It takes all unchecked time for background, but for the events that are spared.
    """
    steps = STEPS_A_LABEL * len(examples.labels) + STEPS_AN_EXAMPLE * sum(examples.counts.values())
    steps = min(LEAST_STEPS + steps, MOST_STEPS) * examples.frontend.speed_range
    examples = _presuming(examples, _suspects(spared, examples)).quick(round(steps))
    bank, _ = fit_neural(examples, progress, alone=True)
    return _scan(
        with_decoder(usual_joint(examples, bank), bonus=NETWORK_BONUS), [*spared], progress
    )


def roughly_scanned(
    examples: Examples, sources: Sequence[Measurements], progress: Progress
) -> Guesses:
    """Return the guesses of Gaussians against an outline of all that goes on. They take much."""
    everything = _presuming(examples, dict.fromkeys(sources, ()))
    # A state may fill so much of the time that any finer outline would fit it.
    trial = quick_trial(everything, components=1 if examples.lasting else ROUGH)
    return _scan(with_decoder(trial, bonus=GAUSSIAN_BONUS), sources, progress)


def unchecked_around(segments: Sequence[Segment], label: str) -> Iterator[Segment]:
    """Yield what nobody has checked of the segments' recordings, for their actors."""
    for source, actor in dict.fromkeys((one.source, one.actor) for one in segments):
        whole = Segment(source, actor, 0, len(source.frames), ())
        yield from whole.parts(_free_steps(source, actor, (), [label]))


def as_intervals(examples: Examples) -> Examples:
    """Return instants as short gestures around them, so that one quick model serves all."""
    if not examples.are_instants:
        return examples
    reach, segments = max(1, int(0.8 * peak_reach_s(examples) * examples.fps)), []
    for segment in examples.segments:
        steps, spans = len(segment.source.frames), list[Span]()
        for label, step, _ in segment.spans:
            start = max(segment.start + step - reach, spans[-1].stop if spans else 0)
            if start < (stop := min(segment.start + step + reach + 1, steps)):
                spans.append(Span(label, start, stop))
        whole = replace(segment, start=0, stop=steps, spans=tuple(spans))
        starts, stops = [span.start for span in spans], [span.stop for span in spans]
        segments.append(whole.part(min([segment.start, *starts]), max([segment.stop, *stops])))
    how = examples.fps, examples.settings, None, examples.name
    return Examples(examples.frontend, segments, dict.fromkeys(examples.labels, "gesture"), *how)


def quick_trial(
    examples: Examples, segments: Sequence[Segment] = (), components: int = MOST_COMPONENTS
) -> Trial:
    """Fit Gaussian models once, to all or some segments, with the usual settings."""
    bank = fit_generative(examples, segments or examples.segments, "gaussian", components)
    return usual_joint(examples, bank, temperature(examples, bank))


def _scan(trial: Trial, sources: Sequence[Measurements], progress: Progress) -> Guesses:
    found = dict[Measurements, list[Event]]()
    for source in sources:
        progress("Looking for more events", len(found), len(sources))
        found[source] = _guessed(trial, source)
    return found


@torch.no_grad()
def _guessed(trial: Trial, source: Measurements) -> list[Event]:
    """Return what a layer finds in a measured recording, in its frames."""
    scorer, actors, last = trial.layer.scorer, len(source.actors), len(source.frames) - 1
    decoding = trial.layer.decoder.start(scorer, actors, [FAINTEST], trial.max_wait)
    blocks = scorer.whole(trial.examples.frontend, source.between(0, last + 1), actors)
    parts = [*map(decoding.push, blocks), decoding.flush()]
    found = Detections.joined([own for part in parts for own in part])
    frames = (source.frames[steps.clip(0, last)] for steps in (found.starts, found.ends))
    layer = trial.layer.name
    columns = found.labels, *frames, found.confidences, found.streams
    return [
        Event(scorer.labels[label], start, end, chance, source.actors[actor], layer=layer)
        for label, start, end, chance, actor in zip(*(c.tolist() for c in columns), strict=True)
    ]


def _suspects(guesses: Guesses, examples: Examples) -> Guesses:
    """Return the guesses that may be real."""

    def is_plausible(event: Event, source: Measurements) -> bool:
        steps = np.ptp(source.frames.searchsorted(event.span))
        is_state = examples.kinds[event.label] == "state"
        return bool(is_state or steps <= OVERLONG * examples.lengths[event.label].max())

    return {one: [e for e in own if is_plausible(e, one)] for one, own in guesses.items()}


def _presuming(examples: Examples, guesses: Guesses) -> Examples:
    """Return the examples with the unchecked time between `guesses` as background."""
    free = {
        (source, number): _free_steps(source, number, own, examples.labels)
        for source, own in guesses.items()
        for number in range(len(source.actors))
    }
    every = 1 + sum(int(steps.sum()) for steps in free.values()) // (MOST_ROWS * examples.stride)
    checked, segments, passed = defaultdict(list), [], 0
    for segment in examples.segments:
        checked[segment.source, segment.actor].append(segment)
    for (source, actor), counted in free.items():
        pieces = (passed + np.arange(len(counted))) // (PIECE_ROWS * examples.stride)
        counted &= pieces % every == 0
        spans, passed = list[Span](), passed + len(counted)
        for one in checked.pop((source, actor), []):
            counted[one.start : one.stop] = True
            spans += [Span(label, one.start + a, one.start + b) for label, a, b in one.spans]
        segments += Segment(source, actor, 0, len(counted), tuple(spans)).parts(counted)
    return examples.of([*segments, *(one for own in checked.values() for one in own)])


def _free_steps(
    source: Measurements, number: int, guesses: Sequence[Event], labels: Sequence[str]
) -> np.ndarray:
    """Return where an actor is there, and nothing is checked, ignored, labelled or suspected."""
    actor, count = source.actors[number], source.frames[-1] + 1
    events = events_of(source.events, actor)
    free = ~counted_frames([event for event in events if event.label == LABELLED], count)
    is_checked = ~free
    for event in events:
        if event.label == IGNORE or event.label in labels:
            free[event.start_frame : event.end_frame + 1] = False
    for event in events_of(guesses, actor):
        # What lies around an example shows how it begins and ends, so its own guess takes nothing.
        if is_checked[event.start_frame : event.end_frame + 1].mean() <= 0.5:
            margin = round(SUSPECT_MARGIN * event.length)
            free[max(0, event.start_frame - margin) : event.end_frame + margin + 1] = False
    return free[source.frames] & source.values[number, :, 0].isfinite().cpu().numpy()
