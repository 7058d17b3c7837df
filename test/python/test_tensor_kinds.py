"""Each kind of tensor that PyTorch can make works or is refused by name, in every place."""

import pytest
import torch
import torch.distributed as dist
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.distributed import _functional_collectives as collectives
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Replicate
from torch.utils._pytree import tree_map_only

import fp8gemm
from fp8gemm import Compressed, Groups, Scaled, deep_gemm, testing
from fp8gemm._ops import _plans
from fp8gemm._tensors import _memory, _private
from support import E4M3, TOKENS, WEIGHTS, assert_equal, bits, exact_pair, integers

pytestmark = pytest.mark.filterwarnings("ignore:.*prototype stage")

M, N, K = 8, 64, 256


@pytest.fixture(autouse=True)
def _no_plans(monkeypatch):
    monkeypatch.setattr(_plans, "_known", {})


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    store = dist.FileStore(str(tmp_path_factory.mktemp("world") / "store"), 1)
    dist.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield dist.group.WORLD
    dist.destroy_process_group()


def places(device):
    """By its name, a tensor and a call that takes it. Each call gives one tensor."""
    (a, b), experts = exact_pair(M, N, K, device), integers((2, N), K, WEIGHTS, device)
    x, y = torch.randn(M, K, device=device), torch.randint(9, (M, N), device=device).float()
    counts = torch.tensor([3, 5], dtype=torch.int32, device=device)
    sparse = testing.compress(b)
    linear = fp8gemm.nn.Linear(K, N, device=device).requires_grad_(False)
    frozen = fp8gemm.nn.Linear(K, N, device=device).requires_grad_(False)
    frozen.quantize_weight()
    grouped = fp8gemm.nn.GroupedLinear(2, K, N, device=device).requires_grad_(False)

    def matmul(a=a, b=b, **options):
        return fp8gemm.matmul(a, b, out_dtype=torch.float32, **options)

    def compressed(data=sparse.data, metadata=sparse.metadata, scale=b.scale):
        return matmul(b=Compressed(data, metadata, K, scale, WEIGHTS, check=False))

    def scaled_out(scale):
        out = Scaled(torch.empty(M, N, dtype=E4M3, device=device), scale, TOKENS)
        return fp8gemm.matmul(a, b, out=out).scale

    def padded(counts):
        return fp8gemm.quantize(x, transpose=True, groups=Groups.counts(counts))[0].data

    def pack(data=a.data, scale=a.scale, **options):
        return fp8gemm.pack_scales(Scaled(data, scale, TOKENS), **options).scale

    def gemm(scale=a.scale, d=None, c=None):
        d = torch.empty_like(y) if d is None else d
        deep_gemm.fp8_gemm_nt((a.data, scale), (b.data, b.scale), d, c)
        return d

    return {
        "operand": (a.data, lambda t: matmul(t)),
        "data": (a.data, lambda t: matmul(Scaled(t, a.scale, TOKENS))),
        "scale": (b.scale, lambda t: matmul(b=Scaled(b.data, t))),
        "row scale": (x[:, 0].clone(), lambda t: matmul(Scaled(a.data, t, (1, None)))),
        "sparse data": (sparse.data, lambda t: compressed(data=t)),
        "sparse metadata": (sparse.metadata, lambda t: compressed(metadata=t)),
        "sparse scale": (b.scale, lambda t: compressed(scale=t)),
        "groups": (counts, lambda t: matmul(b=experts, groups=Groups.counts(t))),
        "bias": (y[0].clone(), lambda t: matmul(bias=t)),
        "captured": (y, lambda t: matmul(epilogue=lambda product: product + t)),
        "out": (y, lambda t: matmul(out=t)),
        "accumulated out": (y, lambda t: matmul(out=t, accumulate=True)),
        "out's scale": (y[:, :1].clone(), scaled_out),
        "quantize": (x, lambda t: fp8gemm.quantize(t).data),
        "quantize a list": (x, lambda t: fp8gemm.quantize([x, t]).data),
        "quantize again": (a.scale, lambda t: fp8gemm.quantize(Scaled(a.data, t, TOKENS)).data),
        "quantize groups": (counts, padded),
        "pack data": (a.data, lambda t: pack(data=t)),
        "pack scale": (a.scale, lambda t: pack(scale=t, scale_layout="packed")),
        "pack out": (torch.zeros_like(a.scale), lambda t: pack(out=t)),
        "compress": (b.data, lambda t: fp8gemm.compress(t, prune=True).data),
        "deep_gemm scale": (a.scale, lambda t: gemm(scale=t)),
        "deep_gemm d": (y, lambda t: gemm(d=t)),
        "deep_gemm c": (y, lambda t: gemm(c=t)),
        "Linear": (x, linear),
        "frozen Linear": (x, frozen),
        "GroupedLinear": (x, lambda t: grouped(t, counts)),
        "GroupedLinear counts": (counts, lambda t: grouped(x, t)),
    }


