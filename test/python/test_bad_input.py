"""Input at and past the compiler's limits, odd names, and damaged launch descriptions."""

import functools
import json
import re

import pytest
import torch

import fp8gemm
from bench import limits
from fp8gemm import _capi, _compiler, _runtime, testing
from fp8gemm._compiler import Artifact, Options
from fp8gemm._devices import device_for
from upstream import BUILD

FP8_OPT = BUILD / "bin/fp8-opt"
needs_fp8_opt = pytest.mark.skipif(not FP8_OPT.exists(), reason="needs fp8-opt")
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


@needs_fp8_opt
@pytest.mark.parametrize("name", limits.LIMITS)
def test_input_past_a_limit_is_refused(name, tmp_path):
    write, most, message, flags = limits.LIMITS[name]
    outcome = limits.run(FP8_OPT, write(most + 1), flags, tmp_path)
    assert outcome.status == 1
    assert message in outcome.messages
    assert len(outcome.messages) < 2000
    assert not list(tmp_path.glob("k.*"))


@needs_fp8_opt
@pytest.mark.parametrize("name", [name for name in limits.LIMITS if "functions" not in name])
def test_input_at_a_limit_is_taken(name, tmp_path):
    write, most, _, flags = limits.LIMITS[name]
    outcome = limits.run(FP8_OPT, write(most), flags, tmp_path)
    assert outcome.status == 0, outcome.messages
    output = (tmp_path / "k.out").read_bytes()
    if flags == limits.COMPILE:
        load(Artifact(output, (tmp_path / "k.json").read_bytes()))
    else:
        assert b"func.func @f" in output


@needs_fp8_opt
@pytest.mark.parametrize(("count", "option"), [(124, ""), (256, "=only-m=1")])
def test_launches_up_to_their_limit_are_taken(count, option, tmp_path):
    flags = [f"--fp8gemm-check-limits{option}"]
    outcome = limits.run(FP8_OPT, limits.dynamic_functions(count), flags, tmp_path)
    assert outcome.status == 0, outcome.messages


def write_heavy_function(matmuls, softmax, terms):
    """Masked matmuls with every input. A's rows have a formula of `terms` terms, if any."""
    data, scales, matrix = (f"tensor<?x?x?x{name}>" for name in ("f8E4M3FN", "f32", "bf16"))
    flat, a, body = "tensor<?x?xf8E4M3FN>", "%a", ""
    if terms:
        a = "%view"
        body = f"""%c0 = arith.constant 0 : index
          %r0 = tensor.dim %a, %c0 : {data}
          {"".join(limits.chain(terms - 1, "arith.maxui {0}, %r0 : index", "r"))}
          %view = tensor.expand_shape %flat [[0, 1], [2]] output_shape [%r0, %r{terms - 1}, %r0]
                : {flat} into {data}"""
    inputs = [f"%m{i}" for i in range(8)]
    types = ", ".join([data, scales, data, scales, "tensor<?xi32>", *[matrix] * 8])
    for op in range(matmuls):
        body += f"""
        %d{op + 1} = fp8gemm.matmul {a} scale(%sa, block = [1, 128]),
           %b scale(%sb, block = [128, 128]) groups(masked %g) ins({", ".join(inputs)}) outs(%d{op})
           {"softmax" * softmax} schedule(#fp8gemm.schedule<tile = [128, 112]>)
           : {types} -> {matrix} epilogue {{
           ^bb0(%v0: f32, {", ".join(f"%x{i}: f32" for i in range(8))}):
             {" ".join(f"%v{i + 1} = arith.addf %v{i}, %x{i} : f32" for i in range(8))}
             fp8gemm.yield %v8 : f32
           }}"""
    return f"""
    func.func @f(%a: {data}, %flat: {flat}, %sa: {scales}, %b: {data}, %sb: {scales},
                 %g: tensor<?xi32>, {", ".join(f"{name}: {matrix}" for name in [*inputs, "%d0"])})
        -> {matrix} {{
      {body}
      return %d{matmuls} : {matrix}
    }}"""


