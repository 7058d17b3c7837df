//===- MachineOps.td - What NVVM cannot say yet ------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_MACHINEOPS_TD
#define FP8GEMM_IR_MACHINEOPS_TD

include "fp8gemm/IR/Base.td"

def AllocOp : FP8Gemm_Op<"shared.alloc"> {
  let summary = "Shared memory for the life of the kernel";
  let arguments = (ins BoundedAttr<1, 0x1000000>:$bytes, BoundedAttr<1, 1024>:$alignment);
  let results = (outs Res<SharedPointer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes `align` $alignment attr-dict";
}

def TensorAllocOp : FP8Gemm_Op<"tensor_memory.alloc"> {
  let summary = "Columns of tensor memory for the life of the kernel";
  let arguments = (ins BoundedAttr<1, 512>:$columns);
  let results = (outs Res<TensorPointer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$columns attr-dict";
}

def TensorViewOp : FP8Gemm_Op<"tensor_memory.view", [Pure]> {
  let summary = "The accumulator at an address";
  let arguments = (ins TensorPointer:$address);
  let results = (outs AccumulatorTile:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def SharedBaseOp : FP8Gemm_Op<"shared.base", [Pure]> {
  let summary = "The start of the CTA's shared memory";
  let results = (outs SharedPointer:$result);
  let assemblyFormat = "attr-dict";
}

def ViewOp : FP8Gemm_Op<"shared.view", [Pure]> {
  let summary = "The tile at an address";
  let arguments = (ins SharedPointer:$address);
  let results = (outs TileType:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def WarpIdOp : FP8Gemm_Op<"warp_id", [Pure]> {
  let summary = "The warp's index in its CTA, as a value that ptxas knows to be uniform";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def ReportOp : FP8Gemm_Op<"report_address", [Pure]> {
  let summary = "Where a kernel says why it traps";
  let description = [{
    The memory is the host's, and so outlives the fault. It takes four i64
    values and then a message in which each `{}` stands for the next value.
  }];
  let results = (outs GlobalPointer:$result);
  let assemblyFormat = "attr-dict";
}

// Each fact about a matrix becomes a parameter of the kernel.

class DimensionOp<string mnemonic, Type type> : FP8Gemm_Op<mnemonic, [Pure]> {
  let arguments = (ins MatrixType:$matrix, BoundedAttr<0, 2>:$dimension);
  let results = (outs type:$result);
  let assemblyFormat = "$matrix `[` $dimension `]` attr-dict `:` type($matrix)";
  let hasVerifier = 1;
}

def SizeOp : DimensionOp<"matrix.size", I32> {
  let summary = "A size of a matrix";
  let hasFolder = 1;
}

def StrideOp : DimensionOp<"matrix.stride", I64> {
  let summary = "A stride of a matrix, in elements";
}

def AddressOp : FP8Gemm_Op<"matrix.address", [Pure]> {
  let summary = "The address of a matrix's first element";
  let arguments = (ins MatrixType:$matrix);
  let results = (outs GlobalPointer:$result);
  let assemblyFormat = "$matrix attr-dict `:` type($matrix)";
}

def IsUnwrittenOp : FP8Gemm_Op<"matrix.is_unwritten", [Pure]> {
  let summary = "Whether a matrix is the caller's, and no kernel of this call has written it";
  let arguments = (ins MatrixType:$matrix);
  let results = (outs I1:$result);
  let assemblyFormat = "$matrix attr-dict `:` type($matrix)";
}

def TensorMapOp : FP8Gemm_Op<"matrix.tensor_map", [Pure]> {
  let summary = "TMA's descriptor for boxes of a matrix";
  let description = [{
    A box is part of one group, and lies in shared memory with the swizzle that
    is as wide as its rows, unless it is `unswizzled`.
    The map is valid only if the matrix is aligned and not empty.
  }];
  let arguments = (ins AnyTypeOf<[Matrix2D, Matrix3D]>:$matrix, BoundedAttr<1, 256>:$box_rows,
    BoundedAttr<1, 256>:$box_columns, UnitAttr:$unswizzled);
  let results = (outs GenericPointer:$result);
  let assemblyFormat = "$matrix `box` `[` $box_rows `,` $box_columns `]` attr-dict `:` type($matrix)";
}

#endif // FP8GEMM_IR_MACHINEOPS_TD
