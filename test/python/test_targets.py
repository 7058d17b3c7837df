"""Samples of the other tests, on the simulator, for each target but the default.

`pytest --target` runs all of them for one target.
"""

import pytest
import torch

import fp8gemm
import test_block_scales
import test_epilogue_sweep
import test_sparse_sweep
import test_sweep
from fp8gemm import testing
from fp8gemm._problem import Format, Grouping, Problem
from sparse import two_of_four
from support import E4M3, E8M0, PER_ROW, TOKENS, WEIGHTS, assert_exact, bits, integers
from test_block_scales import LAYOUTS, MXFP8

CPU = torch.device("cpu")
# One for each way to generate a kernel, and the others, which differ in few instructions.
MAIN_TARGETS = ["sm_89", "sm_100a", "sm_120a"]
TARGETS = [*MAIN_TARGETS, "sm_100f", "sm_103a", "sm_110a", "sm_120f", "sm_121a"]

RANDOM_RUNS = {
    "dense": lambda seed: test_sweep.test_random_problem(CPU, test_sweep.random_case, seed),
    "grouped": lambda seed: test_sweep.test_random_problem(
        CPU, test_sweep.random_grouped_case, seed
    ),
    "sparse": lambda seed: test_sparse_sweep.test_random_problem(
        CPU, test_sweep.random_case if seed % 3 == 2 else test_sweep.random_grouped_case, seed
    ),
    "epilogue": lambda seed: test_epilogue_sweep.test_random_problem(CPU, seed),
    "block-scales": lambda seed: test_block_scales.test_random_problem(CPU, seed),
}


@pytest.fixture(params=TARGETS)
def target(request, use_target):
    use_target(request.param)
    return request.param


@pytest.mark.parametrize("kind", RANDOM_RUNS)
def test_random_problems(target, kind):
    first = 100 * (1 + TARGETS.index(target))
    for seed in range(first, first + (24 if target in MAIN_TARGETS else 6)):
        RANDOM_RUNS[kind](seed)


@pytest.mark.parametrize("sparse", [False, True])
def test_int8_is_exact(target, sparse):
    a, b = (torch.randint(-128, 128, (rows, 400), dtype=torch.int8) for rows in (150, 200))
    b = two_of_four(b) if sparse else b
    result = fp8gemm.matmul(a, fp8gemm.compress(b) if sparse else b, out_dtype=torch.int32)
    assert torch.equal(result, a.int() @ b.int().T)


def test_an_empty_k_gives_zeros(target):
    assert not assert_exact(integers(5, 0, None, CPU), integers(24, 0, None, CPU)).any()


def test_chosen_problems(target):
    test_block_scales.test_swiglu_with_a_quantized_result(CPU, "swizzled")
    test_block_scales.test_scales_may_be_bytes_at_any_address(CPU)
    test_block_scales.test_a_nan_scale_reaches_only_its_row(CPU)
    test_block_scales.test_scales_that_are_no_powers_of_two_are_applied_exactly(CPU)


@pytest.mark.parametrize(
    "options",
    [
        {"block": TOKENS},
        {"block": WEIGHTS, "dtype": torch.float8_e5m2, "transpose": True},
        {"block": MXFP8, "scale_layout": "swizzled"},
        {"block": (None, None), "dtype": torch.int8},
    ],
)
def test_quantizers_give_the_bits_of_the_default_target(target, options):
    x = torch.randn(150, 300, dtype=torch.bfloat16)
    result, expected = (fp8gemm.quantize(x, target=t, **options) for t in (target, "sm_90a"))
    assert torch.equal(bits(result.data), bits(expected.data))
    assert torch.equal(bits(result.scale), bits(expected.scale))
    error = testing.relative_error(
        testing.dequantize(fp8gemm.pack_scales(result)),
        x.double().T if options.get("transpose") else x.double(),
    )
    assert error < 6e-2


MX = Format(E4M3, E8M0, MXFP8)
WIDE_MX = Format(E4M3, E8M0, TOKENS)
BLOCKWISE = test_sweep.layer(TOKENS, WEIGHTS, 4096, 7168)
# A real layer for each kind of main loop.
LAYERS = {
    "blockwise": BLOCKWISE,
    "rowwise": test_sweep.layer(PER_ROW, PER_ROW, 4096, 14336),
    "mxfp8": Problem(MX, MX, 4096, 7168, torch.bfloat16),
    "sparse": test_sparse_sweep.with_sparse("b", BLOCKWISE),
    "sparse-e8m0": Problem(WIDE_MX, WIDE_MX._replace(sparse=True), 4096, 7168, torch.bfloat16),
    "along-k": Problem(MX, MX, 4096, 7168, torch.float32, grouping=Grouping("along_k", 8)),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("target", MAIN_TARGETS, indirect=True)
def test_schedules(target, name, pytestconfig):
    """The selector's best for each tile height, cluster and K split, or else all that it weighs."""
    problem = LAYERS[name]
    weighed = [each for m in (4096, 128, 16) for each in test_sweep.schedules_for(problem, m)]
    kinds = {}
    for schedule in weighed:
        pairs = [test_sweep.pair_in(schedule, field) for field in ("tile", "cluster")]
        kind = pairs[0][0], *pairs[1], "swap = true" in schedule, "split_k = 1," in schedule
        kinds.setdefault(kind, schedule)
    schedules = sorted(
        set(weighed if pytestconfig.getoption("--all-schedules") else kinds.values())
    )
    assert len(schedules) >= 2

    shrink = test_sweep.small_grouped_case if problem.grouping else test_sweep.small_case
    for seed, schedule in enumerate(schedules):
        case = shrink(problem, schedule, seed)
        layouts = [LAYOUTS[seed % 3] if problem.a.scale_dtype is E8M0 else "plain"] * 2
        test_block_scales.run_in_layouts(case, layouts, CPU)
