"""The import and eager calls need none of PyTorch's private names."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fp8gemm
from fp8gemm._tensors import _private

PACKAGE = Path(fp8gemm.__file__).parent
# It has a stand-in for each name.
OPTIONAL = "_tensors/_private.py"
# By their modules, those that only tracing imports.
TRACING = {"fp8gemm.inductor": "inductor/", "fp8gemm.nn._main_grad_effect": "nn/_main_grad_effect"}
# What a subclass of `torch.nn.Module` has to override or to read, when it is made, cast or loaded.
OF_A_MODULE = {"_apply", "_load_from_state_dict", "_parameters", "_modules"}
# Nothing else shows whether a module has hooks, which a fused call must not pass over.
OF_A_MODULE |= {"_forward_hooks", "_forward_pre_hooks"}
# Of transformers' modules of experts.
OF_A_MODULE |= {"_apply_gate"}
OF_A_NAMED_TUPLE = {"_asdict", "_fields", "_make", "_replace"}

TREES = {
    str(path.relative_to(PACKAGE)): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")
}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def defined_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr


OWN = {name for tree in TREES.values() for name in defined_in(tree)}


def private_names(tree):
    """Those that are imported from PyTorch, and attributes that the package does not define."""
    for node in ast.walk(tree):
        paths = []
        if isinstance(node, ast.Import):
            paths = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            paths = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            paths = [node.value] * bool(re.fullmatch(r"torch\.[\w.]+", node.value))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            name = getattr(node.args[1], "value", None)
            if isinstance(name, str) and is_private(name) and name not in OF_A_MODULE:
                yield name
        elif isinstance(node, ast.Attribute):
            paths = [ast.unparse(node)]
            if is_private(node.attr) and node.attr not in OWN | OF_A_MODULE | OF_A_NAMED_TUPLE:
                yield node.attr
        for path in paths:
            if path.startswith("torch.") and any(map(is_private, path.split("."))):
                yield path


@pytest.mark.parametrize(
    "source",
    [
        "import torch._dynamo",
        "from torch._C import DispatchKey",
        "from torch.distributed import _functional_collectives",
        "torch.ops._c10d_functional.wait_tensor",
        "tensor._cdata",
        "getattr(forward_ad, '_current_level')",
        "sys.modules['torch._subclasses']",
    ],
)
def test_the_search_finds_a_private_name(source):
    assert list(private_names(ast.parse(source)))


def test_only_one_module_and_tracing_have_private_names():
    found = {
        (path, name)
        for path, tree in TREES.items()
        if not path.startswith((OPTIONAL, "jax/", "transformers/", *TRACING.values()))
        for name in private_names(tree)
    }
    assert found == set()


def test_the_library_asks_for_no_private_name():
    sources = Path(__file__).parents[2].glob("lib/CAPI/*")
    text = "".join(path.read_text() for path in sources if path.suffix in (".h", ".cpp"))
    # Those of Python's stable ABI start with _Py.
    assert re.findall(r'"(?:_(?!Py)\w+|aoti_torch__\w+)"', text) == []


WITHOUT_PRIVATE_NAMES = """
import sys, types, torch

# Only our module misses them, since PyTorch needs them itself.
sys.modules["torch"] = types.SimpleNamespace(Tensor=torch.Tensor)
private = types.ModuleType("fp8gemm._tensors._private")
exec(open(sys.argv[1]).read(), vars(private))
sys.modules["torch"], sys.modules[private.__name__] = torch, private

import fp8gemm
x, layer = torch.ones(4, 128), fp8gemm.nn.Linear(128, 16, bias=False)
torch.nn.init.ones_(layer.weight)
layer.quantize_weight()
for _ in range(2):
    a = fp8gemm.quantize(x)
    print(round(float(fp8gemm.matmul(a, a)[0, 0])), round(float(layer(x)[0, 0])))
print(any(name in sys.modules for name in sys.argv[2:]))

from torch.fx.experimental.proxy_tensor import make_fx
for traced in (make_fx(layer)(x), torch.compile(layer, backend="eager", fullgraph=True)):
    print(round(float(traced(2 * x)[0, 0])))

def double(y):
    torch._dynamo.graph_break()
    return 2 * y

broken = torch.compile(lambda a: fp8gemm.matmul(a, a, epilogue=double), backend="eager")
print(round(float(broken(a)[0, 0])))
"""


def test_calls_work_without_the_optional_names():
    command = [sys.executable, "-c", WITHOUT_PRIVATE_NAMES, PACKAGE / OPTIONAL, *TRACING]
    output = subprocess.check_output(command, cwd=PACKAGE.parent, text=True)
    assert output.split() == ["128"] * 4 + ["False"] + ["256"] * 3


def test_this_pytorch_has_the_optional_names():
    """Otherwise a stand-in does less, or takes longer, and nothing else would tell."""
    calls = [node for node in ast.walk(TREES[OPTIONAL]) if isinstance(node, ast.Call)]
    paths = [call.args[0].value for call in calls if ast.unparse(call.func) == "_find"]
    assert paths
    assert [path for path in paths if _private._find(path) is None] == []
