"""Checks and times the contenders of one case."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench.work import Contender, Inputs
from fp8gemm._cli import _timing as timing


@dataclass
class Outcome:
    """What one contender did. It has either a time or a failure."""

    us: float | None = None
    error: float | None = None
    failure: str = ""
    # Device memory that a launch allocates, beyond its operands and result.
    extra_bytes: int | None = None


class GpuFaultError(RuntimeError):
    """A contender faulted, after which this process cannot use the GPU."""

    def __init__(self, contender: str, failure: str) -> None:
        super().__init__(contender, failure)
        self.contender, self.failure = contender, failure

    def __str__(self) -> str:
        return f"{self.contender} faulted on the GPU: {self.failure}"


def race(
    contenders: Mapping[str, Contender],
    inputs: Inputs,
    rounds: int,
    idle_seconds: float,
    launches: int | None = None,
) -> dict[str, Outcome]:
    """Each graph has `launches`, or by default as many as take 2 ms."""
    outcomes, graphs = enter(contenders, inputs, launches)
    times = timing.measure(list(graphs.values()), rounds, idle_seconds)
    for name, us in zip(graphs, times, strict=True):
        outcomes[name].us = us
    return outcomes


def enter(
    contenders: Mapping[str, Contender], inputs: Inputs, launches: int | None = None
) -> tuple[dict[str, Outcome], dict[str, timing.Graph]]:
    """One that raises or is outside the numerical contract gets a failure, and no graph."""
    outcomes = {name: Outcome() for name in contenders}
    graphs = {}
    for name, contender in contenders.items():
        outcome = outcomes[name]
        try:
            calls = [contender(inputs.work, input_set) for input_set in inputs.sets]
            outcome.error = inputs.check_first(calls[0])
            if outcome.error <= (calls[0].tolerance or inputs.work.tolerance):
                outcome.extra_bytes = timing.allocated_bytes(calls[0].launch)
                each = [call.launch for call in calls]
                graphs[name] = timing.Graph(each, launches) if launches else timing.capture(each)
            else:
                outcome.failure = f"wrong result: relative error {outcome.error:.2e}"
        except Exception as exception:  # A peer may raise anything.
            outcome.failure = describe(exception)
            if timing.gpu_is_lost():
                raise GpuFaultError(name, outcome.failure) from exception
    return outcomes, graphs


def describe(exception: BaseException) -> str:
    """A short line for a table."""
    return f"{type(exception).__name__}: {' '.join(str(exception).split())}"[:300]
