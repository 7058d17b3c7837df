"""Kernels are compiled once, and no state of the disk cache can break a call."""

import errno
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import fp8gemm
from fp8gemm import Scaled
from fp8gemm._core import _cache, _capi, _compiler, _kernels, _runtime
from fp8gemm._core._devices import device_for
from fp8gemm._core._problem import Format, Problem
from fp8gemm._ops import _plans
from support import E4M3, TOKENS, WEIGHTS, assert_exact, exact_pair, restrided

N, K = 256, 640
ARTIFACT = _compiler.Artifact(bytes(10_000), b"{}")

# Forks as serving engines do, after importing, and prints how many kernels each child compiled.
FORKING_CALLER = """
import multiprocessing, sys, torch, fp8gemm
from fp8gemm._core import _compiler

def multiply(_):
    compiled, compile_variant = [], _compiler.compile_variant
    _compiler.compile_variant = lambda *args: compiled.append(args) or compile_variant(*args)
    x = torch.ones(8, 128).to(torch.float8_e4m3fn).to(sys.argv[1])
    assert (fp8gemm.matmul(x, x) == 128).all()
    return len(compiled)

count = int(sys.argv[2])
with multiprocessing.get_context("fork").Pool(count, maxtasksperchild=1) as pool:
    print(*pool.map(multiply, range(count), chunksize=1))
"""


def compilations_in_processes(device, count):
    command = [sys.executable, "-c", FORKING_CALLER, device.type, str(count)]
    package_parent = Path(fp8gemm.__file__).parent.parent
    output = subprocess.run(command, cwd=package_parent, check=True, stdout=subprocess.PIPE).stdout
    return [int(word) for word in output.split()]


def multiply(device="cpu", m=8):
    assert_exact(*exact_pair(m, N, K, device))


def forget_loaded_kernels():
    _kernels._known.clear()
    _plans._known.clear()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_processes_race_and_a_later_one_compiles_nothing(device, empty_cache):
    assert max(compilations_in_processes(device, 8)) == 1
    assert len(files_in(empty_cache)) == 1
    assert compilations_in_processes(device, 1) == [0]


def test_strides_are_no_part_of_the_key(device, empty_cache, compilations):
    a, b = exact_pair(8, N, K, device)
    assert_exact(a, b)
    assert_exact(a, Scaled(restrided(b.data, (1, N)), restrided(b.scale, (1, 3)), WEIGHTS))
    assert compilations == [8]


def test_stored_variants_serve_other_sizes(device, empty_cache, compilations):
    sizes = [1, 2, 3, 4, 40, 41, 42, 300, 301]
    for m in sizes:
        multiply(device, m)
    assert 0 < len(compilations) <= 3
    compilations.clear()
    forget_loaded_kernels()
    for m in reversed(sizes):
        multiply(device, m)
    assert compilations == []


def test_the_variant_for_an_m_does_not_depend_on_earlier_calls(empty_cache, compilations):
    formats = (Format(E4M3, torch.float32, block) for block in (TOKENS, WEIGHTS))
    problem = Problem(*formats, 128, 256, torch.bfloat16)
    sizes = sorted({2**power + step for power in range(15) for step in (0, 1)})

    def first_size_of_each_variant(order):
        kernels = _kernels.Kernels(problem, device_for(torch.device("cpu")))
        groups = {}
        for m in order:
            shapes = [(m, 256), (m, 2), (128, 256), (1, 2), (m, 128)]
            arguments = _runtime.pack(torch.empty(shape, device="meta") for shape in shapes)
            groups.setdefault(kernels.select(arguments, m)[0], []).append(m)
        return sorted(min(group) for group in groups.values())

    assert first_size_of_each_variant(sizes) == first_size_of_each_variant(sizes[::-1])
    assert len(compilations) <= 12