PLACES = places("cpu")
FLOAT_PLACES = [name for name, (tensor, _) in PLACES.items() if tensor.dtype is torch.float32]
OUTS = ("out", "accumulated out", "out's scale", "pack out", "deep_gemm d")
# PyTorch's copy reads this one.
KERNEL_PLACES = [name for name in PLACES if name != "deep_gemm c"]


def assert_same(actual, expected):
    assert torch.equal(bits(actual), bits(expected))


def cold_and_warm(call, tensor):
    """Yields before there is a plan for a plain tensor like this one, and after."""
    yield
    call(tensor.clone())
    yield


class Late(dist.Work):
    """A collective that writes its result only when it is awaited."""

    def __init__(self, result, values):
        super().__init__()
        self.result, self.values = result, values

    def wait(self, timeout=None):
        bits(self.result.data).copy_(bits(self.values))
        return True


@pytest.fixture
def in_flight():
    """Makes what a `_c10d_functional` op gives, with zeros in it until the wait."""
    works = []

    def start(values):
        result = torch.zeros_like(values)
        works.append(Late(result, values))
        torch._C._distributed_c10d._register_work(result, works[-1])
        return result

    yield start
    _private.await_collectives(work.result for work in works)


@pytest.mark.parametrize("form", ["wrapped", "slice", "raw"])
@pytest.mark.parametrize("place", PLACES)
def test_a_collective_is_awaited(device, in_flight, place, form):
    tensor, call = places(device)[place]
    expected = call(tensor.clone())
    for _ in range(2):
        if form == "slice":
            both = torch.stack([bits(tensor)] * 2).view(tensor.dtype)
            given = collectives.AsyncCollectiveTensor(in_flight(both))[1]
        else:
            given = in_flight(tensor)
            given = given if form == "raw" else collectives.AsyncCollectiveTensor(given)
        assert_same(call(given), expected)
        assert not _private.count_pending_collectives()


def test_the_result_of_a_collective_has_a_plan(world, monkeypatch):
    x = torch.randn(M, K)
    expected = fp8gemm.quantize(collectives.all_to_all_single(x, None, None, world))
    monkeypatch.delattr(_memory, "to_read")
    actual = fp8gemm.quantize(collectives.all_to_all_single(-x, None, None, world))
    assert torch.equal(actual.data.float(), -expected.data.float())


def test_autograd_sees_a_collective_that_is_written_or_requires_grad(world):
    a, b = exact_pair(M, N, K, "cpu")
    for _ in range(2):
        out = collectives.all_reduce(torch.zeros(M, N), "sum", world)
        version = out._version
        assert fp8gemm.matmul(a, b, out=out) is out
        assert out._version > version
    fp8gemm.matmul(a, b, bias=out)
    with pytest.raises(ValueError, match="requires grad"):
        fp8gemm.matmul(a, b, bias=out.requires_grad_())


@pytest.mark.parametrize(
    "place", ["data", "sparse metadata", "groups", "captured", "pack scale", "compress", *OUTS]
)
def test_a_collective_enters_a_compiled_call(in_flight, place):
    tensor, call = PLACES[place]
    torch.compiler.reset()
    compiled = torch.compile(lambda t: call(t), fullgraph=place not in OUTS, backend="aot_eager")
    given, plain = collectives.AsyncCollectiveTensor(in_flight(tensor)), tensor.clone()
    assert_same(compiled(given), call(plain))
    assert_same(given, plain)


def test_a_compiled_deep_gemm_call_adds_into_a_collective(in_flight):
    (a, b), c = exact_pair(M, N, K, "cpu"), torch.ones(M, N)
    d = collectives.AsyncCollectiveTensor(in_flight(torch.zeros(M, N)))
    torch.compiler.reset()
    gemm = torch.compile(deep_gemm.fp8_gemm_nt, backend="aot_eager")
    gemm((a.data, a.scale), (b.data, b.scale), d, c)
    assert_equal(d.wait(), testing.reference(a, b) + 1)


def test_a_mask_that_was_freed():
    mask = freed(torch.ones(M, N, dtype=torch.bool))
    with pytest.raises(ValueError, match="freed"):
        fp8gemm.matmul(*exact_pair(M, N, K, "cpu"), epilogue=lambda y: y * mask)


