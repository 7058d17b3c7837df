"""Lists, clears and fills the disk cache of compiled kernels, and tunes their schedules."""

import argparse
import itertools
import json
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence

import torch

from fp8gemm._cli import _timing
from fp8gemm._cli._fill import fill
from fp8gemm._cli._tune import CANDIDATES, tune
from fp8gemm._core import _cache, _capi, _compiler, _devices
from fp8gemm._core._compiler import Options
from fp8gemm._core._kernels import Compilable
from fp8gemm._core._problem import Format, Problem
from fp8gemm._core._quantizers import Quantization, Scales, verify_quantizer
from fp8gemm._core._shapes import check_block
from fp8gemm._core._sm_limit import sm_limit
from fp8gemm._core._types import Block
from fp8gemm._ops import _epilogue, _result
from fp8gemm._tensors._checks import DTYPES
from fp8gemm._tensors._groups import Groups
from fp8gemm._tensors._scaled import checked_block

_ANY_M = 2**30


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _make_parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _list(arguments: argparse.Namespace) -> None:
    entries = list(_cache.entries())
    for folder, group in itertools.groupby(entries, lambda entry: entry.path.parent):
        readable = [(entry, entry.artifact) for entry in group if entry.artifact]
        if not readable or (label := readable[0][0].label) is None:
            continue
        (first, artifact), *_ = readable
        (function,) = json.loads(artifact.description)["functions"]
        kind = "cubin" if artifact.image.startswith(b"\x7fELF") else "PTX"
        print(
            f"{folder.name[:12]}  {function['name']}, {kind} for {label.target} "
            f"with {label.sm_count} SMs{'' if first.is_current else ' (stale)'}"
        )
        types = (
            "x".join([*(str(size or "?") for size in tensor["shape"]), tensor["type"]])
            for tensor in function["arguments"]
        )
        print(textwrap.indent(label.source.strip() if arguments.source else ", ".join(types), "  "))
        # Another build may have cut M into other ranges.
        if first.is_current and function["name"] == "matmul":
            sizes = [entry.path.stem for entry, _ in readable]
            options = Options(label.target, _capi.PTX, label.sm_count)
            variants = _compiler.list_variants(label.source, options)
            stored = [v for v in variants if any(int(m) in rows for m in sizes for rows in v)]
            print("  M:", ", ".join(" and ".join(map(_spell_range, each)) for each in stored))
    stale = sum(not entry.is_current for entry in entries)
    size = sum(len(entry.artifact.image) for entry in entries if entry.artifact)
    print(f"{len(entries)} kernels ({stale} stale), {size / 1e6:.1f} MB, in {_cache.cache_root()}")


def _spell_range(rows: range) -> str:
    return f"{rows.start}-{'' if rows.stop > _ANY_M else rows[-1]}"


def _clear(arguments: argparse.Namespace) -> None:
    entries = [entry for entry in _cache.entries() if not (arguments.stale and entry.is_current)]
    for entry in entries:
        _cache.remove(entry.path)
    print(f"Removed {len(entries)} kernels from {_cache.cache_root()}")


def _fill(arguments: argparse.Namespace) -> None:
    problems = list(dict.fromkeys(_problems(arguments)))
    # A grouped call that allocates its result has kernels of its own.
    problems += [
        each._replace(zero_padding=True)
        for each in problems
        if isinstance(each, Problem) and each.grouping
    ]
    count = fill(problems, _options(arguments), arguments.max_m)
    print(f"{count} kernels are ready in {_cache.cache_root()}")


def _tune(arguments: argparse.Namespace) -> None:
    gpu = _timing.open_gpu()
    matmuls = [each for each in dict.fromkeys(_problems(arguments)) if isinstance(each, Problem)]
    for problem, m in itertools.product(matmuls, arguments.m):
        with sm_limit(arguments.sm_limit):
            (rows, schedule), us, default_us = tune(problem, m, gpu, arguments.top)
        print(
            f"{m}x{problem.n}x{problem.k}: {us:.2f} us, from {default_us:.2f}; "
            f"for M of {_spell_range(rows)}, {schedule}",
            flush=True,
        )


def _options(arguments: argparse.Namespace) -> Options:
    if (arguments.capability is None) != (arguments.sm_count is None):
        raise ValueError("--capability and --sm-count describe a GPU together")
    if arguments.capability is not None:
        if arguments.sm_limit is not None:
            raise ValueError("with --capability, give the SM limit as --sm-count")
        return _devices.gpu_options(arguments.capability, arguments.sm_count, None)
    device = arguments.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cpu":
        print("Compiling for the simulator; for a GPU elsewhere, pass --capability and --sm-count")
    with sm_limit(arguments.sm_limit):
        return _devices.device_for(torch.device(device, 0)).options(None)


