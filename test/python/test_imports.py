"""Imports go one way, and the core needs no framework."""

import ast
import io
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import torch

import fp8gemm
from support import TOKENS, ones

PACKAGE = Path(fp8gemm.__file__).parent
# A part may import those of earlier layers.
LAYERS = [
    {"_core"},
    {"_tensors", "jax"},
    {"_ops"},
    {"testing"},
    {"nn", "deep_gemm", "inductor"},
    {"transformers", "vllm"},
    {"_convert"},
    {"_api", "_cli"},
    {"__init__", "__main__"},
]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


MODULES = {module_name(path): path for path in PACKAGE.rglob("*.py")}


def imports_of(module):
    """Those in functions too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


def part_of(module):
    return f"{module}.__init__".split(".")[1]


def layer_of(module):
    (layer,) = [index for index, parts in enumerate(LAYERS) if part_of(module) in parts]
    return layer


def run(script, given=b""):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=PACKAGE.parent, input=given).decode().split()


def test_each_part_imports_only_earlier_layers():
    wrong = [
        (module, other)
        for module in MODULES
        for other in imports_of(module)
        if other in MODULES
        and part_of(other) != part_of(module)
        and layer_of(other) >= layer_of(module)
    ]
    assert wrong == []


def test_no_modules_import_each_other():
    graph = {module: set(imports_of(module)) & MODULES.keys() for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()


def test_the_core_imports_only_the_standard_library():
    core = [module for module in MODULES if part_of(module) == "_core"]
    roots = {other.partition(".")[0] for module in core for other in imports_of(module)}
    assert roots - sys.stdlib_module_names == {"fp8gemm"}


WITHOUT_A_FRAMEWORK = """
import array, importlib, pkgutil, sys, types
sys.modules["torch"] = sys.modules["numpy"] = None
import fp8gemm._core
for module in pkgutil.iter_modules(fp8gemm._core.__path__):
    importlib.import_module(f"fp8gemm._core.{module.name}")
from fp8gemm._core import _devices, _kernels, _problem, _runtime

def matrix(values, columns):
    return types.SimpleNamespace(
        shape=(len(values) // columns, columns),
        stride=lambda: (columns, 1),
        data_ptr=lambda: values.buffer_info()[0],
    )

a, b, d = array.array("b", [2] * 16), array.array("b", range(32)), array.array("i", [0, 0])
arguments = _runtime.pack([matrix(a, 16), matrix(b, 16), matrix(d, 2)])
problem = _problem.Problem(_problem.Format("int8"), _problem.Format("int8"), 2, 16, "int32")
device = _devices.device_for(types.SimpleNamespace(type="cpu", index=0))
function, _ = _kernels.kernels_for(problem, device, None).select(arguments, 1)
function.launch(arguments, None, 0)
print(*d)
try:
    fp8gemm.matmul
except ImportError as error:
    print("needs PyTorch" in str(error))
"""


def test_the_core_compiles_and_launches_without_a_framework():
    products = [str(2 * sum(range(16))), str(2 * sum(range(16, 32)))]
    assert run(WITHOUT_A_FRAMEWORK) == [*products, "True"]


FIRST_USES = {
    "compiled": """
import fp8gemm, torch
x = torch.ones(8, 128).to(torch.float8_e4m3fn)
y = torch.compile(lambda x: fp8gemm.matmul(x, x), fullgraph=True, backend="eager")(x)
""",
    "unpickled": """
import io, sys, fp8gemm, torch
x = torch.load(io.BytesIO(sys.stdin.buffer.read()), weights_only=False)
from fp8gemm import *
y = matmul(x, x)
""",
}


def test_importing_registers_the_ops_that_an_exported_program_names():
    assert run("import fp8gemm, torch; print(torch.ops.fp8gemm.matmul)") == ["fp8gemm.matmul"]


@pytest.mark.parametrize("use", FIRST_USES)
def test_the_package_may_be_imported_before_pytorch(use):
    operand = io.BytesIO()
    torch.save(ones(8, 128, TOKENS, "cpu"), operand)
    assert run(FIRST_USES[use] + "print(int(y[0, 0]))", operand.getvalue()) == ["128"]
