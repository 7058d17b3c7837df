"""The `Compressed` class: its checks, its stored form and the way in from a bitmask."""

import pytest
import torch

from fp8gemm import Compressed, testing
from sparse import assert_same, two_of_four
from support import (
    E4M3,
    E5M2,
    E8M0,
    PER_ROW,
    PER_TENSOR,
    TOKENS,
    WEIGHTS,
    assert_exact,
    bits,
    gaussian,
    integers,
    restrided,
)

# Never change this: every later release must load it. Rows 2 to 7 of the metadata are padding.
VERSION_1 = {
    "w.version": ("int64", [1], "01000000 00000000"),
    "w.shape": ("int64", [2], "02000000 00000000 0c000000 00000000"),
    "w.block": ("int64", [2], "01000000 00000000 ffffffff ffffffff"),
    "w.data": ("float8_e4m3fn", [2, 6], "3840 4448 4a4c  b8c0 c4c8 00cc"),
    "w.metadata": ("uint8", [1, 128], "84 4c" + "44" * 14 + "d9 4e" + "44" * 110),
    "w.scale": ("float32", [2, 1], "00000040 0000003f"),
}
VERSION_1_VALUES = [
    [2, 4, 0, 0, 6, 0, 8, 0, 10, 0, 0, 12],
    [0, -0.5, -1, 0, 0, -1.5, 0, -2, 0, 0, 0, -3],
]


def version_1(device="cpu"):
    return {
        name: torch.frombuffer(bytearray.fromhex(text), dtype=getattr(torch, dtype))
        .view(shape)
        .to(device)
        for name, (dtype, shape, text) in VERSION_1.items()
    }


def test_version_1_loads(device):
    loaded = Compressed.from_state_dict(version_1(device), "w.")
    assert testing.dequantize(loaded).tolist() == VERSION_1_VALUES
    identity = torch.eye(12).to(E4M3).to(device)
    assert assert_exact(identity, loaded).T.tolist() == VERSION_1_VALUES


def test_version_1_is_what_is_written():
    def spell(tensors):
        return {name: (each.dtype, bits(each).tolist()) for name, each in tensors.items()}

    assert spell(Compressed.from_state_dict(version_1(), "w.").state_dict("w.")) == spell(
        version_1()
    )


@pytest.mark.parametrize(
    ("rows", "k", "block", "dtype", "scale_dtype"),
    [
        (130, 256, WEIGHTS, E4M3, torch.float32),
        ((2, 9), 100, TOKENS, E5M2, E8M0),
        (9, 70, PER_ROW, torch.int8, torch.bfloat16),
        ((2, 8), 64, PER_TENSOR, E4M3, torch.float32),
        (9, 36, None, E4M3, None),
    ],
)
def test_safetensors(device, tmp_path, rows, k, block, dtype, scale_dtype):
    files = pytest.importorskip("safetensors.torch")
    weights = testing.compress(integers(rows, k, block, device, dtype, scale_dtype))
    path = tmp_path / "model.safetensors"
    files.save_file(weights.state_dict("up.") | {"bias": torch.ones(3)}, path)
    loaded = Compressed.from_state_dict(files.load_file(path, str(device)), "up.")
    assert_same(loaded, weights)
    for tensor in (loaded.data, loaded.metadata):
        assert tensor.data_ptr() % 16 == tensor.stride(-2) % 16 == 0
    tokens = (rows[0], 5) if isinstance(rows, tuple) else 5
    assert_exact(integers(tokens, k, None, device, dtype), loaded)


def test_the_stored_form_takes_at_most_063_of_the_dense_bytes():
    dense = gaussian(256, 512, WEIGHTS, "cpu")
    stored = testing.compress(dense).state_dict().values()
    assert sum(each.untyped_storage().nbytes() for each in stored) <= 0.63 * dense.data.nbytes


def with_byte(tensor, column, byte):
    tensor.view(torch.uint8)[0, column] = byte
    return tensor


@pytest.mark.parametrize(
    ("name", "damage", "error", "message"),
    [
        ("version", lambda t: t + 1, ValueError, "version is 2, but .* version 1; upgrade"),
        ("version", lambda t: t - 1, ValueError, "version is 0, but .* version 1$"),
        ("version", lambda t: t.float(), TypeError, "dtype of w.version"),
        ("version", lambda t: t.repeat(2), ValueError, r"w.version must have shape \[1\]"),
        ("shape", lambda t: t + 1, ValueError, r"w.shape is \[3, 13\], but the data"),
        ("shape", lambda t: t.new_tensor([2, 16]), ValueError, r"needs data of shape \[2, 8\]"),
        ("shape", lambda t: t.new_tensor([2, -4]), ValueError, "k must not be negative"),
        ("shape", lambda t: t.new_tensor([2, 11]), ValueError, "row 0, columns 8 to 11 holds a v"),
        ("block", lambda t: t * 0, ValueError, "there is a w.scale, but"),
        ("block", lambda t: t * 3, ValueError, "a block's K must be positive"),
        ("block", lambda t: t.new_tensor([3, -1]), ValueError, "or None rows, but has 3"),
        ("block", lambda t: t.new_tensor([1, 32]), ValueError, "use blocks of 64 or 128"),
        ("data", lambda t: t[:, :4], ValueError, r"needs data of shape \[2, 6\], not \[2, 4\]"),
        ("data", lambda t: t.float(), TypeError, "must hold .* 'f32'"),
        ("data", lambda t: t.tolist(), TypeError, "w.data must be a tensor"),
        ("scale", lambda t: t.repeat(1, 2), ValueError, r"needs a scale of shape \[2, 1\]"),
        ("metadata", lambda t: t[:, :64], ValueError, r"needs metadata of shape \[1, 128\]"),
        ("metadata", lambda t: t[0], ValueError, "w.metadata must have two dimensions"),
        ("metadata", lambda t: t * 0, ValueError, "row 0, columns 0 to 3 holds .* 0 and 0"),
        (
            "metadata",
            lambda t: with_byte(t, 16, 0x69),
            ValueError,
            "row 1, columns 4 to 7 .* 2 and",
        ),
        ("metadata", lambda t: with_byte(t, 1, 0x8C), ValueError, "columns 12 to 15 .* padding"),
        (
            "metadata",
            lambda t: with_byte(t, 127, 0x04),
            ValueError,
            "row 7, columns 124 .* padding",
        ),
    ],
)
def test_damage_is_refused(device, name, damage, error, message):
    tensors = version_1(device)
    tensors[f"w.{name}"] = damage(tensors[f"w.{name}"])
    with pytest.raises(error, match=message):
        Compressed.from_state_dict(tensors, "w.")


