"""A GPU against two CPU cores. It needs no peer, and `share` shrinks it for a quick trial."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from benchmarks.inputs import DECISIONS, FPS, MODELS, STATES, gesture_stream
from benchmarks.measuring import Row, best_time
from torchspot import GestureSpotter, HitDetector, sweep
from torchspot.ops.trellis import Topology, forward_score, trellis
from torchspot.synthetic.match import squash_match

CPU = torch.device("cpu")
PEER = "two CPU cores"

STREAMS = 4096
SAMPLED_STREAMS = 128
"""The CPU's trellis is timed on this many streams, since its time grows in step with them."""

Work = Callable[[], object]


def rows(gpu: torch.device, share: float = 1.0) -> Iterator[Row]:
    def scaled(count: int, least: int = 1) -> int:
        return max(least, round(count * share))

    def compared(name: str, work_on: Callable[[torch.device], Work], repeats: int = 3) -> Row:
        """The GPU's first run compiles, so it always gets a second."""
        torch.cuda.reset_peak_memory_stats(gpu)
        seconds = best_time(work_on(gpu), max(2, repeats))
        peak_mb = torch.cuda.max_memory_allocated(gpu) / 2**20
        return Row(name, seconds, PEER, best_time(work_on(CPU), repeats), peak_mb)

    torch.set_num_threads(2)
    fitting = torch.cuda.mem_get_info(gpu)[0] // (2 * 4 * STREAMS * STATES * MODELS)
    streams, frames = scaled(STREAMS), scaled(min(1000, fitting), STATES)
    sampled = min(streams, SAMPLED_STREAMS)
    row = compared("", lambda d: _trellis(sampled if d == CPU else streams, frames, d), 5)
    rate = streams * frames / row.seconds / 1e6
    yield row._replace(
        work=f"Trellis, {streams:,} x {frames:,} frames, at {rate:,.0f} million a second",
        peer_seconds=row.peer_seconds * streams / sampled,
    )
    yield compared(
        f"Forward score and gradient, {scaled(256)} x 200 frames", partial(_gradient, scaled(256))
    )

    signal, labels = gesture_stream(scaled(10, 2) * MODELS, seed=1)
    batch = signal[:4000].repeat(scaled(64), 1, 1)
    for kind in ("gaussian", "neural"):
        spotter = GestureSpotter(FPS, emissions=kind, training_steps=scaled(100))
        spotter.to(gpu).fit([signal], [labels])
        yield compared(
            f"{len(batch)} streams of {batch.shape[1]:,} frames to events, {kind}",
            partial(_spotting, spotter, batch),
        )

    decisions = {name: values[: scaled(len(values))] for name, values in DECISIONS.items()}
    grid = {"preset": "morguet-lang", "prototypes": scaled(256, 8), "paper": decisions}
    yield compared(
        f"A sweep of {np.prod([*map(len, decisions.values())]):,} settings, with its training",
        lambda device: partial(sweep, grid, [signal], [labels], fps=FPS, device=device),
        repeats=1,
    )

    steps = {} if share == 1 else {"training_steps": scaled(100)}
    yield compared(
        f"Training a network on {len(labels)} gestures",
        lambda device: partial(
            GestureSpotter(FPS, emissions="neural", **steps).to(device).fit, [signal], [labels]
        ),
        repeats=1,
    )
    match = squash_match(scaled(4000, 600), seed=910)
    yield compared(
        f"Training a network on {len(match.events)} hits in tracks",
        lambda device: partial(HitDetector(**steps).to(device).fit, [match.tracks], [match.events]),
        repeats=1,
    )


def _bank(streams: int, frames: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    emissions = torch.randn(streams, frames, STATES, MODELS, device=device).mT
    return emissions, torch.randn(MODELS, STATES, 3, device=device).log_softmax(-1)


def _trellis(streams: int, frames: int, device: torch.device) -> Work:
    emissions, transitions = _bank(streams, frames, device)
    return partial(trellis, emissions, Topology.of(transitions))


def _gradient(streams: int, device: torch.device) -> Work:
    emissions, transitions = _bank(streams, 200, device)
    emissions.requires_grad_()
    return lambda: torch.autograd.grad(forward_score(emissions, transitions).sum(), emissions)


def _spotting(spotter: GestureSpotter, batch: torch.Tensor, device: torch.device) -> Work:
    spotter, batch = spotter.to(device), batch.to(device)
    return lambda: spotter.streams(len(batch)).push(batch)
