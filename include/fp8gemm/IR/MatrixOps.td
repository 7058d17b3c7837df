//===- MatrixOps.td - Views of global memory ---------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_MATRIXOPS_TD
#define FP8GEMM_IR_MATRIXOPS_TD

include "fp8gemm/IR/Types.td"

def GroupOp : FP8Gemm_Op<"matrix.group", [Pure,
    TypesMatchWith<"the result is one group", "source", "result",
                   "::mlir::fp8gemm::getGroupType($_self)">]> {
  let summary = "One group's matrix";
  let description = [{
    The matrix at one index of a stack. Like every view, it copies nothing.

    ```mlir
    %expert = fp8gemm.matrix.group %experts[%group] : !fp8gemm.matrix<8x?x?xf8E4M3FN>
    ```
  }];
  let arguments = (ins Matrix3D:$source, I32:$group);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source `[` $group `]` attr-dict `:` type($source)";
}

def SelectMatrixOp : FP8Gemm_Op<"matrix.select", [Pure, AllTypesMatch<["first", "result"]>]> {
  let summary = "One of several matrices";
  let description = [{
    The matrices have the same sizes, but each has its own address and strides.

    ```mlir
    %source = fp8gemm.matrix.select %group of %x, %y : !bf16s, !bf16s
    ```
  }];
  let arguments = (ins I32:$index, Matrix2D:$first, Variadic<Matrix2D>:$others);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$index `of` $first `,` $others attr-dict `:` type($first) `,` type($others)";
}

def ClipOp : FP8Gemm_Op<"matrix.clip", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "A matrix whose rows or columns from `end` on are outside it";
  let description = [{
    This keeps a tile from touching the next group. `end` is at most the matrix's size.

    ```mlir
    %own = fp8gemm.matrix.clip %x rows to %end : !bf16s
    ```
  }];
  let arguments = (ins Matrix2D:$source, Axis:$axis, I32:$end);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source $axis `to` $end attr-dict `:` type($source)";
}

def TakeOp : FP8Gemm_Op<"matrix.take", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "The rows or the columns of a matrix that a vector names";
  let description = [{
    Row or column i of the view is number `ids[i]` of the source. Loads through it
    gather, and stores scatter. Where an id names nothing, a load gives zeros and a
    store is dropped.

    ```mlir
    %gathered = fp8gemm.matrix.take %w rows at %ids : !fp8s, !fp8gemm.matrix<?xi32>
    ```
  }];
  let arguments = (ins Matrix2D:$source, Axis:$axis, Matrix1D:$ids);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source $axis `at` $ids attr-dict `:` type($source) `,` type($ids)";
  let hasVerifier = 1;
}