def test_a_full_graph_cannot_write_to_a_collective(in_flight):
    tensor, call = PLACES["out"]
    torch.compiler.reset()
    with pytest.raises(Exception, match="cannot write to an AsyncCollectiveTensor"):
        torch.compile(call, fullgraph=True, backend="aot_eager")(
            collectives.AsyncCollectiveTensor(in_flight(tensor))
        )


@pytest.mark.parametrize("compiled", ["nothing", "the layer", "everything"])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_layer_trains_between_collectives(world, is_grouped, compiled):
    layer = fp8gemm.nn.GroupedLinear(2, K, N) if is_grouped else fp8gemm.nn.Linear(K, N)
    x, dy = torch.randn(M, K, requires_grad=True), torch.randn(M, N)
    counts = [torch.tensor([3, 5])] if is_grouped else []

    def exchange(tensor):
        return collectives.all_to_all_single_autograd(tensor, None, None, world)

    def compiled_if(mode, function):
        if compiled != mode:
            return function
        return torch.compile(function, fullgraph=True, backend="aot_eager")

    def train(forward, dy):
        y = forward(x)
        return y, *torch.autograd.grad(y, (x, layer.weight, layer.bias), dy)

    torch.compiler.reset()
    inner = compiled_if("the layer", layer)
    outer = compiled_if("everything", lambda x: inner(exchange(x), *map(exchange, counts)))
    expected = train(lambda x: layer(x, *counts), dy)
    for _ in range(2):
        torch.testing.assert_close(train(outer, exchange(dy)), expected, rtol=0, atol=0)


class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        wrapper = cls._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), dtype=inner.dtype, device=inner.device
        )
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        result = func(*tree_map_only(cls, lambda each: each.inner, args), **kwargs or {})
        return tree_map_only(torch.Tensor, cls, result)


def shrunk(tensor, keep):
    """A view at an offset, whose storage then keeps so many bytes of it."""
    view = torch.stack([bits(tensor)] * 2).view(tensor.dtype)[1]
    view.untyped_storage().resize_(tensor.nbytes + keep)
    return view


def freed(tensor):
    copy = tensor.clone()
    copy.untyped_storage().resize_(0)
    return copy


def nested(tensor):
    sizes, strides = torch.tensor([tensor.shape]), torch.tensor([tensor.stride()])
    return torch._nested_view_from_buffer(tensor.flatten(), sizes, strides, torch.tensor([0]))


REFUSED = {
    "a Wrapper": Wrapper,
    "FakeTensor": lambda t: FakeTensorMode(allow_non_fake_inputs=True).from_tensor(t),
    "nested": nested,
    "uninitialized": lambda t: torch.nn.UninitializedParameter(False, t.device, t.dtype),
    "negated": torch._neg_view,
    "functionalize": torch._to_functional_tensor,
    "freed": freed,
    "shrunk": lambda t: shrunk(t, keep=t.nbytes - 1),
}
REFUSED_FLOATS = {
    "sparse_coo": torch.Tensor.to_sparse,
    "mkldnn": torch.Tensor.to_mkldnn,
    "MaskedTensor": lambda t: torch.masked.masked_tensor(t, t == t),
    "nested": lambda t: torch.nested.nested_tensor([t], layout=torch.jagged),
}


def assert_refused(call, tensor, make, message):
    for _ in cold_and_warm(call, tensor):
        given = make(tensor)
        with pytest.raises((TypeError, ValueError), match=message):
            call(given)


@pytest.mark.parametrize("place", KERNEL_PLACES)
@pytest.mark.parametrize("kind", REFUSED)
def test_refused_by_name(kind, place):
    tensor, call = PLACES[place]
    assert_refused(call, tensor, REFUSED[kind], kind)


@pytest.mark.parametrize("place", [name for name in FLOAT_PLACES if name in KERNEL_PLACES])
@pytest.mark.parametrize("kind", REFUSED_FLOATS)
def test_floats_refused_by_name(kind, place):
    tensor, call = PLACES[place]
    assert_refused(call, tensor, REFUSED_FLOATS[kind], kind)


@pytest.mark.parametrize("place", [name for name in KERNEL_PLACES if "counts" not in name])
def test_a_meta_tensor_is_refused(place):
    tensor, call = PLACES[place]
    assert_refused(call, tensor, lambda t: t.to("meta"), "meta")


@pytest.mark.parametrize("place", KERNEL_PLACES)
def test_a_dtensor_is_refused(world, place):
    tensor, call = PLACES[place]
    mesh = DeviceMesh.from_group(world, "cpu")
    assert_refused(call, tensor, lambda t: DTensor.from_local(t, mesh, [Replicate()]), "a DTensor")