@needs_fp8_opt
@pytest.mark.parametrize(
    ("matmuls", "softmax", "terms"),
    [(1, True, 0), (3, True, 0), (5, False, 0), (1, True, 58), (3, True, 23), (5, False, 6)],
)
def test_what_passes_the_early_limits_fits_a_description(matmuls, softmax, terms, tmp_path):
    source = write_heavy_function(matmuls, softmax, terms)
    artifact = compile_ptx(source)
    load(artifact)
    (function,) = json.loads(artifact.description)["functions"]
    size = len(json.dumps(function, separators=(",", ":")))
    copies = (source.replace("@f", f"@f{i}") for i in range((32 << 20) // size + 1))
    outcome = limits.run(FP8_OPT, copies, ["--fp8gemm-check-limits"], tmp_path)
    assert re.search("could pass its 32 MiB|at most 256 functions", outcome.messages)


@needs_fp8_opt
@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (limits.arguments(100_000), limits.COMPILE, "250000 tokens"),
        (limits.functions(10_000), ["--fp8gemm-lower-to-nvvm"], "250000 tokens"),
        (limits.epilogue(10_000), [], "far past the 1024 ops"),
        (['"fp8gemm.quantize"\n' * 20_000], [], "16384 problem-level ops"),
        (["1" * 1_000_000], [], "more than 512 digits"),
        (["0x" + "f" * 1_000_000], [], "more than 512 digits"),
    ],
    ids=["arguments", "pipeline", "epilogue", "generic", "integer", "hexadecimal"],
)
def test_input_far_past_a_limit_is_not_parsed(text, flags, message, tmp_path):
    outcome = limits.run(FP8_OPT, text, flags, tmp_path)
    assert outcome.status == 1
    assert re.match(rf"fp8-opt: error: line \d+ .*{message}", outcome.messages)


@needs_fp8_opt
def test_what_follows_an_epilogue_or_looks_like_a_number_is_not_counted(tmp_path):
    constants = "".join(limits.chain(10_000, "arith.constant 0 : index"))
    loop = f"func.func @{'a' * 999}(%c: i1) {{\n scf.if %c {{\n{constants} }}\n return\n}}"
    outcome = limits.run(FP8_OPT, [*limits.epilogue(1), loop], [], tmp_path)
    assert outcome.status == 0, outcome.messages


@needs_fp8_opt
def test_lowered_kernels_may_be_longer_than_functions(tmp_path):
    source = limits.function("g", m="?") + limits.function(m="?")
    assert limits.run(FP8_OPT, [source], ["--fp8gemm-lower-to-nvvm"], tmp_path).status == 0
    lowered = (tmp_path / "k.out").read_text()
    assert len(re.findall(r"[\w.]+", lowered)) > 250_000
    assert limits.run(FP8_OPT, [lowered], ["--emit=ptx"], tmp_path).status == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (limits.epilogue(100, "math.tanh {0} : f32"), "those that its math functions expand to"),
        (limits.size_formula(200, "arith.maxui {0}, {0} : index"), "at most 64 terms"),
        (limits.matmuls(17), "may launch at most 16 kernels"),
        (limits.nested(257), "more than 256 deep"),
        (limits.tokens(250_001), "250000 tokens"),
    ],
    ids=["expanded", "doubling formula", "ops", "nested", "tokens"],
)
def test_the_library_has_the_limits_too(text, message):
    with pytest.raises(ValueError, match=message):
        compile_ptx("".join(text))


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
        "".join(limits.epilogue(index)).replace("@f", "@" + quote(name.encode()))
        for index, name in enumerate(NAMES)
    )
    a, b, d = operands(device)
    launcher = device_for(a.device)
    artifact = _compiler.compile_variant(source, launcher.options(None), 256)
    assert [each["name"] for each in json.loads(artifact.description)["functions"]] == NAMES
    for index, name in enumerate(NAMES):
        function = launcher.load(artifact, name)
        function.launch(_runtime.pack([a, b, d]), None, launcher.current_stream())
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
