"""Types, shapes and blocks, and their spelling in MLIR."""

from typing import Any, Literal

# A framework's element type, or its name. PyTorch and NumPy print theirs with the names below.
DType = Any
# The sizes of a tensor. None is a run-time size.
Shape = tuple[int | None, ...]
# The rows and the K that one scale covers. None is the whole extent.
Block = tuple[int | None, int | None]
ScaleLayout = Literal["plain", "packed", "swizzled", "bounded", "repacked"]
# The types of 4 bits, of which a byte holds two.
Element = Literal["e2m1", "int4"]
PACKED_TYPES = {"e2m1": "f4E2M1FN", "int4": "i4"}
GroupKind = Literal["counts", "ends", "row_ids", "masked", "along_k"]

# The verifier knows which of them each argument may hold.
ELEMENT_TYPES = {
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
    "float8_e8m0fnu": "f8E8M0FNU",
    "bfloat16": "bf16",
    "float16": "f16",
    "float32": "f32",
    "uint8": "ui8",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
}


def element_type(dtype: DType) -> str:
    return ELEMENT_TYPES[str(dtype).rpartition(".")[2]]


def scale_element_type(dtype: DType) -> str:
    """Scales of uint8 hold E8M0."""
    element = element_type(dtype)
    return "f8E8M0FNU" if element == "ui8" else element


def tensor_type(shape: Shape, element: str) -> str:
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    return f"tensor<{sizes}{element}>"


def spell_block(block: Block) -> str:
    rows, k = ("*" if size is None else size for size in block)
    return f"block = [{rows}, {k}]"


def count_blocks(extent: int, block: int | None) -> int:
    return 1 if block is None else (extent + block - 1) // block