def CycleOp : FP8Gemm_Op<"matrix.cycle", [Pure]> {
  let summary = "Some columns of a kernel's argument, over and over";
  let description = [{
    Column j of the view is column `first + j % period` of the source. The view has a
    static count of columns.

    ```mlir
    %twice = fp8gemm.matrix.cycle %x from 64 period 64 : !bf16s -> !fp8gemm.matrix<?x128xbf16>
    ```
  }];
  let arguments = (ins Matrix2D:$source, BoundedAttr<0, 0x40000000>:$first,
    BoundedAttr<1, 0x40000000>:$period);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = [{
    $source `from` $first `period` $period attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TransposeOp : FP8Gemm_Op<"matrix.transpose", [Pure,
    TypesMatchWith<"the result is the transpose", "source", "result",
                   "::mlir::fp8gemm::transposeType($_self)">]> {
  let summary = "A matrix with its rows and columns exchanged";
  let description = [{
    The lowering reads which way the memory is likely to run from these views.

    ```mlir
    %turned = fp8gemm.matrix.transpose %x : !bf16s
    ```
  }];
  let arguments = (ins Matrix2D:$source);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def UnpackOp : FP8Gemm_Op<"matrix.unpack", [Pure]> {
  let summary = "Packed or swizzled scales, seen as plain ones";
  let description = [{
    The view has `rows` x `columns` E8M0 scales. Its row i is the source's row `i * every`.

    ```mlir
    %plain = fp8gemm.matrix.unpack %packed packed every 128 size [%m, %n]
        : !fp8gemm.matrix<?x?xi32> -> !fp8gemm.matrix<?x?xf8E8M0FNU>
    ```
  }];
  let arguments = (ins Matrix2D:$source, ScaleLayout:$layout, BoundedAttr<0, 128>:$every,
    I32:$rows, I32:$columns);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = [{
    $source $layout `every` $every `size` `[` $rows `,` $columns `]` attr-dict
    `:` type($source) `->` type($result)
  }];
}

def MetadataRowsOp : FP8Gemm_Op<"matrix.metadata_rows", [Pure]> {
  let summary = "Sparse metadata, seen with a row for each row of the operand";
  let description = [{
    Each byte of the view describes 8 of K. The source is as `fp8gemm.compress` stores it.

    ```mlir
    %by_row = fp8gemm.matrix.metadata_rows %metadata : !fp8gemm.matrix<?x?xi8> -> !fp8gemm.matrix<?x?xi8>
    ```
  }];
  let arguments = (ins Matrix2D:$source);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def ReadElementOp : FP8Gemm_Op<"matrix.read"> {
  let summary = "One element of a matrix";
  let description = [{
    Every thread gets the same number. The element lies inside the matrix. An
    `early` read bypasses L1, as `fp8gemm.matrix.is_settled` asks.

    ```mlir
    %entry = fp8gemm.matrix.read %s[%row, %column] : !f32s -> f32
    ```
  }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$column,
    UnitAttr:$early);
  let results = (outs AnyTypeOf<[I32, I64, F32]>:$result);
  let assemblyFormat = "$source `[` $row `,` $column `]` attr-dict `:` type($source) `->` type($result)";
}

class DimensionOp<string mnemonic, Type type> : FP8Gemm_Op<mnemonic, [Pure]> {
  let arguments = (ins MatrixType:$matrix, BoundedAttr<0, 2>:$dimension);
  let results = (outs type:$result);
  let assemblyFormat = "$matrix `[` $dimension `]` attr-dict `:` type($matrix)";
  let hasVerifier = 1;
}

def SizeOp : DimensionOp<"matrix.size", I32> {
  let summary = "A size of a matrix";
  let description = [{
    This op and the following ones ask about an argument of the kernel. Each
    distinct question becomes a parameter, which the launcher computes.

    ```mlir
    %height = fp8gemm.matrix.size %x[0] : !bf16s
    ```
  }];
  let hasFolder = 1;
}

def StrideOp : DimensionOp<"matrix.stride", I64> {
  let summary = "A stride of a matrix, in elements";
  let description = [{
    Any stride is possible, including 0.

    ```mlir
    %pitch = fp8gemm.matrix.stride %x[0] : !bf16s
    ```
  }];
}

def AddressOp : FP8Gemm_Op<"matrix.address", [Pure]> {
  let summary = "The address of a matrix's first element";
  let description = [{
    It is aligned to the size of an element.

    ```mlir
    %base = fp8gemm.matrix.address %x : !bf16s
    ```
  }];
  let arguments = (ins MatrixType:$matrix);
  let results = (outs GlobalPointer:$result);
  let assemblyFormat = "$matrix attr-dict `:` type($matrix)";
}

def IsUnwrittenOp : FP8Gemm_Op<"matrix.is_unwritten", [Pure]> {
  let summary = "Whether a matrix is the caller's, and no kernel of this call has written it";
  let description = [{
    Only then does `constant_weights` allow reading it before the previous kernel has ended.

    ```mlir
    %may_load = fp8gemm.matrix.is_unwritten %w : !fp8s
    ```
  }];
  let arguments = (ins MatrixType:$matrix);
  let results = (outs I1:$result);
  let assemblyFormat = "$matrix attr-dict `:` type($matrix)";
}

def IsSettledOp : FP8Gemm_Op<"matrix.is_settled", [Pure]> {
  let summary = "Whether another kernel of this call has already waited for a matrix's writer";
  let description = [{
    A kernel lets the next one start only after its own wait. So such a matrix may be
    read before the previous kernel has ended, by loads that bypass L1.

    ```mlir
    %may_load = fp8gemm.matrix.is_settled %ids : !fp8gemm.matrix<?xi32>
    ```
  }];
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

    ```mlir
    %map = fp8gemm.matrix.tensor_map %w box [64, 128] : !fp8s
    ```
  }];
  let arguments = (ins AnyTypeOf<[Matrix2D, Matrix3D]>:$matrix, BoundedAttr<1, 256>:$box_rows,
    BoundedAttr<1, 256>:$box_columns, UnitAttr:$unswizzled);
  let results = (outs GenericPointer:$result);
  let assemblyFormat = "$matrix `box` `[` $box_rows `,` $box_columns `]` attr-dict `:` type($matrix)";
}

#endif // FP8GEMM_IR_MATRIXOPS_TD
