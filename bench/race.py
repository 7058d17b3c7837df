"""Checks and times the contenders of one case."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench import timing
from bench.contenders import Contender
from bench.work import Inputs


@dataclass
class Outcome:
    """What one contender did. It has either a time or a failure."""

    us: float | None = None
    error: float | None = None
    failure: str = ""


def race(
    contenders: Mapping[str, Contender], inputs: Inputs, rounds: int, idle_seconds: float
) -> dict[str, Outcome]:
    """One that raises or is outside the numerical contract is reported, and not timed."""
    outcomes = {name: Outcome() for name in contenders}
    graphs = {}
    for name, contender in contenders.items():
        outcome = outcomes[name]
        try:
            calls = [contender(inputs.work, input_set) for input_set in inputs.sets]
            outcome.error = inputs.error_of(calls[0])
            if outcome.error <= inputs.work.tolerance:
                graphs[name] = timing.capture(calls)
            else:
                outcome.failure = f"wrong result: relative error {outcome.error:.2e}"
        except Exception as exception:  # A peer may raise anything.
            outcome.failure = describe(exception)
            if timing.gpu_is_lost():
                raise RuntimeError(f"{name} faulted on the GPU: {outcome.failure}") from exception
    times = timing.measure(list(graphs.values()), rounds, idle_seconds)
    for name, us in zip(graphs, times, strict=True):
        outcomes[name].us = us
    return outcomes


def describe(exception: BaseException) -> str:
    """A short line for a table."""
    return f"{type(exception).__name__}: {' '.join(str(exception).split())}"[:300]
