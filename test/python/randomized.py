"""Picks a matmul from the product of all features. A seed and the targets decide all of it.

Compiling takes longer than running, so consecutive seeds share what a kernel is compiled for, and
differ in M, the groups' sizes, the strides and the data.
"""

import contextlib
import functools
import random
import re
from dataclasses import replace

import torch

from cases import NO_FUSION, REFUSALS, Case, Fusion
from fp8gemm._core._problem import Format, Grouping, Problem
from support import E4M3, E5M2, E8M0, PER_ROW, PER_TENSOR, TOKENS, WEIGHTS

CASES_PER_KERNEL = 4
# One for each other way to generate a kernel, and the rest, which differ in few instructions.
MAIN_TARGETS = ["sm_89", "sm_100a", "sm_120a"]
OTHER_TARGETS = ["sm_100f", "sm_103a", "sm_110a", "sm_120f", "sm_121a"]
KINDS = ["counts", "ends", "row_ids", "masked", "batched", "along_k"]
LAYOUTS = ["plain", "packed", "swizzled"]
USUAL_BLOCKS = [(TOKENS, WEIGHTS), (TOKENS, TOKENS), (PER_ROW, PER_ROW), (PER_TENSOR, PER_TENSOR)]
ENDINGS = [
    *[(), ("relu",), ("swiglu",), ("softmax",)] * 2,
    *[("silu",), ("gelu",), ("gelu_tanh",), ("relu", "softmax"), ("swiglu", "softmax")],
]
_FIELD = re.compile(r"(\w+) = (\[.*?\]|\w+)")


def targets_for(device):
    """Those to pick from; the likelier ones are repeated."""
    if device.type == "cpu":
        return ("sm_90a",) * 14 + tuple(MAIN_TARGETS * 5 + OTHER_TARGETS)
    # Every GPU that has FP8 runs Ada's PTX.
    return ("{}.{}".format(*torch.cuda.get_device_capability(device)),) * 5 + ("sm_89",)


