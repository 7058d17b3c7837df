"""Writes a fuzzer's first inputs and its dictionary, from the tests, examples and sources."""

import argparse
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.mlir"))
HASH_OF_IMAGE = "8d92a219f3f85cdb"  # Of the text "PTX".


def compile_examples(tool: Path, target: str) -> Iterator[tuple[str, dict]]:
    with tempfile.TemporaryDirectory() as folder:
        ptx = Path(folder, "k.ptx")
        for example in EXAMPLES:
            command = [tool, example, f"--target={target}", "--only-m=64", "--emit=ptx", "-o", ptx]
            # Not every chip takes every example.
            if subprocess.run(command, capture_output=True).returncode == 0:
                yield ptx.read_text(), json.loads(ptx.with_suffix(".json").read_text())


def dialect(tool: Path) -> Iterator[str]:
    """Each function of the dialect's tests, also in the generic form, which can say more."""
    preamble = (ROOT / "test/Inputs/preamble.mlir").read_text()
    common = re.split(r"^(?=[#!])", preamble, flags=re.MULTILINE)[1:]
    for path in sorted((ROOT / "test/IR").glob("*.mlir")):
        text = re.sub(r"^\s*//(?! -----).*\n", "", path.read_text(), flags=re.MULTILINE)
        for part in text.split("// -----"):
            aliases, *functions = re.split(r"^(?=func\.func)", part, flags=re.MULTILINE)
            for function in functions or [""]:
                source = aliases + function
                used = (each for each in common if re.search(rf"{each.split()[0]}\b", source))
                if "%{with-preamble}" in path.read_text():
                    source = "".join(used) + source
                yield source
                command = [tool, "--mlir-print-op-generic"]
                yield subprocess.run(command, input=source, capture_output=True, text=True).stdout


def description(tool: Path) -> Iterator[str]:
    for _, described in compile_examples(tool, "sm_90a"):
        described["image_hash"] = HASH_OF_IMAGE
        described["functions"][0]["name"] = "f"
        yield "64 0 2 64\n" + json.dumps(described, separators=(",", ":"))


def ptx(tool: Path) -> Iterator[str]:
    """A kernel for each instruction that the compiler emits, with its inline assembly's scope."""
    seen = set()
    for target in ("sm_89", "sm_90a", "sm_100a", "sm_120a"):
        for text, _ in compile_examples(tool, target):
            head = f".version 8.8\n.target {target}\n.address_size 64\n"
            for statement in re.findall(r"^\t[@a-z][^;]*;", text, re.MULTILINE):
                opcode = re.sub(r"@\S+", "", statement).split()[0]
                if opcode not in seen:
                    seen.add(opcode)
                    yield f"{head}.entry k(.param .b64 x) {{\n{declare(statement)}{statement}\n}}"


def declare(statement: str) -> str:
    types = {"%p": "pred", "%rs": "b16", "%r": "b32", "%rd": "b64"}
    ranges = (f".reg .{each} {name}<9999>;\n" for name, each in types.items() if name in statement)
    labels = (f"{label}:\n" for label in re.findall(r"\$L\w+", statement))
    return "".join([*ranges, ".reg .pred p;\n", *labels])


def words(pattern: str, *folders: str) -> set[str]:
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.*"))
    return {word for path in paths for word in re.findall(pattern, path.read_text())}


STRINGS = r'"([\w.:%-]{1,30})"'
FUZZERS = {
    "description": (description, lambda: words(STRINGS, "lib/Runtime")),
    "dialect": (dialect, lambda: words(r"[`$\"]([\w.]{2,30})", "include/fp8gemm/IR", "lib/IR")),
    "ptx": (ptx, lambda: {dot + w for w in words(STRINGS, "lib/Simulator") for dot in ("", ".")}),
    "stored": (lambda tool: [], lambda: {"null", "true", "1e999", "\\\\ud800", "[]", "{}", "-1"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", choices=FUZZERS)
    parser.add_argument("fp8_opt", type=Path)
    parser.add_argument("folder", type=Path, help="gets corpus/ and dictionary")
    flags = parser.parse_args()
    seeds, dictionary = FUZZERS[flags.fuzzer]
    (flags.folder / "corpus").mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(filter(None, seeds(flags.fp8_opt))):
        (flags.folder / f"corpus/seed-{index}").write_text(seed)
    (flags.folder / "dictionary").write_text("".join(f'"{w}"\n' for w in sorted(dictionary())))


if __name__ == "__main__":
    main()
