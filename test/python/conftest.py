"""Runs each numerical test on the simulator and, where there is one, on the GPU."""

import contextlib
import functools
import os

import pytest
import torch

import fp8gemm
from fp8gemm._core import _compiler, _devices, _kernels
from fp8gemm._ops import _plans

pytest.register_assert_rewrite("buffers", "cases", "epilogues", "support")
# JAX would take most of a GPU's memory in each of pytest-xdist's workers.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Tests count compilations, and meet few sizes of each problem.
os.environ["FP8GEMM_COMPILE_THREADS"] = "0"


def pytest_addoption(parser):
    parser.addoption(
        "--all-schedules",
        action="store_true",
        help="try epilogues with every schedule that the selector weighs, which takes minutes",
    )
    parser.addoption(
        "--target",
        help="compile for this chip, and not for sm_90a on the simulator or for the GPU's own",
    )


def pytest_configure():
    # The tensors are small, and pytest-xdist's workers share the cores.
    torch.set_num_threads(1)


def pytest_collection_modifyitems(config, items):
    chip = torch.cuda.get_device_capability() if torch.cuda.is_available() else (0, 0)
    for item in items:
        on_gpu = item.get_closest_marker("gpu")
        is_hopper = not config.getoption("--target") and (not on_gpu or chip == (9, 0))
        if on_gpu and chip < (8, 9):
            item.add_marker(pytest.mark.skip(reason="needs a GPU with FP8 tensor cores"))
        elif item.get_closest_marker("hopper") and not is_hopper:
            item.add_marker(pytest.mark.skip(reason="is about the schedules of sm_90a"))


@pytest.fixture(
    params=[pytest.param("cpu", id="sim"), pytest.param("cuda", id="gpu", marks=pytest.mark.gpu)]
)
def device(request):
    return torch.empty(0, device=request.param).device


@pytest.fixture
def use_target(monkeypatch):
    """A function that sets the target of the test's calls, on either device."""
    options = _devices.Gpu.options
    with contextlib.ExitStack() as stack:

        def use(default):
            stack.enter_context(fp8gemm.simulator(target=default))
            monkeypatch.setattr(_devices.Gpu, "options", lambda gpu, t: options(gpu, t or default))
            monkeypatch.setattr(_kernels, "_known", {})
            monkeypatch.setattr(_plans, "_known", {})

        yield use


@pytest.fixture(autouse=True)
def _chosen_target(request):
    if target := request.config.getoption("--target"):
        request.getfixturevalue("use_target")(target)


@pytest.fixture(autouse=True)
def _captures_ignore_other_threads(monkeypatch):
    """JAX's own thread polls the GPU, which would end a capture of the whole process."""
    graph = functools.partial(torch.cuda.graph, capture_error_mode="thread_local")
    monkeypatch.setattr(torch.cuda, "graph", graph)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory, request):
    """One disk cache for the run, which its workers share, unless the caller names a folder."""
    folder = tmp_path_factory.getbasetemp()
    if hasattr(request.config, "workerinput"):
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        if "FP8GEMM_CACHE_DIR" not in os.environ:
            patch.setenv("FP8GEMM_CACHE_DIR", str(folder / "kernels"))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """Starts with no kernel in memory or on disk, and gives the cache's folder."""
    monkeypatch.setattr(_kernels, "_known", {})
    monkeypatch.setattr(_plans, "_known", {})
    monkeypatch.setenv("FP8GEMM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    """The M of each compilation so far."""
    sizes = []
    compile_variant = _compiler.compile_variant

    def record(source, options, m):
        sizes.append(m)
        return compile_variant(source, options, m)

    monkeypatch.setattr(_compiler, "compile_variant", record)
    return sizes