def _problems(arguments: argparse.Namespace) -> Iterator[Compilable]:
    """For each shape, the quantization of its activations and the matmul."""
    a = Format(arguments.dtype, arguments.a_scale_dtype, arguments.a_block)
    b = Format(arguments.dtype, arguments.b_scale_dtype, arguments.b_block)
    result = _result.format_for(arguments.out_dtype)
    for *stack, n, k in arguments.shapes:
        grouping = None
        if stack:
            values = torch.empty(0, dtype=arguments.group_dtype)
            groups = Groups(arguments.groups, values, None, arguments.expected_m)
            grouping = groups._grouping(stack[0])
        rank = 3 if stack and arguments.groups == "masked" else 2
        scales = Scales(arguments.a_scale_dtype, a.block, "plain")
        quantization = Quantization(arguments.input_dtype, rank, k, a.dtype, scales)
        verify_quantizer(quantization)
        yield quantization

        bias = torch.empty(*stack, n, dtype=arguments.bias_dtype) if arguments.bias_dtype else None
        product = _epilogue.Product(stack[0] if stack else None, 1, n)
        yield Problem(
            a,
            b,
            n,
            k,
            result.dtype,
            fast_accumulation=arguments.fast_accumulation,
            batch_invariant=arguments.batch_invariant,
            constant_weights=arguments.constant_weights,
            grouping=grouping,
            epilogue=_epilogue.prepare(bias, arguments.epilogue, product)[0],
            result_scale_dtype=result.scale_dtype,
            result_block=result.block,
        )


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive 32-bit integer")
    return int(text)


def _shape(text: str) -> tuple[int, ...]:
    if text.count("x") not in (1, 2):
        raise argparse.ArgumentTypeError(f"a shape is NxK or GxNxK, not {text!r}")
    return tuple(map(_positive, text.split("x")))


def _block(text: str) -> Block:
    try:
        block = checked_block([None if size == "all" else int(size) for size in text.split("x")])
        check_block(block)
    except (TypeError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no block like 1x128: {error}") from None
    return block


def _capability(text: str) -> int:
    if not re.fullmatch(r"\d\d?\.\d", text):
        raise argparse.ArgumentTypeError(f"a compute capability is like 9.0, not {text!r}")
    return int(text.replace(".", ""))


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fp8gemm", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="command")

    listing = commands.add_parser("list", help="show the stored kernels")
    listing.add_argument("--source", action="store_true", help="show the MLIR of each")
    listing.set_defaults(run=_list)

    clearing = commands.add_parser("clear", help="remove the stored kernels")
    clearing.add_argument("--stale", action="store_true", help="only those of other builds")
    clearing.set_defaults(run=_clear)

    filling = commands.add_parser("fill", help="compile what a model's weights will need")
    filling.set_defaults(run=_fill)
    _add_problem_arguments(filling)
    _add_fill_arguments(filling)

    tuning = commands.add_parser("tune", help="find the fastest schedules on this GPU")
    tuning.set_defaults(run=_tune)
    _add_problem_arguments(tuning)
    tuning.add_argument("--m", type=_positive, nargs="+", required=True, help="the rows to time")
    tuning.add_argument(
        "--top", type=_positive, default=CANDIDATES, help="the schedules to try (%(default)s)"
    )
    return parser


def _add_problem_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument

    def add_dtype(flag: str, default: str | None, what: str) -> None:
        names = {name: dtype for dtype, name in DTYPES.items()}

        def parse(text: str) -> torch.dtype:
            if text not in names:
                raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(names)}")
            return names[text]

        add(flag, type=parse, default=default, metavar="TYPE", help=f"{what} ({default})")

    add("shapes", type=_shape, nargs="+", metavar="SHAPE", help="NxK, or GxNxK for experts")
    add("--a-block", type=_block, default="1x128", help="of activations; 'all' is whole (1x128)")
    add("--b-block", type=_block, default="128x128", help="of weights (128x128)")
    add_dtype("--dtype", "float8_e4m3fn", "of both operands")
    add_dtype("--a-scale-dtype", "float32", "of the activations' scales")
    add_dtype("--b-scale-dtype", "float32", "of the weights' scales")
    add_dtype("--input-dtype", "bfloat16", "of what is quantized")
    add_dtype("--out-dtype", "bfloat16", "of the result")
    add_dtype("--bias-dtype", None, "add a bias of this type")
    add("--epilogue", action="append", metavar="NAME", help="a named step; may be repeated")
    for flag in ("--fast-accumulation", "--batch-invariant", "--constant-weights"):
        add(flag, action="store_true", help="as for matmul")
    kinds = ("counts", "ends", "row_ids", "masked")
    add("--groups", choices=kinds, default="counts", help="how experts get their rows (counts)")
    add_dtype("--group-dtype", "int32", "of that tensor")
    add("--expected-m", type=_positive, help="the hint of masked groups")
    add("--sm-limit", type=_positive, help="as for set_sm_limit")


def _add_fill_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-m", type=_positive, default=16384, help="the most rows (16384)")
    add("--device", choices=("cuda", "cpu"), help="the first GPU, or else the simulator")
    add("--capability", type=_capability, help="of a GPU that need not be here, such as 9.0")
    add("--sm-count", type=_positive, help="of that GPU, such as 132")
