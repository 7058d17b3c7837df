"""Kernels for another compiler, Triton. Each computes d = a @ b.T, or copies a tile."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell
from triton.experimental.gluon.language.nvidia.blackwell import mbarrier


@triton.jit
def _tile(base, row, column, rows: tl.constexpr, columns: tl.constexpr, pitch: tl.constexpr):
    row_starts = base + (row + tl.arange(0, rows))[:, None] * pitch
    return row_starts + column + tl.arange(0, columns)[None, :]


@triton.jit
def dot(a, b, d, n: tl.constexpr, k: tl.constexpr, tile_m: tl.constexpr, tile_k: tl.constexpr):
    row = tl.program_id(0) * tile_m
    total = tl.zeros((tile_m, n), d.dtype.element_ty)
    for step in range(0, k, tile_k):
        x = tl.load(_tile(a, row, step, tile_m, tile_k, k))
        y = tl.load(_tile(b, 0, step, n, tile_k, k))
        total = tl.dot(x, y.T, total, out_dtype=total.dtype)
    tl.store(_tile(d, row, 0, tile_m, n, n), total)


@triton.jit
def dot_of_converted(a, b, d, n: tl.constexpr, k: tl.constexpr):
    """Converts a to b's type in registers, from which the MMA then takes it."""
    total = tl.zeros((64, n), tl.float32)
    for step in range(0, k, 64):
        y = tl.load(_tile(b, 0, step, n, 64, k))
        x = tl.load(_tile(a, 0, step, 64, 64, k)).to(y.dtype)
        total = tl.dot(x, y.T, total)
    tl.store(_tile(d, 0, 0, 64, n, n), total)


@triton.jit
def dot_by_tma(a, b, d, k: tl.constexpr):
    tile_m: tl.constexpr = d.block_shape[0]
    n: tl.constexpr = d.block_shape[1]
    row = tl.program_id(0) * tile_m
    total = tl.zeros((tile_m, n), d.dtype)
    for step in range(0, k, a.block_shape[1]):
        total = tl.dot(a.load([row, step]), b.load([0, step]).T, total, out_dtype=total.dtype)
    d.store([row, 0], total)


