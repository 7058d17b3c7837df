"""Converts a language model to FP8, generates with it, and compares it with the original.

Needs `pip install 'fp8gemm[transformers]'`. Without a GPU it runs on the simulator, which takes a
few seconds for each token.
"""

import argparse
import copy

import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

import fp8gemm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--prompt", default="What is the capital of France, and what is it known for?")
parser.add_argument("--tokens", type=int, default=24, help="how many to generate")
parser.add_argument("--save", metavar="FOLDER", help="write an FP8 checkpoint there")
arguments = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(arguments.model)
original = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.bfloat16).to(device)
model = fp8gemm.convert(copy.deepcopy(original))

messages = [{"role": "user", "content": arguments.prompt}]
inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
text = model.generate(**inputs.to(device), max_new_tokens=arguments.tokens, do_sample=False)
print(tokenizer.decode(text[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))

with torch.no_grad():
    ours, theirs = (each(text).logits[0].float().log_softmax(-1) for each in (model, original))
divergence = functional.kl_div(ours, theirs, log_target=True, reduction="batchmean")
print(f"On {device}, the KL divergence from bf16 is {divergence:.4f} nats for each token")
if arguments.save:
    model.save_pretrained(arguments.save)
    tokenizer.save_pretrained(arguments.save)
