"""Input at and past the compiler's limits, odd names, and damaged launch descriptions."""

import functools
import json
import re

import pytest
import torch

import fp8gemm
import limits
from fp8gemm import testing
from fp8gemm._core import _capi, _compiler, _runtime
from fp8gemm._core._compiler import Options
from fp8gemm._core._devices import device_for
from fp8gemm._ops import _launch

CPU = torch.device("cpu")
NAMES = ["a b", "a-b", "a_b", 'q"\\\n$(x);', "é颗", "0", "fp8gemm_shared", "x" * 999, "x" * 1000]


def compile_ptx(source):
    return _compiler.compile_variant(source, Options("sm_90a", _capi.PTX, 0), 256)


@functools.cache
def simulator():
    return _runtime.open_simulator(90, 132, 0)


def load(artifact, name="f"):
    return _runtime.Function(simulator(), artifact, name)


def quote(name):
    return '"' + "".join(f"\\{byte:02X}" for byte in name) + '"'


def operands(device):
    a, b = (torch.randint(-3, 4, (256, 256)).to(torch.float8_e4m3fn) for _ in range(2))
    return a.to(device), b.to(device), torch.empty(256, 256, device=device)


# How to write an amount, the most that is taken, and the error for one more.
LIMITS = {
    "nesting": (limits.nested, 256, "line 1 nests brackets more than 256 deep"),
    "M": (lambda m: limits.function(m=m), 2**30, "a size may be at most 1073741824"),
    "K": (lambda k: limits.function(k=k), 2**30, "a size may be at most 1073741824"),
    "groups": (lambda g: limits.function(stack=f"{g}x"), 4096, "but may have at most 4096"),
    "arguments": (limits.arguments, 512, "needs 513 arguments, but may have at most 512"),
    "epilogue": (limits.epilogue, 1024, "an epilogue may have at most 1024 ops"),
    "checks": (limits.assertions, 65536, "needs 65537 preconditions"),
    "formula": (limits.size_formula, 127, "129 nested steps to compute a size"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_input_at_a_limit_loads_and_one_more_is_refused(name):
    write, most, message = LIMITS[name]
    load(compile_ptx(write(most)))
    with pytest.raises(ValueError, match=re.escape(message)):
        compile_ptx(write(most + 1))


def test_users_that_overflow_an_epilogue_get_a_kernel_of_their_own():
    assert b"fp8_f_map" in compile_ptx(limits.users(1025)).description


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (limits.epilogue(100, "math.tanh {0} : f32"), "those that its math functions expand to"),
        (limits.size_formula(200, "arith.maxui {0}, {0} : index"), "at most 65536 characters"),
        (limits.nested(100_000), "more than 256 deep"),
    ],
    ids=["expanded", "doubling formula", "nested"],
)
def test_input_far_past_a_limit_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        compile_ptx(text)


def test_the_library_caps_the_size_of_its_input():
    with pytest.raises(ValueError, match="the input may have at most 256 MiB"):
        compile_ptx(" " * ((256 << 20) + 1))


def test_the_library_takes_a_byte_order_mark_and_crlf():
    source = "// (((\n" + limits.function()
    assert compile_ptx("\ufeff" + source.replace("\n", "\r\n")) == compile_ptx(source)


def test_a_schedule_has_the_cap_on_nesting():
    a, b, _ = operands(CPU)
    with pytest.raises(ValueError, match="more than 256 deep"):
        fp8gemm.matmul(a, b, schedule="#fp8gemm.schedule<tile = " + "[" * 100_000)


def test_a_traced_epilogue_has_the_limit():
    def epilogue(x):
        for _ in range(1025):
            x = x * x
        return x

    a, b, _ = operands(CPU)
    with pytest.raises(ValueError, match="at most 1024 ops"):
        fp8gemm.matmul(a, b, epilogue=epilogue)


def test_each_function_is_called_by_its_own_name(device):
    """The names collide once they are made fit for PTX, and each function adds another amount."""
    source = "".join(
        limits.epilogue(index).replace("@f", "@" + quote(name.encode()))
        for index, name in enumerate(NAMES)
    )
    a, b, d = operands(device)
    launcher = device_for(a.device)
    artifact = _compiler.compile_variant(source, launcher.options(None), 256)
    assert [each["name"] for each in json.loads(artifact.description)["functions"]] == NAMES
    for index, name in enumerate(NAMES):
        function = launcher.load(artifact, name)
        function.launch(_runtime.pack([a, b, d]), None, _launch.current_stream(device))
        assert torch.equal(d, testing.reference(a, b).float() * (index + 1))


@pytest.mark.parametrize("name", [b"", b"a\0b", b"\xff"])
def test_a_name_that_no_caller_could_spell_is_refused(name):
    with pytest.raises(ValueError, match="needs a name that is UTF-8"):
        compile_ptx(limits.function(quote(name)))


@pytest.fixture(scope="module")
def artifact():
    return compile_ptx(limits.function(m="?"))


def test_a_description_that_is_cut_short_is_refused(artifact):
    for size in range(0, len(artifact.description) - 1, 97):
        with pytest.raises(ValueError, match="not valid JSON"):
            load(artifact._replace(description=artifact.description[:size]))


def test_a_description_may_be_formatted_anew(artifact):
    reordered = json.loads(artifact.description, object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    text = json.dumps(reordered, indent="\t").replace("\n", "\r\n").encode("utf-8-sig")
    load(artifact._replace(description=text))


def test_a_newer_description_is_refused(artifact):
    newer = artifact.description.replace(b'"version": 1', b'"version": 3')
    with pytest.raises(ValueError, match="update the runtime"):
        load(artifact._replace(description=newer))


def test_the_description_of_another_image_is_refused(artifact):
    with pytest.raises(ValueError, match="does not belong to this image"):
        load(artifact._replace(image=compile_ptx(limits.function(k=512)).image))
