"""Measures how fp8-opt refuses input past each limit, and how its time grows below them."""

import argparse
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# The text comes in pieces, since this process's memory counts towards its children's.
Writer = Callable[[int], Iterable[str]]
SQUARE = "tensor<256x256xf32>"
COMPILE = ("--emit=ptx", "--only-m=256")
WHOLE = ("--emit=ptx",)


def function(
    name: str = "f", m: object = 256, k: int = 256, stack: str = "", epilogue: str = ""
) -> str:
    a, b = f"tensor<{stack}{m}x{k}xf8E4M3FN>", f"tensor<{stack}256x{k}xf8E4M3FN>"
    d = f"tensor<{stack}{m}x256xf32>"
    return f"""func.func @{name}(%a: {a}, %b: {b}, %init: {d}) -> {d} {{
  %v0 = fp8gemm.matmul %a, %b outs(%init) : {a}, {b} -> {d} {epilogue}
  return %v0 : {d}
}}
"""


def chain(count: int, op: str, value: str = "v") -> Iterator[str]:
    """`op` names the previous value {0}."""
    return (f"  %{value}{i + 1} = {op.format(f'%{value}{i}')}\n" for i in range(count))


def _insert(pieces: Iterable[str], text: str, before: str) -> Iterator[str]:
    at = text.index(before)
    yield text[:at]
    yield from pieces
    yield text[at:]


def of_size(mebibytes: int) -> Iterator[str]:
    line = "//" + "." * ((1 << 20) - 3) + "\n"
    yield function().ljust(len(line))
    yield from (line for _ in range(mebibytes - 1))


def nested(depth: int) -> Iterator[str]:
    yield "module attributes {a.b = " + "[" * (depth - 1) + "]" * (depth - 1) + "} {\n"
    yield function() + "}"


def digits(count: int) -> Iterator[str]:
    yield f"module attributes {{a.b = 0.{'3' * count}}} {{\n{function()}}}"


def tokens(count: int) -> Iterator[str]:
    """All but 46 are in a list."""
    yield "module attributes {a.b = [0"
    yield from (", 0" for _ in range(count - 47))
    yield f"]}} {{\n{function()}}}"


def functions(count: int) -> Iterator[str]:
    return (function(f"f{i}") for i in range(count))


def dynamic_functions(count: int) -> Iterator[str]:
    return (function(f"f{i}", m="?") for i in range(count))


def distinct_ops(count: int) -> Iterator[str]:
    return (function(f"f{i}", m=i + 1) for i in range(count))


def epilogue(count: int, op: str = "arith.addf {0}, %e0 : f32") -> Iterator[str]:
    body = f"epilogue {{\n^bb0(%e0: f32):\n  fp8gemm.yield %e{count} : f32\n}}"
    return _insert(chain(count, op, "e"), function(epilogue=body), "  fp8gemm.yield")


def users(count: int, op: str = f"math.absf {{0}} : {SQUARE}") -> Iterator[str]:
    text = function().replace("return %v0", f"return %v{count}")
    return _insert(chain(count, op), text, "  return")


def _with_constants(function_text: str, count: int) -> Iterator[str]:
    return _insert(chain(count, "arith.constant 0 : index", "c"), function_text, "  return")


def function_ops(count: int) -> Iterator[str]:
    """Two are the matmul and the return."""
    return _with_constants(function(), count - 2)


def values(count: int) -> Iterator[str]:
    yield function()
    for first in range(1, count, 1000):
        empty = f"func.func @f{first}() {{\n  return\n}}\n"
        yield from _with_constants(empty, min(1000, count - first))


def matmuls(count: int) -> Iterator[str]:
    a = "tensor<256x256xf8E4M3FN>"
    return users(count - 1, f"fp8gemm.matmul %a, %b outs({{0}}) : {a}, {a} -> {SQUARE}")


def arguments(count: int) -> Iterator[str]:
    return _insert((f"%x{i}: {SQUARE}, " for i in range(count - 3)), function(), "%a")


def size_formula(count: int, op: str = "arith.maxui {0}, %c0 : index") -> Iterator[str]:
    """The result's rows are computed in `count` - 1 steps, each of which adds a term."""
    text = function(m="?").replace("outs(%init)", "outs(%empty)")
    steps = f"""  %c0 = arith.constant 0 : index
  %m0 = tensor.dim %a, %c0 : tensor<?x256xf8E4M3FN>
  %empty = tensor.empty(%m{count - 1}) : tensor<?x256xf32>
"""
    text = text.replace("  %v0 =", f"{steps}  %v0 =")
    return _insert(chain(count - 1, op, "m"), text, "  %empty")


def assertions(count: int) -> Iterator[str]:
    yield from _insert(
        (f'  cf.assert %true, "check {i}"\n' for i in range(count)),
        function().replace("  %v0 =", "  %true = arith.constant true\n  %v0 ="),
        "  %v0 =",
    )


def operands(count: int) -> Iterator[str]:
    """Of ops that quantize up to 62 sources each."""
    source, signature, body, results = "tensor<128x128xbf16>", [], [], []
    for op, first in enumerate(range(0, count, 64)):
        sources = max(min(64, count - first) - 2, 2)
        data, scale = f"tensor<{sources}x128x128xf8E4M3FN>", f"tensor<{sources}x128x1xf32>"
        signature.append(f"%d{op}: {data}, %s{op}: {scale}")
        body.append(
            f"  %q{op}:2 = fp8gemm.quantize {', '.join(f'%x{i}' for i in range(sources))} "
            f"outs(%d{op} scale(%s{op}, block = [1, 128])) "
            f": {source} -> {data}, {scale}\n"
        )
        results += [(f"%q{op}#0", data), (f"%q{op}#1", scale)]
    values, types = (", ".join(each) for each in zip(*results, strict=True))
    signature += (f"\n    %x{i}: {source}" for i in range(62))
    yield f"func.func @f({', '.join(signature)}) -> ({types}) {{\n"
    yield from body
    yield f"  return {values} : {types}\n}}\n"