@triton.jit
def dot_scaled(a, b, a_scales, b_scales, d, n: tl.constexpr, k: tl.constexpr):
    row = tl.program_id(0) * 128
    total = tl.zeros((128, n), tl.float32)
    for step in range(0, k, 128):
        x = tl.load(_tile(a, row, step, 128, 128, k))
        y = tl.load(_tile(b, 0, step, n, 128, k))
        x_scales = tl.load(_tile(a_scales, row, step // 32, 128, 4, k // 32))
        y_scales = tl.load(_tile(b_scales, 0, step // 32, n, 4, k // 32))
        total = tl.dot_scaled(x, x_scales, "e4m3", y.T, y_scales, "e5m2", total)
    tl.store(_tile(d, row, 0, 128, n, n), total)


@triton.jit
def dot_scaled_in_one_step(
    a, b, a_scales, b_scales, d, a_format: tl.constexpr, b_format: tl.constexpr, sizes: tl.constexpr
):
    """`sizes` are N, and the bytes in a row of a, of b and of either's scales."""
    n: tl.constexpr = sizes[0]
    x = tl.load(_tile(a, 0, 0, 128, sizes[1], sizes[1]))
    y = tl.load(_tile(b, 0, 0, n, sizes[2], sizes[2]))
    x_scales = tl.load(_tile(a_scales, 0, 0, 128, sizes[3], sizes[3]))
    y_scales = tl.load(_tile(b_scales, 0, 0, n, sizes[3], sizes[3]))
    total = tl.dot_scaled(x, x_scales, a_format, y.T, y_scales, b_format)
    tl.store(_tile(d, 0, 0, 128, n, n), total)


@triton.jit
def _load_swizzled_scales(scales, block, step):
    blocks: tl.constexpr = scales.block_shape[1]
    tiles = scales.load([0, block, step, 0, 0]).reshape(blocks, 1, 32, 4, 4)
    return tiles.trans(0, 3, 2, 1, 4).reshape(128 * blocks, 4)


@triton.jit
def dot_scaled_by_tma(a, b, a_scales, b_scales, d, k: tl.constexpr):
    """The scales come in tiles of 512 bytes, each for 128 rows and 128 of K."""
    block = tl.program_id(0)
    n: tl.constexpr = d.block_shape[1]
    total = tl.zeros((128, n), tl.float32)
    for step in range(k // 128):
        x = a.load([128 * block, 128 * step])
        y = b.load([0, 128 * step])
        x_scales = _load_swizzled_scales(a_scales, block, step)
        y_scales = _load_swizzled_scales(b_scales, 0, step)
        total = tl.dot_scaled(x, x_scales, "e4m3", y.T, y_scales, "e5m2", total)
    d.store([128 * block, 0], total)


@gluon.constexpr_function
def _rows_among(ctas):
    """How a cluster of one or two CTAs divides a matrix."""
    return [[1, 0]] * (ctas - 1)


@gluon.constexpr_function
def _register_layout(dtype, ctas):
    per_thread = [1, 128 // dtype.primitive_bitwidth]
    return gl.BlockedLayout(per_thread, [32, 1], [4, 1], [1, 0], _rows_among(ctas))


@gluon.constexpr_function
def _shared_layout(dtype, rows, columns, swizzle, ctas):
    if swizzle:
        return gl.NVMMASharedLayout(swizzle, dtype.primitive_bitwidth, cga_layout=_rows_among(ctas))
    # Core matrices of 8 rows by 16 bytes, first along the rows and then down.
    chunk = (128 // dtype.primitive_bitwidth).bit_length() - 1
    along = [[0, 1 << bit] for bit in range(columns.bit_length() - 1)]
    down = [[1 << bit, 0] for bit in range(rows.bit_length() - 1)]
    return gl.SharedLinearLayout(along[:chunk] + down[:3] + along[chunk:] + down[3:])


@gluon.constexpr_function
def _tensor_layout(rows, columns, ctas):
    return blackwell.TensorMemoryLayout((rows // ctas, columns), 1, (ctas, 1), ctas == 2)


@gluon.constexpr_function
def _transfer_layout(dtype, rows, columns, shape, ctas):
    layout = _tensor_layout(rows, columns, ctas)
    return blackwell.get_tmem_reg_layout(
        dtype, (rows, columns), layout, 4, shape, _rows_among(ctas)
    )


@gluon.constexpr_function
def _barrier_layout(ctas):
    return mbarrier.MBarrierLayout([[0]] * (ctas - 1))


@gluon.jit
def _offsets(rows: gl.constexpr, columns: gl.constexpr, layout: gl.constexpr):
    row_starts = gl.arange(0, rows, gl.SliceLayout(1, layout))[:, None] * columns
    return row_starts + gl.arange(0, columns, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def _stage(source, rows: gl.constexpr, columns: gl.constexpr, swizzle: gl.constexpr):
    """Copies a whole matrix to shared memory."""
    dtype: gl.constexpr = source.dtype.element_ty
    values = gl.load(source + _offsets(rows, columns, _register_layout(dtype, gl.num_ctas())))
    layout: gl.constexpr = _shared_layout(dtype, rows, columns, swizzle, gl.num_ctas())
    return gl.allocate_shared_memory(dtype, [rows, columns], layout, values)


@gluon.jit
def _new_barrier():
    barrier = gl.allocate_shared_memory(gl.int64, [1], _barrier_layout(gl.num_ctas()))
    mbarrier.init(barrier, count=1)
    return barrier


@gluon.jit
def tcgen05_dot(
    a,
    b,
    d,
    m: gl.constexpr,
    n: gl.constexpr,
    k: gl.constexpr,
    swizzle: gl.constexpr,
    shape: gl.constexpr,
):
    """Adds to d, which passes through tcgen05.st and tcgen05.ld of the given shape."""
    dtype: gl.constexpr = d.dtype.element_ty
    layout: gl.constexpr = _transfer_layout(dtype, m, n, shape, gl.num_ctas())
    places = d + _offsets(m, n, layout)
    total = blackwell.allocate_tensor_memory(
        dtype, [m, n], _tensor_layout(m, n, gl.num_ctas()), gl.load(places)
    )
    x, y = _stage(a, m, k, swizzle), _stage(b, n, k, swizzle)
    barrier = _new_barrier()
    blackwell.fence_async_shared()
    blackwell.tcgen05_mma(x, y.permute((1, 0)), total, mbarriers=[barrier])
    mbarrier.wait(barrier, 0)
    gl.store(places, total.load(layout))
    if gl.num_ctas() == 2:
        # The ISA wants a pair to meet before it frees tensor memory, and Triton leaves that to us.
        meet: gl.constexpr = "barrier.cluster.arrive; barrier.cluster.wait;"
        gl.inline_asm_elementwise(meet, "=r", [], gl.int32, is_pure=False, pack=1)


@gluon.jit
def tcgen05_copy(a, d, columns: gl.constexpr, swizzle: gl.constexpr):
    """Takes 128 rows of words through shared memory and tcgen05.cp."""
    staged = _stage(a, 128, columns, swizzle)
    copy = blackwell.allocate_tensor_memory(
        gl.int32, [128, columns], _tensor_layout(128, columns, 1)
    )
    barrier = _new_barrier()
    blackwell.fence_async_shared()
    blackwell.tcgen05_copy(staged, copy)
    blackwell.tcgen05_commit(barrier)
    mbarrier.wait(barrier, 0)
    layout: gl.constexpr = _transfer_layout(gl.int32, 128, columns, "32x32b", 1)
    gl.store(d + _offsets(128, columns, layout), copy.load(layout))