@pytest.mark.parametrize("place", PLACES)
def test_a_storage_must_reach_the_last_element(device, place):
    tensor, call = places(device)[place]
    assert_same(call(shrunk(tensor, keep=tensor.nbytes)), call(tensor.clone()))
    with pytest.raises(ValueError, match="shrunk"):
        call(shrunk(tensor, keep=tensor.nbytes - 1))


def test_the_last_element_of_a_strided_view_counts(device):
    x = torch.randn(M, 2 * K, device=device)[:, :K]
    expected, storage = fp8gemm.quantize(x), x.untyped_storage()
    storage.resize_(storage.nbytes() - 4 * K)
    assert_same(fp8gemm.quantize(x).data, expected.data)
    storage.resize_(storage.nbytes() - 1)
    with pytest.raises(ValueError, match="shrunk"):
        fp8gemm.quantize(x)


@pytest.mark.parametrize("method", ["decompress", "validate", "state_dict"])
def test_a_compressed_matrix_that_was_freed(method):
    sparse = testing.compress(integers(N, K, WEIGHTS, "cpu"))
    sparse.metadata.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="metadata has been freed"):
        getattr(sparse, method)()


@pytest.mark.parametrize("place", [name for name in FLOAT_PLACES if name in KERNEL_PLACES])
def test_transforms_are_refused(place):
    tensor, call = PLACES[place]
    for _ in cold_and_warm(call, tensor):
        with torch.no_grad(), pytest.raises(TypeError, match="vmap"):
            torch.vmap(call)(tensor[None].clone())
        with torch.no_grad(), pytest.raises(TypeError, match="functionalize"):
            torch.func.functionalize(call)(tensor.clone())
        # PyTorch itself refuses a layer's autograd function.
        with pytest.raises((TypeError, ValueError, RuntimeError), match="grad"):
            torch.func.grad(lambda t: call(t).float().sum())(tensor.clone())
        with forward_ad.dual_level(), pytest.raises(ValueError, match="forward-mode"):
            call(forward_ad.make_dual(tensor.clone(), tensor.clone()))


def test_a_transform_wraps_the_result_of_plain_operands():
    a, b = exact_pair(M, N, K, "cpu")
    with pytest.raises(TypeError, match="functionalize"):
        torch.func.functionalize(lambda t: t + fp8gemm.matmul(a, b))(torch.ones(()))


@pytest.mark.parametrize("backend", [None, "eager", "aot_eager"])
def test_a_tensor_without_a_tangent_works_beside_duals(backend):
    a, b = exact_pair(M, N, K, "cpu")
    torch.compiler.reset()
    call = torch.compile(fp8gemm.matmul, backend=backend) if backend else fp8gemm.matmul
    with forward_ad.dual_level():
        assert_equal(call(a, b), testing.reference(a, b))


def test_a_batched_gradient_is_refused():
    x = torch.randn(M, K, requires_grad=True)
    with pytest.raises(TypeError, match="batched gradient"):
        torch.autograd.grad(
            fp8gemm.nn.Linear(K, N)(x), x, torch.ones(2, M, N), is_grads_batched=True
        )


@pytest.mark.parametrize(
    "place", ["scale", "bias", "captured", "groups", "quantize", "Linear", "frozen Linear"]
)
def test_a_zero_tensor_is_zeros(device, place):
    tensor, call = places(device)[place]
    zeros = torch._efficientzerotensor(tensor.shape, dtype=tensor.dtype, device=device)
    assert_same(call(zeros), call(torch.zeros_like(tensor)))


def test_a_zero_tensor_as_a_gradient_or_as_out():
    layer = fp8gemm.nn.Linear(K, N)
    layer(torch.randn(M, K)).sgn().sum().backward()
    assert not layer.weight.grad.any()
    with pytest.raises(TypeError, match="ZeroTensor"):
        PLACES["out"][1](torch._efficientzerotensor((M, N)))


@pytest.mark.parametrize("place", OUTS)
def test_writing_a_lazy_clone_leaves_its_source(device, place):
    tensor, call = places(device)[place]
    for _ in cold_and_warm(call, tensor):
        source = tensor.clone()
        result = call(source._lazy_clone())
        assert_same(source, tensor)
        assert not torch.equal(result, tensor)
    assert_same(result, call(tensor.clone()))


def test_a_subclass_with_its_own_memory_works(device):
    class Tagged(torch.Tensor):
        pass

    tensor, call = places(device)["data"]
    for _ in range(2):
        assert_same(call(tensor.as_subclass(Tagged)), call(tensor))


def test_fake_operands_outside_their_mode_give_no_real_result():
    mode = FakeTensorMode()
    a, b = (mode.from_tensor(each.data) for each in exact_pair(M, N, K, "cpu"))
    with pytest.raises(TypeError, match="outside its mode"):
        fp8gemm.matmul(a, b)