def after_others(write: Writer) -> Writer:
    """After functions that take many seconds to compile."""
    return lambda count: itertools.chain(dynamic_functions(100), write(count))


class Limit(NamedTuple):
    write: Writer
    most: int
    message: str
    flags: tuple[str, ...] = COMPILE


LIMITS = {
    "MiB of input": Limit(of_size, 256, "the input may have at most 256 MiB"),
    "nested brackets": Limit(nested, 256, "nests brackets more than 256 deep"),
    "digits": Limit(digits, 512, "a number of more than 512 digits"),
    "tokens": Limit(tokens, 250_000, "250000 tokens that an input to compile may have"),
    "M": Limit(lambda m: [function(m=m)], 2**30, "a size may be at most 1073741824"),
    "K": Limit(lambda k: [function(k=k)], 2**30, "a size may be at most 1073741824"),
    "groups": Limit(lambda g: [function(stack=f"{g}x")], 4096, "but may have at most 4096"),
    "functions": Limit(functions, 256, "at most 256 functions"),
    "functions with a dynamic M": Limit(dynamic_functions, 124, "could pass its 32 MiB", WHOLE),
    "matmuls in a function": Limit(matmuls, 5, "at most 16"),
    "ops in a function": Limit(function_ops, 4096, "may hold at most 4096 ops"),
    "arguments": Limit(arguments, 80, "may take at most 80 arguments"),
    "ops of an epilogue": Limit(epilogue, 1024, "an epilogue may have at most 1024 ops"),
    "users to fuse": Limit(users, 1024, "an epilogue may have at most 1024 ops"),
    "terms of a size's formula": Limit(size_formula, 64, "at most 64 terms"),
    "checks of sizes": Limit(assertions, 512, "at most 512 checks"),
    "operands": Limit(operands, 128, "at most 128 operands"),
    "values": Limit(values, 250_000, "250000 values that an input may define", ()),
    "problem-level ops": Limit(matmuls, 16_384, "16384 problem-level ops", ()),
    "ops of an epilogue, not compiled": Limit(epilogue, 1024, "at most 1024 ops", ()),
    "distinct ops": Limit(
        distinct_ops, 256, "at most 256 distinct ops", ("--fp8gemm-lower-to-runtime",)
    ),
}
LIMITS |= {
    f"{name}, after other functions": LIMITS[name]._replace(
        write=after_others(LIMITS[name].write), flags=WHOLE
    )
    for name in (
        "matmuls in a function",
        "terms of a size's formula",
        "checks of sizes",
        "operands",
    )
}
GROWTH = ["MiB of input", "functions", "ops of an epilogue", "users to fuse"]


class Outcome(NamedTuple):
    status: int
    messages: str
    cpu_seconds: float
    megabytes: float


def run(tool: Path, text: Iterable[str], flags: Iterable[str], folder: Path) -> Outcome:
    """Leaves its output as k.out in `folder`, if it succeeds, and any description as k.json."""
    source, log = folder / "k.mlir", folder / "log"
    with source.open("w", encoding="utf-8") as file:
        file.writelines(text)
    with log.open("w") as errors:
        command = [str(tool), str(source), *flags, "-o", f"{folder}/k.out"]
        child = subprocess.Popen(command, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    source.unlink()
    seconds = usage.ru_utime + usage.ru_stime
    return Outcome(
        child.returncode, log.read_text(errors="replace"), seconds, usage.ru_maxrss / 1e3
    )


def _counts_past(name: str) -> Iterator[int]:
    """Doubles from just past the limit, to 4 times that at least."""
    count = LIMITS[name].most + 1
    # By half a million of anything, the count of tokens or values has stopped the reading.
    last = max(4 * count, 0 if name == "MiB of input" else 1 << 19)
    while count <= last:
        yield count
        count *= 2


def _cost(*outcomes: Outcome) -> str:
    seconds = max(outcome.cpu_seconds for outcome in outcomes)
    return f"{seconds:.2f} s, {max(outcome.megabytes for outcome in outcomes):.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.limits", description=__doc__)
    built = Path(__file__).resolve().parent.parent / "build/bin/fp8-opt"
    parser.add_argument("--fp8-opt", type=Path, default=built)
    tool = parser.parse_args().fp8_opt
    if not tool.is_file():
        parser.error(f"{tool} does not exist; run utils/build.sh")

    def measure(name: str, count: int) -> Outcome:
        write, most, message, flags = LIMITS[name]
        with tempfile.TemporaryDirectory() as folder:
            outcome = run(tool, write(count), flags, Path(folder))
        # Far past one limit, an input may meet another first.
        wanted = message if count == most + 1 else "error: " if count > most else ""
        if outcome.status != int(count > most) or wanted not in outcome.messages:
            raise SystemExit(f"{count} {name} gave {outcome.status}:\n{outcome.messages[:2000]}")
        return outcome

    print("| Refused | Just past the limit | The most of any count |\n|---|---|---|")
    for name in LIMITS:
        outcomes = [measure(name, count) for count in _counts_past(name)]
        print(f"| {name} | {_cost(outcomes[0])} | {_cost(*outcomes)} |", flush=True)
    print("\n| Compiled | Count | Takes | Ten times as many take |\n|---|---|---|---|")
    for name in GROWTH:
        tenth = LIMITS[name].most // 10
        costs = (_cost(measure(name, count)) for count in (tenth, tenth * 10))
        print(f"| {name} | {tenth} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
