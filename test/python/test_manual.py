"""The Python in the README and the docs runs, and its links lead somewhere.

A page's blocks that are marked `python` are one program. Fragments are marked `py`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import torch

import upstream
from fp8gemm import testing

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text()
    for path in [ROOT / "README.md", ROOT / "bench/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


def check_readme(x, w, y, **_):
    assert (y.shape, y.dtype) == ((83, 576), torch.bfloat16)
    assert testing.relative_error(y, torch.nn.functional.gelu(x.double() @ w.double().T)) < 0.06


def check_python(activations, weights, y, **_):
    expected = testing.reference(activations, weights)
    assert testing.relative_error(y, expected) <= testing.tolerance(torch.bfloat16)


def check_4_bit(x, w, y, z, weight, mxfp4, nvfp4, int4, **_):
    expected = testing.reference(x, w)
    assert testing.relative_error(y, expected) <= testing.tolerance(torch.bfloat16)
    assert testing.relative_error(z, expected) <= 0.04
    for each in (mxfp4, nvfp4, int4):
        assert testing.relative_error(weight, testing.dequantize(each)) <= 0.15


def check_moe(x, gate_up, down, topk_ids, topk_weights, y, **_):
    expected = testing.moe_reference(x, gate_up, down, topk_ids, topk_weights)
    assert testing.relative_error(y, expected) <= 0.05


def check_inference(x, w, few, many, gated, y, **_):
    expected = testing.reference(x, w)
    assert testing.relative_error(few, expected) <= testing.tolerance(torch.bfloat16)
    assert testing.relative_error(many, expected) <= 0.04
    assert gated.shape == y.shape == x.shape


def check_training(losses, **_):
    assert losses[-1] < 0.8 * losses[0]


def check_jax(jax, x, master, y, gradient, **_):
    product = x.astype("float32") @ master.astype("float32").T
    for result, expected in (y, jax.nn.gelu(product)), (gradient, 2 / y.size * product.T @ x):
        assert numpy.linalg.norm(result - expected) < 0.07 * numpy.linalg.norm(expected)


def check_mlir(**_):
    """Runs the page's commands on the files that its Python has written."""
    Path("examples").symlink_to(ROOT / "examples")
    path = [upstream.BUILD / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, path))}
    for commands in re.findall(r"```sh\n(.*?)```", PAGES["docs/guides/mlir.md"], re.S):
        subprocess.run(["sh", "-ec", commands], env=environment, check=True)
    assert sorted(each.stem for each in Path().glob("*.cubin")) == ["k", "layer", "model"]


def check_groups(tokens, experts, counts, Groups, y, order, z, **_):  # noqa: N803
    moved = testing.reference(testing.dequantize(tokens)[order], experts, Groups.counts(counts))
    assert testing.relative_error(z[order], moved) <= testing.tolerance(torch.bfloat16)
    expected = testing.reference(tokens, experts, Groups.counts(counts))
    assert testing.relative_error(y, expected) <= testing.tolerance(torch.bfloat16)


def check_epilogues(sums, probabilities, **_):
    assert sums.dtype is torch.int32
    torch.testing.assert_close(probabilities.sum(dim=1).cpu(), torch.ones(83))


def check_layers(y, experts, **_):
    assert y.shape == (83, 128)
    assert [bool(gradient.any()) for gradient in experts.weight.grad] == [1, 0, 1]


def check_quantize(padded, dw, stacked, **_):
    assert padded.tensor.tolist() == [128, 0, 128]
    assert dw.shape == (3, 128, 256)
    assert stacked.data.shape == (4, 128, 512)


def check_sparsity(fp8gemm, x, weights, y, **_):
    """By now, the weights have been saved and loaded."""
    assert y.shape == (16, 256)
    assert torch.equal(fp8gemm.matmul(fp8gemm.quantize(x), weights), y)


@pytest.mark.parametrize("page", [page for page in PAGES if "```python\n" in PAGES[page]])
def test_the_examples_do_what_they_say(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGES[page], re.S):
        exec(compile(code, page, "exec"), names)
    globals()[f"check_{Path(page).stem.lower().replace('-', '_')}"](**names)


def without_code(text):
    return re.sub(r"```.*?```", "", text, flags=re.S)


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", without_code(text), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


# The generated reference has MLIR's own links.
@pytest.mark.parametrize("page", [page for page in PAGES if not page.endswith("/ops.md")])
def test_every_link_has_a_target(page):
    for link in re.findall(r"\]\((?!https?:)(\S+?)\)", without_code(PAGES[page])):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target.read_text()), link


def test_every_page_is_in_an_index():
    listed = {
        ((ROOT / index).parent / link).resolve()
        for index in PAGES
        if index.endswith("README.md")
        for link in re.findall(r"\]\(([^)#]+)", PAGES[index])
    }
    assert [page for page in PAGES if (ROOT / page).resolve() not in listed] == []