@pytest.mark.parametrize("name", VERSION_1)
def test_a_missing_tensor_is_refused(name):
    tensors = version_1()
    del tensors[name]
    with pytest.raises(ValueError, match=f"there is no tensor '{name}'"):
        Compressed.from_state_dict(tensors, "w.")


def test_only_the_six_ordered_pairs_are_valid():
    def is_valid(nibble):
        metadata = with_byte(torch.full((1, 128), 0x44, dtype=torch.uint8), 0, 0x40 | nibble)
        try:
            Compressed(torch.zeros(1, 2).to(E4M3), metadata, 4).validate()
        except ValueError:
            return False
        return True

    assert list(filter(is_valid, range(16))) == [0x4, 0x8, 0x9, 0xC, 0xD, 0xE]


def test_the_constructor_validates_unless_told_not_to(device):
    data = torch.zeros(8, 32).to(device, E4M3)
    metadata = torch.zeros(1, 128, dtype=torch.uint8, device=device)
    with pytest.raises(ValueError, match="the first must be the lower"):
        Compressed(data, metadata, 64)
    filled_later = Compressed(data, metadata, 64, check=False)
    metadata.fill_(0x44)
    assert not filled_later.decompress().float().any()


DATA, METADATA = torch.zeros(8, 32).to(E4M3), torch.full((1, 128), 0x44, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Compressed(DATA, METADATA, 64.0), TypeError, "k must be an int"),
        (lambda: Compressed(DATA, METADATA.char(), 64), TypeError, "dtype of metadata"),
        (lambda: Compressed(DATA, METADATA.to("meta"), 64), ValueError, "metadata is on meta"),
        (lambda: Compressed(DATA, METADATA, 64, torch.ones(1)), ValueError, "given together"),
        (lambda: Compressed(DATA, METADATA, 64, block=WEIGHTS), ValueError, "given together"),
        (lambda: Compressed(DATA, METADATA, 64).state_dict(1), TypeError, "prefix must be a str"),
        (lambda: Compressed.from_state_dict("model.pt"), TypeError, "must be a dictionary"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def to_bitmask(dense):
    """The values and the bitmask of a matrix with exactly two non-zeros in each four."""
    *leading, k = dense.shape
    is_set = bits(dense) != 0
    values = bits(dense)[is_set].view(*leading, k // 2).view(dense.dtype)
    eights = torch.nn.functional.pad(is_set, (0, -k % 8)).view(*leading, -1, 8)
    return values, (eights.int() << torch.arange(8, device=dense.device)).sum(-1).byte()


@pytest.mark.parametrize("shape", [(1, 4), (16, 256), (11, 140), (2, 9, 36)], ids=str)
@pytest.mark.parametrize("dtype", [E4M3, torch.int8])
def test_from_bitmask(device, shape, dtype):
    dense = two_of_four(torch.randint(1, 9, shape).float().to(dtype).to(device))
    values, bitmask = to_bitmask(dense)
    result = Compressed.from_bitmask(restrided(values, values.stride(), offset=1), bitmask)
    assert_same(result, testing.compress(dense))
    assert result.data.data_ptr() % 16 == result.data.stride(-2) % 16 == 0


def test_a_bitmask_has_its_lowest_bit_first_and_may_keep_zeros(device):
    values = torch.tensor([[1.0, 2, 0, 4]]).to(E4M3).to(device)
    bitmask = torch.tensor([[0b1100_0101]], dtype=torch.uint8, device=device)
    result = Compressed.from_bitmask(values, bitmask, torch.full((1, 1), 2.0).to(device), PER_ROW)
    identity = torch.eye(8).to(E4M3).to(device)
    assert assert_exact(result, identity).tolist() == [[2, 0, 4, 0, 0, 0, 0, 8]]


@pytest.mark.parametrize(
    ("columns", "bitmask", "message"),
    [
        (4, [[0x33], [0x73]], "but has 3 in row 1, columns 4 to 7"),
        (4, [[0x31], [0x33]], "but has 1 in row 0, columns 0 to 3"),
        (2, [[0x03], [0x13]], "a bit set past its 4 columns"),
        (8, [[0x33], [0x33]], r"needs a bitmask of shape \[2, 2\], not \[2, 1\]"),
        (3, [[0x33], [0x33]], "2 columns for each 4 of K, not 3"),
    ],
)
def test_a_bad_bitmask_is_refused(device, columns, bitmask, message):
    values = torch.ones(2, columns, dtype=torch.int8, device=device)
    with pytest.raises(ValueError, match=message):
        Compressed.from_bitmask(values, torch.tensor(bitmask, dtype=torch.uint8, device=device))
