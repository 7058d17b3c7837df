//===- LaunchOps.td - Compiled functions in a larger program --*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_LAUNCHOPS_TD
#define FP8GEMM_IR_LAUNCHOPS_TD

include "fp8gemm/IR/Types.td"
include "mlir/IR/SymbolInterfaces.td"

def StreamToken : Type<CPred<"::llvm::isa<::mlir::gpu::AsyncTokenType>($_self)">, "!gpu.async.token">;
def LaunchArgument : AnyTypeOf<[AnyStridedMemRef, F32]>;

def LaunchOp : FP8Gemm_Op<"launch", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Enqueue a whole function on a stream";
  let description = [{
    The callee is a function on tensors that `fp8-opt` can compile. The arguments are
    buffers in the GPU's memory, in the order of its launch description: one for each of its
    own arguments, and then one for each result that none of those holds.

    As in the `gpu` dialect, a token stands for a stream. The kernels run after what the
    token `after` stands for, and the result stands for their end. The op neither allocates
    nor copies nor waits. `fp8gemm-lower-to-runtime` lowers it.

    ```mlir
    %done = fp8gemm.launch @layer(%sources, %results : memref<?x256xbf16>, memref<?x256xbf16>)
        workspace(%room : memref<?xi8>) after(%ready : !gpu.async.token)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<LaunchArgument>:$arguments,
    MemRefRankOf<[I8], [1]>:$workspace, StreamToken:$after);
  let results = (outs StreamToken:$done);
  let assemblyFormat = [{
    $callee `(` $arguments `:` type($arguments) `)` `workspace` `(` $workspace `:` type($workspace) `)`
    `after` `(` $after `:` custom<ResultType>(type($done), type($after)) `)` attr-dict
  }];
}

def WorkspaceBytesOp : FP8Gemm_Op<"workspace_bytes", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The size of the workspace that a launch needs";
  let description = [{
    It depends on the arguments' sizes, strides and alignment, and not on what they hold.

    ```mlir
    %needed = fp8gemm.workspace_bytes @layer(%sources, %results : memref<?x256xbf16>, memref<?x256xbf16>)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<LaunchArgument>:$arguments);
  let results = (outs Index:$bytes);
  let assemblyFormat = "$callee `(` $arguments `:` type($arguments) `)` attr-dict";
}

#endif // FP8GEMM_IR_LAUNCHOPS_TD
