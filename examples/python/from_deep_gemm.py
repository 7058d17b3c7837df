"""Calls that were written for DeepGEMM. It uses the GPU if there is one, and else the simulator."""

import torch

from fp8gemm import deep_gemm  # In place of `import deep_gemm`.

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EXPERTS, N, K = 2, 256, 512


def cast(x: torch.Tensor, block_rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The pair (e4m3 data, float32 scales), with a scale for each `block_rows` x 128."""
    blocks = x.unflatten(-1, (-1, 128)).unflatten(-3, (-1, block_rows))
    scales = blocks.abs().amax(dim=(-3, -1), keepdim=True) / 448
    return (blocks / scales).view(x.shape).to(torch.float8_e4m3fn), scales.squeeze((-3, -1))


def check(name: str, actual: torch.Tensor, expected: torch.Tensor) -> None:
    error = (actual - expected).norm() / expected.norm()
    print(f"{name}: {error:.1%} from the float32 product")
    assert error < 0.05


torch.manual_seed(0)
weights = torch.randn(EXPERTS, N, K, device=DEVICE)
b = cast(weights, 128)

x = torch.randn(83, K, device=DEVICE)
data, scales = cast(x, 1)
a = data, deep_gemm.get_mn_major_tma_aligned_tensor(scales)
d = torch.empty(83, N, dtype=torch.bfloat16, device=DEVICE)
deep_gemm.fp8_gemm_nt(a, (b[0][0], b[1][0]), d)
check("dense", d, x @ weights[0].T)

# For prefill, each expert's rows are padded to the alignment.
rows = deep_gemm.get_mk_alignment_for_contiguous_layout()
counts = torch.tensor([100, 7], dtype=torch.int32, device=DEVICE)
is_token = torch.arange(rows, device=DEVICE) < counts[:, None]
ids = torch.where(is_token, torch.arange(EXPERTS, device=DEVICE)[:, None], -1).int()
x = torch.randn(EXPERTS, rows, K, device=DEVICE)
expected = (x @ weights.mT)[is_token]
d = torch.empty(EXPERTS * rows, N, dtype=torch.bfloat16, device=DEVICE)
deep_gemm.m_grouped_fp8_gemm_nt_contiguous(cast(x.flatten(0, 1), 1), b, d, ids.flatten())
check("contiguous", d[is_token.flatten()], expected)

# For decoding, each expert has a slab, and some SMs are left for communication.
deep_gemm.set_num_sms(deep_gemm.get_num_sms() - 8)
d = torch.empty(EXPERTS, rows, N, dtype=torch.bfloat16, device=DEVICE)
deep_gemm.m_grouped_fp8_gemm_nt_masked(cast(x, 1), b, d, counts, expected_m=64)
check("masked", d[is_token], expected)
