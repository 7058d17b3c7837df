//===- HostOps.td - What happens around the kernels --------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_HOSTOPS_TD
#define FP8GEMM_IR_HOSTOPS_TD

include "fp8gemm/IR/Base.td"

def KernelOp : FP8Gemm_Op<"kernel", [IsolatedFromAbove, NoTerminator, SingleBlock,
    AttrSizedOperandSegments]> {
  let summary = "One launch";
  let description = [{
    Runs the body on the GPU, where `inputs` and then `inits` are matrices, but
    an input of type `f32` stays a number. The results are `inits` with what the
    body wrote. Passes fill in the grid (in CTAs), the arithmetic operations, the
    threads of a CTA and its shared memory as they come to know them. A gated matmul
    sums two `products` for each tile. `mma` is the family of instructions that
    multiplies them.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[KernelTensor, F32]>>:$inputs,
    Variadic<KernelTensor>:$inits, Optional<Index>:$grid, Optional<Index>:$operations,
    StrAttr:$label, OptionalAttr<ScheduleAttr>:$schedule,
    OptionalAttr<I64Attr>:$threads, OptionalAttr<I64Attr>:$shared_bytes,
    DefaultValuedOptionalAttr<BoundedAttr<1, 2>, "1">:$products,
    DefaultValuedOptionalAttr<MmaFamily, "::mlir::fp8gemm::MmaFamily::WarpGroup">:$mma);
  let results = (outs Variadic<KernelTensor>:$results);
  let regions = (region SizedRegion<1>:$body_region);
  let assemblyFormat = [{
    $label (`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $inits `:` type($inits) `)`
    (`grid` `(` $grid^ `)`)? (`operations` `(` $operations^ `)`)?
    `->` type($results) attr-dict-with-keyword $body_region
  }];
  let builders = [OpBuilder<(ins "StringRef":$label, "ValueRange":$inputs, "ValueRange":$inits)>];
  let extraClassDeclaration = [{
    /// The tensor that a matrix of the body stands for.
    Value getTensor(BlockArgument matrix) { return getOperand(matrix.getArgNumber()); }
    int64_t getClusterSize();
    bool usesTensorMemory() { return getMma() == MmaFamily::TensorMemory; }
    bool isPaired() { return getSchedule() && getSchedule()->isPaired(getMma()); }
  }];
  let hasRegionVerifier = 1;
}

def DispatchOp : FP8Gemm_Op<"dispatch", [SingleBlock, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "Choose a variant by a run-time size";
  let description = [{
    Runs region i if `bounds[i] <= size < bounds[i + 1]`. A call with a size
    outside the bounds is refused.
  }];
  let arguments = (ins Index:$size, DenseI64ArrayAttr:$bounds);
  let results = (outs Variadic<KernelTensor>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$variants);
  let assemblyFormat = "$size `bounds` $bounds attr-dict-with-keyword `->` type($results) $variants";
  let hasRegionVerifier = 1;
}

def YieldOp : FP8Gemm_Op<"yield", [Pure, Terminator,
    ParentOneOf<["DispatchOp", "MatmulOp"]>]> {
  let summary = "The results of a variant, or the value of an epilogue";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def TransposedOp : FP8Gemm_Op<"transposed", [Pure,
    TypesMatchWith<"the result is the transpose", "source", "result",
                   "::mlir::fp8gemm::transposeType($_self)">]> {
  let summary = "The same memory with rows and columns exchanged";
  let arguments = (ins MatrixTensor:$source);
  let results = (outs MatrixTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def IsAlignedOp : FP8Gemm_Op<"is_aligned", [Pure]> {
  let summary = "Whether TMA can address a tensor or a matrix";
  let description = [{
    True if the rows are contiguous, do not overlap and start on multiples of
    16 bytes.
  }];
  let arguments = (ins AnyTypeOf<[MatrixTensor, Matrix2D, Matrix3D]>:$source);
  let results = (outs I1:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def AlignOp : FP8Gemm_Op<"align", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Copy an operand, or its E8M0 scales, to where TMA can address it";
  let arguments = (ins TensorRankOf<[F8E4M3FN, F8E5M2, F8E8M0FNU, I8], [2, 3]>:$source);
  let results = (outs MatrixTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def MergeSoftmaxOp : FP8Gemm_Op<"merge_softmax", [Pure, AllTypesMatch<["maxima", "sums"]>,
    AllTypesMatch<["maximum", "factor"]>]> {
  let summary = "Merge the softmax statistics of the tiles of each row";
  let description = [{
    The operands have a row for each tile, with its largest logit and its sum of
    exp(logit - largest). The results have one row, such that the softmax is
    exp(logit - `maximum`) * `factor`.
  }];
  let arguments = (ins TensorRankOf<[F32], [2, 3]>:$maxima, MatrixTensor:$sums);
  let results = (outs TensorRankOf<[F32], [2, 3]>:$maximum, MatrixTensor:$factor);
  let assemblyFormat = "$maxima `,` $sums attr-dict `:` type($maxima) `->` type($maximum)";
  let hasVerifier = 1;
}

def WorkspaceOp : FP8Gemm_Op<"workspace"> {
  let summary = "Scratch memory with aligned rows";
  let description = [{ As for `tensor.empty`, the operands are the dynamic sizes. }];
  let arguments = (ins Variadic<Index>:$dynamic_sizes);
  let results = (outs Res<KernelTensor, "", [MemAlloc]>:$result);
  let assemblyFormat = "`(` $dynamic_sizes `)` attr-dict `:` type($result)";
  let builders = [OpBuilder<(ins "ArrayRef<OpFoldResult>":$sizes, "Type":$elementType)>];
  let hasVerifier = 1;
}

def SmCountOp : FP8Gemm_Op<"sm_count", [Pure]> {
  let summary = "How many SMs the launch may use";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

#endif // FP8GEMM_IR_HOSTOPS_TD
