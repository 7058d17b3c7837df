"""Measures how fp8-opt refuses input past each limit, and how its time grows below them."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# The text comes in pieces, since this process's memory counts towards its children's.
Writer = Callable[[int], Iterable[str]]
SQUARE = "tensor<256x256xf32>"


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


def chain(count: int, op: str, value: str = "v") -> str:
    """`op` names the previous value {0}."""
    return "".join(f"  %{value}{i + 1} = {op.format(f'%{value}{i}')}\n" for i in range(count))


def of_size(mebibytes: int) -> Iterator[str]:
    line = "//" + "." * ((1 << 20) - 3) + "\n"
    yield function().ljust(len(line))
    yield from (line for _ in range(mebibytes - 1))


def nested(depth: int) -> Iterator[str]:
    yield "module attributes {a.b = " + "[" * (depth - 1) + "]" * (depth - 1) + "} {\n"
    yield function() + "}"


def functions(count: int) -> Iterator[str]:
    return (function(f"f{i}") for i in range(count))


def epilogue(count: int, op: str = "arith.addf {0}, %e0 : f32") -> Iterator[str]:
    body = f"^bb0(%e0: f32):\n{chain(count, op, 'e')}  fp8gemm.yield %e{count} : f32"
    yield function(epilogue=f"epilogue {{\n{body}\n}}")


def _with_users(ops: str, count: int) -> str:
    return function().replace("  return %v0", f"{ops}  return %v{count}")


def users(count: int) -> Iterator[str]:
    yield _with_users(chain(count, f"math.absf {{0}} : {SQUARE}"), count)


def _with_constants(function_text: str, count: int) -> str:
    return function_text.replace(
        "  return", chain(count, "arith.constant 0 : index", "c") + "  return"
    )


def function_ops(count: int) -> Iterator[str]:
    """Two are the matmul and the return."""
    yield _with_constants(function(), count - 2)


def values(count: int) -> Iterator[str]:
    """All but the matmul's are in functions that are not compiled."""
    yield function()
    for first in range(1, count, 1000):
        yield _with_constants(f"func.func @f{first}() {{\n  return\n}}\n", min(1000, count - first))


def matmuls(count: int) -> Iterator[str]:
    a = "tensor<256x256xf8E4M3FN>"
    op = f"fp8gemm.matmul %a, %b outs({{0}}) : {a}, {a} -> {SQUARE}"
    yield _with_users(chain(count - 1, op), count - 1)


def arguments(count: int) -> Iterator[str]:
    extra = "".join(f"%x{i}: {SQUARE}, " for i in range(count - 3))
    yield function().replace("(%a", f"({extra}%a")


def size_formula(count: int, op: str = "arith.maxui {0}, {0} : index") -> Iterator[str]:
    """The result's rows are computed in `count` steps, each of which reads the last one twice."""
    text = function(m="?").replace("outs(%init)", "outs(%empty)")
    steps = f"""  %c0 = arith.constant 0 : index
  %m0 = tensor.dim %a, %c0 : tensor<?x256xf8E4M3FN>
{chain(count, op, "m")}  %empty = tensor.empty(%m{count}) : tensor<?x256xf32>
"""
    yield text.replace("  %v0 =", f"{steps}  %v0 =")


class Limit(NamedTuple):
    write: Writer
    most: int
    message: str


LIMITS = {
    "MiB of input": Limit(of_size, 256, "the input may have at most 256 MiB"),
    "nested brackets": Limit(nested, 256, "nests brackets more than 256 deep"),
    "M": Limit(lambda m: [function(m=m)], 2**30, "a size may be at most 1073741824"),
    "K": Limit(lambda k: [function(k=k)], 2**30, "a size may be at most 1073741824"),
    "groups": Limit(lambda g: [function(stack=f"{g}x")], 4096, "but may have at most 4096"),
    "functions": Limit(functions, 256, "at most 256 functions"),
    "matmuls in a function": Limit(matmuls, 5, "at most 16"),
    "ops in a function": Limit(function_ops, 4096, "may hold at most 4096 ops"),
    "values": Limit(values, 250_000, "250000 values that an input may define"),
    "arguments": Limit(arguments, 80, "arguments, but may have at most 80"),
    "ops of an epilogue": Limit(epilogue, 1024, "an epilogue may have at most 1024 ops"),
    "users to fuse": Limit(users, 1024, "an epilogue may have at most 1024 ops"),
    "doublings of a size's formula": Limit(size_formula, 9, "at most 16384 characters"),
}
GROWTH = ["MiB of input", "functions", "ops of an epilogue", "users to fuse"]


class Outcome(NamedTuple):
    status: int
    messages: str
    cpu_seconds: float
    megabytes: float


def compile_to_ptx(tool: Path, text: Iterable[str], folder: Path) -> Outcome:
    """Leaves k.ptx and k.json in `folder`, if it succeeds."""
    source, log = folder / "k.mlir", folder / "log"
    with source.open("w", encoding="utf-8") as file:
        file.writelines(text)
    with log.open("w") as errors:
        command = [str(tool), str(source), "--emit=ptx", "--only-m=256", "-o", f"{folder}/k.ptx"]
        child = subprocess.Popen(command, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    source.unlink()
    seconds = usage.ru_utime + usage.ru_stime
    return Outcome(
        child.returncode, log.read_text(errors="replace"), seconds, usage.ru_maxrss / 1e3
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.limits", description=__doc__)
    built = Path(__file__).resolve().parent.parent / "build/bin/fp8-opt"
    parser.add_argument("--fp8-opt", type=Path, default=built)
    tool = parser.parse_args().fp8_opt
    if not tool.is_file():
        parser.error(f"{tool} does not exist; run utils/build.sh")

    def measure(name: str, count: int) -> str:
        write, most, message = LIMITS[name]
        with tempfile.TemporaryDirectory() as folder:
            status, messages, seconds, megabytes = compile_to_ptx(tool, write(count), Path(folder))
        if status != int(count > most) or (status and message not in messages):
            raise SystemExit(f"{count} {name} gave status {status}:\n{messages[:2000]}")
        return f"{count}: {seconds:.2f} s, {megabytes:.0f} MB"

    print("| Refused | Just past the limit | Ten times the limit |\n|---|---|---|")
    for name, (_, most, _) in LIMITS.items():
        print(f"| {name} | {measure(name, most + 1)} | {measure(name, most * 10)} |", flush=True)
    print("\n| Compiled | A tenth | Near the limit |\n|---|---|---|")
    for name in GROWTH:
        tenth = LIMITS[name].most // 10
        print(f"| {name} | {measure(name, tenth)} | {measure(name, tenth * 10)} |", flush=True)


if __name__ == "__main__":
    main()
