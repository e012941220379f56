"""Many streams at once, and gradients."""

from collections.abc import Iterator

import torch

from benchmarks.inputs import FEATURES, FPS, MODELS, STATES, gesture_stream
from benchmarks.measuring import Row, best_time, threads
from torchspot import GestureSpotter, fit_bank
from torchspot.ops.trellis import Topology, contract, forward_score, reference, trellis


def reference_score(emissions: torch.Tensor, transitions: torch.Tensor) -> torch.Tensor:
    """Return the forward score of the plain torch loop, for autograd to differentiate."""
    batch, time, models, states = emissions.shape
    arrivals, last_states = Topology.of(transitions)
    lengths = torch.full((batch,), time, device=emissions.device)
    zeros = emissions.new_zeros(batch, models)
    tensors = emissions.mT, arrivals, last_states, lengths, zeros, zeros[:, 0]
    problem = contract.Problem(*tensors, True, contract.UNNORMALISED, contract.FIRST_FRAME, 0.0)
    scores = emissions.new_full((batch, states, models), -torch.inf)
    ages = torch.zeros_like(scores).int()
    solution = contract.blank_solution(emissions, scores, ages, False, False)
    reference.solve(problem, solution)
    return solution.exits[:, -1]


def rows(device: torch.device) -> Iterator[Row]:
    signal, labels = gesture_stream(10 * MODELS, seed=1)
    clips = [signal[event.start_frame : event.end_frame + 1] for event in labels]
    bank = fit_bank(clips, [event.label for event in labels], states=STATES).to(device)
    bank.requires_grad_(False)
    transitions = bank.transitions()
    stream = gesture_stream(400, seed=2)[0].to(device)

    for batch, time in ((1, 1000), (16, 200)):
        features = stream[: batch * time].view(batch, time, FEATURES)
        emissions = bank.log_likelihoods(features).requires_grad_()
        ours, plain = (
            best_time(lambda f=score, e=emissions: f(e, transitions).sum().backward(), 3)
            for score in (forward_score, reference_score)
        )
        work = f"Forward score and gradient, {batch} x {time} frames"
        yield Row(work, ours, "autograd through the reference", plain)

    if device.type != "cpu":  # The rest is about a CPU's threads.
        return

    batch = stream[:64_000].view(64, 1000, FEATURES).repeat(1, 8, 1)
    emissions = bank.log_likelihoods(batch)
    spotters = {
        kind: GestureSpotter(FPS, emissions=kind, training_steps=100).fit([signal], [labels])
        for kind in ("gaussian", "neural")
    }
    for name, work in {
        "the trellis": lambda: trellis(emissions, transitions, entry="coupled"),
        "to events, Gaussian": lambda: spotters["gaussian"].streams(64).push(batch),
        "to events, neural": lambda: spotters["neural"].streams(64).push(batch),
    }.items():
        with threads(1):
            one = best_time(work)
        with threads(2):
            yield Row(f"64 streams on two threads, {name}", best_time(work), "one thread", one)
