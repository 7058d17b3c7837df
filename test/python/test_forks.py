"""A child that is forked while another thread is inside fp8gemm can use fp8gemm."""

import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import fp8gemm
from fp8gemm._core import _compiler, _runtime
from support import E4M3, assert_exact, exact_pair

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def check_in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0, "the child hung or failed"


@pytest.mark.parametrize(
    ("module", "name"), [(_compiler, "compile_variant"), (_runtime.Function, "__init__")]
)
def test_a_fork_while_a_thread_compiles_or_loads(empty_cache, monkeypatch, module, name):
    started, original = threading.Event(), getattr(module, name)

    def slowly(*arguments):
        started.set()
        time.sleep(0.2)
        return original(*arguments)

    monkeypatch.setattr(module, name, slowly)
    a, b = exact_pair(8, 64, 128, "cpu")
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(assert_exact, a, b)
        assert started.wait(60)
        check_in_child(lambda: assert_exact(a, b))
        call.result()


def test_a_fork_waits_until_a_thread_leaves_the_library():
    """Each launch adds to one tile after another, so a child sees whether one was under way."""
    x, out, done = torch.ones(512, 128).to(E4M3), torch.zeros(512, 512), threading.Event()

    def add():
        with fp8gemm.simulator(sm_count=2):
            # A list of groups has no plan, so each launch goes through the C API.
            fp8gemm.matmul(
                x, x[None], groups=fp8gemm.Groups.counts([512]), out=out, accumulate=True
            )

    def repeat():
        while not done.is_set():
            add()

    def check():
        assert out.min() == out.max() != 0
        add()

    add()
    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(repeat)
        try:
            for _ in range(2):
                time.sleep(0.05)
                check_in_child(check)
        finally:
            done.set()
        calls.result()


def test_a_child_keeps_only_the_limit_of_the_thread_that_forked():
    own, other = fp8gemm.sm_limit(16), fp8gemm.sm_limit(8)

    def check():
        assert fp8gemm.get_sm_limit() == 16
        own.__exit__(None, None, None)
        assert fp8gemm.get_sm_limit() is None

    with ThreadPoolExecutor(1) as pool, own:
        pool.submit(other.__enter__).result()
        try:
            check_in_child(check)
        finally:
            pool.submit(other.__exit__, None, None, None).result()