def make_case(seed, device, targets):
    first = _random_kernel(seed // CASES_PER_KERNEL, device, targets)
    rng = random.Random(f"call {seed}")
    case = _random_sizes(rng, first) if seed % CASES_PER_KERNEL else first
    untidiness = rng.choice([0, 0.2, 0.6])
    return replace(case, seed=seed, untidiness=untidiness, allocates_result=rng.random() < 0.15)


@functools.lru_cache(maxsize=1)
def _random_kernel(number, device, targets):
    case = make_unscheduled(number, targets)
    rng = random.Random(f"schedule {number}")
    # A GPU gives a CTA several tiles of a small problem only under a limit, which a K split breaks.
    case = replace(case, is_limited=1 < case.sm_count < 132 and rng.random() < 0.5)
    if rng.random() < 0.2:
        return case
    case = _random_schedule(rng, case, device)
    is_split = re.search(r"split_k = (?!1\b)", case.problem.schedule or "")
    return replace(case, is_limited=False) if is_split else case


def make_unscheduled(number, targets):
    rng = random.Random(f"kernel {number}")
    grouping = None
    if rng.random() < 0.5:
        kind = rng.choice(KINDS)
        hint = rng.choice([None, 16, 128]) if kind == "masked" else None
        group_count = rng.choice([1, 2, 3, 3, 5, 5, 35 if kind in ("counts", "ends") else 7])
        grouping = Grouping(kind, group_count, rng.choice([torch.int32, torch.int64]), hint)
    a, b = _widen(random.Random(f"width {number}"), *_random_formats(rng, grouping))

    # The most M, N and K. The large ones give each of a GPU's SMs several tiles, or a long loop.
    limits = rng.choice([16, 80, 150, 300 if grouping else 600]), 400, 600 if grouping else 1200
    if not grouping and rng.random() < 0.12:
        limits = rng.choice([(1500, 1500, 300), (40, 200, 4200), (130, 2500, 600)])
    n, k = (_random_extent(rng, most) for most in limits[1:])
    problem = Problem(
        a,
        b,
        n,
        k * (rng.random() < 0.99),
        rng.choice([torch.bfloat16, torch.bfloat16, torch.float16, torch.float32]),
        accumulate=rng.random() < 0.25,
        fast_accumulation=rng.random() < 0.3,
        batch_invariant=rng.random() < 0.1,
        constant_weights=rng.random() < 0.25,
        grouping=grouping,
    )
    problem, fusion = _random_result(rng, problem)
    case = Case(
        problem,
        rng.randint(2, limits[0]),
        fusion=fusion,
        target=random.Random(f"target {number}").choice(targets),
        sm_count=rng.choice([1, 2, 3, 5, 8, 16, 132, 132]),
        order_of_events=number,
    )
    return _random_groups(rng, case)


def _random_extent(rng, most):
    """Sizes that are not multiples of 16 leave the paths through TMA."""
    unit = rng.choice([128, 16, 16, 1])
    return unit * rng.randint(1, most // unit)


def _random_formats(rng, grouping):
    is_int8, sparse_side = rng.random() < 0.25, rng.choice("abb") if rng.random() < 0.3 else None
    # Now and then, a combination that sparse operands do not allow.
    is_careful = rng.random() < 0.97
    if sparse_side and grouping and is_careful:
        sparse_side = {"along_k": None, "counts": "b", "ends": "b"}.get(grouping.kind, sparse_side)
    spans = [64, 128, 128] if sparse_side and is_careful else [32, 64, 128, 128]

    # Blackwell's MMAs apply the scales only if both are E8M0 and change along K.
    recipe = rng.choice(["usual", "any", "any", "none" if is_int8 else "e8m0"])
    formats = []
    for side, block in zip("ab", rng.choice(USUAL_BLOCKS), strict=True):
        dtype = torch.int8 if is_int8 else rng.choice([E4M3, E4M3, E5M2])
        scale_dtype = torch.float32
        if recipe != "usual":
            block = rng.choice([1, 1, 32, 64, 128, None]), rng.choice([*spans, None])
            scale_dtype = rng.choice(
                [torch.float32] * 4 + [torch.bfloat16, E8M0, torch.uint8, None]
            )
        if recipe == "e8m0":
            block, scale_dtype = (block[0], rng.choice(spans)), E8M0
        if recipe == "none" or scale_dtype is None:
            block, scale_dtype = PER_TENSOR, None
        layout = rng.choice(LAYOUTS) if scale_dtype is E8M0 and side != sparse_side else "plain"
        formats.append(Format(dtype, scale_dtype, block, side == sparse_side, layout))
    return formats


def _widen(rng, a, b):
    """Makes some dense activations, and fewer weights, 16 bits wide."""
    if a.sparse or b.sparse or rng.random() < 0.7:
        return a, b
    wide = Format(rng.choice([torch.bfloat16, torch.float16]))
    return wide, wide if rng.random() < 0.25 else b


def _random_result(rng, problem):
    is_unscaled = not problem.a.scale_dtype and not problem.b.scale_dtype
    if problem.a.dtype is torch.int8 and is_unscaled and rng.random() < 0.6:
        return problem._replace(result_dtype=torch.int32), NO_FUSION

    fusion = NO_FUSION
    if rng.random() < 0.5:
        inputs = [tuple(rng.random() < 0.6 for _ in range(3)) for _ in range(rng.randint(0, 3))]
        ending = rng.choice(ENDINGS)
        shrinks = bool(inputs) or "softmax" in ending or rng.random() < 0.3
        fusion = Fusion(tuple(inputs), ending, shrinks, has_bias=rng.random() < 0.4)
        if "swiglu" in ending:
            problem = problem._replace(n=2 * (problem.n + -problem.n % 8 * problem.b.sparse))
    if rng.random() < 0.2:
        problem = problem._replace(
            result_dtype=rng.choice([E4M3, E4M3, E5M2, torch.int8]),
            result_block=(1, rng.choice([32, 64, 128])),
            result_scale_dtype=rng.choice([torch.float32, E8M0]),
            accumulate=False,
        )
    return problem, fusion


def _random_sizes(rng, case):
    """Another call. Without a schedule, M stays in the range that the kernel serves."""
    if case.problem.schedule:
        m = rng.choice([rng.randint(1, 20), *(rng.randint(1, 2 * case.m) for _ in range(3))])
    else:
        m = case.m - rng.randint(0, case.m // 8)
    return _random_groups(rng, replace(case, m=m * (rng.random() < 0.99)))


def _random_groups(rng, case):
    if not (grouping := case.problem.grouping):
        return case
    kind, count, m = grouping.kind, grouping.group_count, case.m
    if kind == "along_k":
        sizes = [128 * rng.randint(0, 2) for _ in range(count)]
        # The last group may be cut short by K, or be followed by some that is no group's.
        case = case.with_problem(k=max(sum(sizes) + rng.choice([0, 0, -48, -3, 16, 77]), 0))
    elif kind in ("counts", "ends"):
        total = rng.choice([m, rng.randint(0, m)])
        ends = [0, *sorted(rng.randint(0, total) for _ in range(count - 1)), total]
        sizes = [ends[i + 1] - ends[i] for i in range(count)]
    else:
        sizes = [rng.choice([0, m, *(rng.randint(0, m) for _ in range(3))]) for _ in range(count)]
        if kind == "row_ids":
            sizes = [-(-size // 2) for size in sizes]
    return replace(case, group_sizes=tuple(sizes))


def _random_schedule(rng, case, device):
    """One of the selector's candidates, in half of the cases with some fields changed."""
    candidates = []
    with contextlib.suppress(ValueError):  # The call meets it again.
        candidates = case.candidates()
    if not candidates:
        return case
    schedule = rng.choice(rng.choice([candidates, candidates[:8]]))
    # The selector holds stores only for problems larger than these.
    held = schedule.replace("hold_stores = false", "hold_stores = true")
    if rng.random() < 0.4 and not _is_illegal(case.with_problem(schedule=held), device):
        schedule = held
    for _ in range(rng.choice([0, 12])):
        varied = case.with_problem(schedule=vary_schedule(rng, schedule, candidates))
        if rng.random() < 0.02 or not _is_illegal(varied, device):
            return varied
    return case.with_problem(schedule=schedule)


def _is_illegal(case, device):
    """The run finds the kernel in the cache, and meets any fault of the compiler again."""
    try:
        with contextlib.suppress(RuntimeError):
            case.kernels(device).build(case.m)
    except ValueError as error:
        return bool(REFUSALS.search(str(error)))
    return False


def vary_schedule(rng, schedule, others):
    """Changes a few fields, whatever they are, and may leave others to their defaults."""
    fields = dict(_FIELD.findall(schedule))
    changed = rng.sample(list(fields), rng.randint(1, 3))
    for name in changed:
        if re.search(r"\d|true|false", fields[name]):
            fields[name] = re.sub(r"\w+", lambda word: _vary_value(rng, word[0]), fields[name])
        else:
            fields[name] = dict(_FIELD.findall(rng.choice(others))).get(name, fields[name])
    # The first field is the one that has no default.
    kept, keep_share = {next(iter(fields)), *changed}, rng.choice([1, 1, 0.7])
    given = (
        f"{name} = {fields[name]}" for name in fields if name in kept or rng.random() < keep_share
    )
    return f"#fp8gemm.schedule<{', '.join(given)}>"


def _vary_value(rng, word):
    if not word.isdigit():
        return rng.choice(["true", "false"]) if word in ("true", "false") else word
    x = int(word)
    step = 8 if x % 8 == 0 and x > 8 else 1
    near = [x, x + step, abs(x - step), x + 3 * step, x // 2, 2 * x, 3 * x // 2]
    return str(rng.choice([*near, rng.randint(0, 4) if step == 1 else x]))
