"""Writes MLIR that has a given amount of something that the compiler limits."""

SQUARE = "tensor<256x256xf32>"


def function(name="f", m=256, k=256, stack="", epilogue=""):
    a, b = f"tensor<{stack}{m}x{k}xf8E4M3FN>", f"tensor<{stack}256x{k}xf8E4M3FN>"
    d = f"tensor<{stack}{m}x256xf32>"
    return f"""func.func @{name}(%a: {a}, %b: {b}, %init: {d}) -> {d} {{
  %v0 = fp8gemm.matmul %a, %b outs(%init) : {a}, {b} -> {d} {epilogue}
  return %v0 : {d}
}}
"""


def chain(count, op, value):
    """`op` names the previous value {0}."""
    return "".join(f"  %{value}{i + 1} = {op.format(f'%{value}{i}')}\n" for i in range(count))


def nested(depth):
    arrays = "[" * (depth - 1) + "]" * (depth - 1)
    return f"module attributes {{a.b = {arrays}}} {{\n{function()}}}"


def epilogue(count, op="arith.addf {0}, %e0 : f32"):
    body = f"^bb0(%e0: f32):\n{chain(count, op, 'e')}  fp8gemm.yield %e{count} : f32"
    return function(epilogue=f"epilogue {{\n{body}\n}}")


def users(count, op=f"math.absf {{0}} : {SQUARE}"):
    return function().replace("  return %v0", f"{chain(count, op, 'v')}  return %v{count}")


def arguments(count):
    more = "".join(f"%x{i}: {SQUARE}, " for i in range(count - 3))
    return function().replace("%a:", more + "%a:")


def size_formula(count, op="arith.maxui {0}, %c0 : index"):
    """The result's rows are computed in `count` steps."""
    steps = f"""  %c0 = arith.constant 0 : index
  %m0 = tensor.dim %a, %c0 : tensor<?x256xf8E4M3FN>
{chain(count, op, "m")}  %empty = tensor.empty(%m{count}) : tensor<?x256xf32>
"""
    text = function(m="?").replace("outs(%init)", "outs(%empty)")
    return text.replace("  %v0 =", f"{steps}  %v0 =")


def assertions(count):
    checks = """  %c0 = arith.constant 0 : index
  %size = tensor.dim %x, %c0 : tensor<?xf32>
  %holds = arith.cmpi ne, %size, %c0 : index
"""
    checks += "".join(f'  cf.assert %holds, "check {i}"\n' for i in range(count))
    return (
        function().replace("%a:", "%x: tensor<?xf32>, %a:").replace("  %v0 =", f"{checks}  %v0 =")
    )
