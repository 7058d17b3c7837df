"""Chooses our methods for the layers of a checkpoint."""

from typing import Any

from vllm import envs
from vllm.model_executor.layers.quantization import fp8, mxfp4

from fp8gemm.vllm import _methods

NAME = "fp8gemm"


class Config(fp8.Fp8Config):
    """For block FP8. It keeps vLLM's name for the format, by which models choose how to load."""

    @classmethod
    def override_quantization_method(
        cls, hf_quant_cfg: Any, user_quant: str | None, hf_config: Any = None
    ) -> str | None:
        if user_quant != NAME:
            return None
        method, model = hf_quant_cfg.get("quant_method"), getattr(hf_config, "model_type", "")
        is_block_fp8 = method == "fp8" and hf_quant_cfg.get("weight_block_size")
        # DeepSeek V4's code reads a configuration of its own.
        if not (is_block_fp8 or (method, model) == ("mxfp4", "gpt_oss")) or "deepseek_v4" in model:
            raise ValueError(
                f"{NAME} serves block FP8 and gpt-oss's MXFP4 in vLLM, but not {model} in {method}"
            )
        return NAME

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        if envs.VLLM_BATCH_INVARIANT:
            raise ValueError(f"{NAME}'s layers are not batch invariant; unset VLLM_BATCH_INVARIANT")
        return _GptOss() if config["quant_method"] == "mxfp4" else super().from_config(config)

    @classmethod
    def get_min_capability(cls) -> int:
        return 89

    def get_quant_method(self, layer: Any, prefix: str) -> Any:
        theirs = super().get_quant_method(layer, prefix)
        if isinstance(theirs, fp8.Fp8LinearMethod):
            return _methods.BlockLinear(self.weight_block_size)
        if isinstance(theirs, fp8.Fp8MoEMethod):
            return _methods.Fp8Experts(self, layer)
        if isinstance(theirs, mxfp4.Mxfp4MoEMethod):
            return _methods.Mxfp4Experts(layer.moe_config)
        return theirs


class _GptOss(mxfp4.GptOssMxfp4Config):
    def _make_moe_method(self, moe: Any) -> Any:
        return _methods.GptOssExperts(moe)
