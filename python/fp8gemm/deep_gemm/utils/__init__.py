"""The helpers that engines import from `deep_gemm.utils`."""

from fp8gemm.deep_gemm.utils.layout import *
from fp8gemm.deep_gemm.utils.math import *