@pytest.mark.parametrize(
    "damage",
    [lambda entry: b"", lambda entry: entry[: len(entry) // 2], lambda entry: entry[:-1] + b"?"],
    ids=["empty", "truncated", "altered"],
)
def test_a_damaged_entry_is_replaced(empty_cache, compilations, damage):
    multiply()
    (entry,) = files_in(empty_cache)
    intact = entry.read_bytes()
    entry.write_bytes(damage(intact))
    forget_loaded_kernels()
    multiply()
    assert compilations == [8, 8]
    assert entry.read_bytes() == intact


def test_a_writer_killed_midway_publishes_nothing(empty_cache, compilations, monkeypatch):
    write_bytes = Path.write_bytes

    def die(path, content):
        write_bytes(path, content[:100])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", die)
        with pytest.raises(KeyboardInterrupt):
            multiply()
    assert [path.suffix for path in files_in(empty_cache)] == [".partial"]
    multiply()
    assert compilations == [8, 8]


@pytest.mark.parametrize("failing", ["mkdir", "write_bytes", "replace"])
def test_a_read_only_disk_is_read_and_left_alone(empty_cache, compilations, monkeypatch, failing):
    """Permissions do not bind root, so this makes the file system calls fail."""
    multiply()
    stored = files_in(empty_cache)
    forget_loaded_kernels()

    def refuse(*args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, failing, refuse)
    for _ in range(2):
        multiply()
        assert_exact(*exact_pair(9, N, K, "cpu"), torch.float32)
    assert compilations == [8, 9]
    assert files_in(empty_cache) == stored


def test_a_file_in_place_of_the_folder(empty_cache, compilations):
    empty_cache.touch()
    multiply()
    multiply()
    assert compilations == [8]


def stored_source(name):
    return _cache.DiskCache(name, _compiler.Options("sm_90a", _capi.PTX, 132))


def test_the_least_recently_used_entries_are_evicted(empty_cache, monkeypatch):
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", "40K")
    others = [empty_cache / "tuned" / ("0" * 64) / "1-1.json", empty_cache / "v2/notes/1.kernel"]
    for path in others:
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(50_000))
        os.utime(path, (0, 0))
    disks = [stored_source(name) for name in "abcd"]
    for age, disk in enumerate(disks[:3]):
        disk.write(1, ARTIFACT)
        os.utime(disk._path(1), (age, age))
    assert disks[0].read(1) == ARTIFACT
    disks[3].write(1, ARTIFACT)
    assert [disk.stored_sizes() for disk in disks] == [[1], [], [1], [1]]
    assert not disks[1]._folder.exists()
    assert all(path.exists() for path in others)


def test_the_cache_never_outgrows_its_limit(empty_cache, monkeypatch):
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", "300000")
    sizes = []
    for index in range(80):
        stored_source(str(index)).write(1, ARTIFACT)
        sizes.append(sum(path.stat().st_size for path in files_in(empty_cache)))
    assert 250_000 < min(sizes[40:]) <= max(sizes) <= 300_000


def test_writers_that_evict_one_another_read_whole_entries_or_none(empty_cache, monkeypatch):
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", "40K")

    def write_and_read(index):
        disk = stored_source(str(index % 9))
        disk.write(1, ARTIFACT)
        return disk.read(1)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, range(300))) - {None} == {ARTIFACT}


def test_a_limit_of_zero_stores_nothing(empty_cache, monkeypatch):
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", "0")
    multiply()
    assert files_in(empty_cache) == []


@pytest.mark.parametrize("text", ["-1", "1.5G", "lots"])
def test_a_bad_limit_is_named(empty_cache, monkeypatch, text):
    monkeypatch.setenv("FP8GEMM_CACHE_MAX_SIZE", text)
    with pytest.raises(ValueError, match=f"FP8GEMM_CACHE_MAX_SIZE must be .* not '{text}'"):
        multiply()


def test_the_key_covers_all_that_affects_the_code(monkeypatch):
    def key(source="a", target="sm_90a", kind=_capi.CUBIN, sm_count=132, library="1", ptxas="1"):
        monkeypatch.setattr(_cache, "_library_identity", lambda: library)
        monkeypatch.setattr(_compiler, "find_assembler", lambda _: _compiler.Assembler(None, ptxas))
        return _cache._key(source, _compiler.Options(target, kind, sm_count))

    changes = {
        "source": "b",
        "target": "sm_100a",
        "kind": _capi.PTX,
        "sm_count": 114,
        "library": "2",
        "ptxas": "2",
    }
    assert key() == key()
    assert len({key(), *(key(**{name: value}) for name, value in changes.items())}) == 7


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({"FP8GEMM_CACHE_DIR": "/kernels", "XDG_CACHE_HOME": "/xdg"}, "/kernels"),
        ({"XDG_CACHE_HOME": "/xdg"}, "/xdg/fp8gemm"),
        ({"XDG_CACHE_HOME": "relative"}, "/home/user/.cache/fp8gemm"),
    ],
)
def test_where_the_cache_is(monkeypatch, variables, folder):
    monkeypatch.delenv("FP8GEMM_CACHE_DIR")
    for name, value in {"HOME": "/home/user", **variables}.items():
        monkeypatch.setenv(name, value)
    assert _cache.cache_root() == Path(folder)


def test_sm_limits_that_limit_nothing_share_a_kernel(device, empty_cache):
    a, b = exact_pair(8, 16, 128, device)
    for limit in (None, 1000, 1001):
        with fp8gemm.sm_limit(limit):
            assert_exact(a, b)
    assert len(_kernels._known) == 1


def test_the_programs_of_old_seeds_are_unloaded(empty_cache, compilations, monkeypatch):
    library, unloaded = _capi.library(), []
    destroy = library.fp8gemmProgramDestroy
    gc.collect()
    monkeypatch.setattr(library, "fp8gemmProgramDestroy", lambda p: unloaded.append(destroy(p)))
    monkeypatch.setattr(_kernels, "_MAX_SIMULATED", 2)
    monkeypatch.setattr(_plans, "_MAX_PLANS_OF_A_KEY", 4)
    a, b = exact_pair(8, 16, 128, "cpu")
    expected = fp8gemm.matmul(a, b)
    # Seed 7 comes again when only a plan still holds its program.
    for seed in [*range(1, 10), 7]:
        with fp8gemm.simulator(seed=seed):
            assert torch.equal(fp8gemm.matmul(a, b), expected)
    gc.collect()
    assert (len(compilations), len(_kernels._known), len(unloaded)) == (1, 2, 6)
