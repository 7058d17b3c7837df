"""A plugin that gives vLLM `--quantization fp8gemm`. See docs/reference/models.md."""


def register() -> None:
    """vLLM calls this in each of its processes. Nothing changes unless the user asks for us."""
    from vllm.model_executor.layers.quantization import register_quantization_config

    from fp8gemm.vllm._configs import NAME, Config

    register_quantization_config(NAME)(Config)
