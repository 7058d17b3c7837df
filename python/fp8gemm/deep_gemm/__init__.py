"""DeepGEMM's GEMM and layout calls, on fp8gemm's kernels. See docs/reference/deep-gemm.md."""

from fp8gemm.deep_gemm import utils
from fp8gemm.deep_gemm._gemms import (
    fp8_gemm_nn,
    fp8_gemm_nt,
    fp8_gemm_tn,
    fp8_gemm_tt,
    fp8_m_grouped_gemm_nt_masked,
    k_grouped_fp8_gemm_nt_contiguous,
    m_grouped_fp8_gemm_nn_contiguous,
    m_grouped_fp8_gemm_nt_contiguous,
    m_grouped_fp8_gemm_nt_masked,
)
from fp8gemm.deep_gemm._install import install
from fp8gemm.deep_gemm._layout import transform_sf_into_required_layout
from fp8gemm.deep_gemm._settings import (
    get_compile_mode,
    get_num_sms,
    get_pdl,
    set_compile_mode,
    set_num_sms,
    set_pdl,
)
from fp8gemm.deep_gemm.utils import *

fp8_fp4_gemm_nn, fp8_fp4_gemm_nt = fp8_gemm_nn, fp8_gemm_nt
fp8_fp4_gemm_tn, fp8_fp4_gemm_tt = fp8_gemm_tn, fp8_gemm_tt
m_grouped_fp8_fp4_gemm_nn_contiguous = m_grouped_fp8_gemm_nn_contiguous
m_grouped_fp8_fp4_gemm_nt_contiguous = m_grouped_fp8_gemm_nt_contiguous
m_grouped_fp8_fp4_gemm_nt_masked = m_grouped_fp8_gemm_nt_masked
