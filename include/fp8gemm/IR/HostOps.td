//===- HostOps.td - What happens around the kernels --------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_HOSTOPS_TD
#define FP8GEMM_IR_HOSTOPS_TD

include "fp8gemm/IR/Types.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

def KernelOp : FP8Gemm_Op<"kernel", [IsolatedFromAbove, NoTerminator, SingleBlock,
    AttrSizedOperandSegments]> {
  let summary = "One launch";
  let description = [{
    Runs the body on the GPU, where `inputs` and then `inits` are matrices, but an
    input of type `f32` stays a number. The results are `inits` with what the body wrote.

    Passes fill in the grid (in CTAs), the arithmetic operations, and a CTA's threads,
    shared memory and tensor memory as they come to know them. A matmul's kernel has a
    `schedule` and a `plan`. It sums two `products` for each tile if it is gated, and is
    `paired` if two CTAs share each MMA. Another kernel may take as many registers as
    leave room for `resident_ctas` on an SM; by default ptxas takes few.

    ```mlir
    %written = fp8gemm.kernel "copy" ins(%input : !bf16_tensor) outs(%init : !bf16_tensor) -> !bf16_tensor {
    ^bb0(%from: !bf16s, %to: !bf16s):
    }
    ```
  }];
  let arguments = (ins Variadic<AnyTypeOf<[KernelTensor, F32]>>:$inputs,
    Variadic<KernelTensor>:$inits, Optional<Index>:$grid, Optional<Index>:$operations,
    StrAttr:$label, OptionalAttr<ScheduleAttr>:$schedule,
    OptionalAttr<I64Attr>:$threads, OptionalAttr<I64Attr>:$shared_bytes,
    OptionalAttr<I64Attr>:$tensor_columns,
    DefaultValuedOptionalAttr<BoundedAttr<1, 2>, "1">:$products,
    OptionalAttr<PlanAttr>:$plan, UnitAttr:$paired,
    OptionalAttr<BoundedAttr<1, 32>>:$resident_ctas);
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
  }];
  let hasRegionVerifier = 1;
}

def DispatchOp : FP8Gemm_Op<"dispatch", [SingleBlock, NoRegionArguments, RecursiveMemoryEffects]> {
  let summary = "Choose a variant by a run-time size";
  let description = [{
    Each region has a list of ranges, as a first size and an end for each. The
    region that has `size` in one of its ranges runs, and a call with any other
    size is refused.

    ```mlir
    %result = fp8gemm.dispatch %size among [array<i64: 0, 65, 129, 193>, array<i64: 65, 129>] -> !bf16_tensor {
      fp8gemm.yield %input : !bf16_tensor
    }, {
      fp8gemm.yield %init : !bf16_tensor
    }
    ```
  }];
  let arguments = (ins Index:$size, TypedArrayAttrBase<DenseI64ArrayAttr, "a list for each region">:$bounds);
  let results = (outs Variadic<KernelTensor>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$variants);
  let assemblyFormat = "$size `among` $bounds attr-dict-with-keyword `->` type($results) $variants";
  let extraClassDeclaration = [{
    /// Those of each region.
    SmallVector<SizeRanges> getRanges();
  }];
  let hasRegionVerifier = 1;
}

def YieldOp : FP8Gemm_Op<"yield", [Pure, Terminator,
    ParentOneOf<["DispatchOp", "MatmulOp", "MoeOp", "MapOp", "QuantizeBothWaysOp"]>]> {
  let summary = "The results of a variant, or the value of an epilogue";
  let description = [{
    It ends each region of a `dispatch`, the epilogue of a `matmul`, the activation of a `moe`
    and the function of a `map` or a `quantize_both_ways`.

    ```mlir
    %result = fp8gemm.dispatch %size among [array<i64: 0, 65>] -> !bf16_tensor {
      fp8gemm.yield %input : !bf16_tensor
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def TransposedOp : FP8Gemm_Op<"transposed", [Pure,
    TypesMatchWith<"the result is the transpose", "source", "result",
                   "::mlir::fp8gemm::transposeType($_self)">]> {
  let summary = "The same memory with rows and columns exchanged";
  let description = [{
    It copies nothing: the launcher exchanges the sizes and the strides.

    ```mlir
    %turned = fp8gemm.transposed %input : !bf16_tensor
    ```
  }];
  let arguments = (ins MatrixTensor:$source);
  let results = (outs MatrixTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def IsAlignedOp : FP8Gemm_Op<"is_aligned", [Pure]> {
  let summary = "Whether TMA can address a tensor or a matrix";
  let description = [{
    True if the rows are contiguous, do not overlap and start on multiples of
    16 bytes.

    ```mlir
    %fits = fp8gemm.is_aligned %input : !bf16_tensor
    ```
  }];
  let arguments = (ins AnyTypeOf<[MatrixTensor, Matrix2D, Matrix3D]>:$source);
  let results = (outs I1:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def MapOp : FP8Gemm_Op<"map", [Pure, IsolatedFromAbove, DestinationStyleOpInterface,
    ResultIsLikeInit]> {
  let summary = "Compute each element from one element of each input";
  let description = [{
    It stands for elementwise ops that no matmul has absorbed. The region is like an
    epilogue without a product, and the inputs are broadcast as an epilogue's are, but
    may also have 8 bits. The result is rounded as a matmul's is.

    ```mlir
    %doubled = fp8gemm.map ins(%input : !bf16_tensor) outs(%init : !bf16_tensor) {
    ^bb0(%element: f32):
      %twice = arith.addf %element, %element : f32
      fp8gemm.yield %twice : f32
    }
    ```
  }];
  let arguments = (ins
    Variadic<TensorRankOf<[F32, BF16, F16, F8E4M3FN, F8E5M2, F8E8M0FNU, I8], [2, 3]>>:$inputs,
    TensorRankOf<[F32, BF16, F16, F8E4M3FN, F8E5M2, I8], [2, 3]>:$init);
  let results = (outs MatrixTensor:$result);
  let regions = (region SizedRegion<1>:$function);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)? `outs` `(` $init `:` custom<ResultType>(type($result), type($init)) `)`
    attr-dict-with-keyword $function
  }];
  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
  let hasRegionVerifier = 1;
}

def QuantizedTensor : TensorRankOf<[F8E4M3FN, F8E5M2, I8], [2, 3]>;
def ScaleTensor : TensorRankOf<[F32, F8E8M0FNU], [2, 3]>;

def QuantizeBothWaysOp : FP8Gemm_Op<"quantize_both_ways", [Pure, IsolatedFromAbove,
    AttrSizedOperandSegments, DestinationStyleOpInterface]> {
  let summary = "Quantize a matrix as it is and transposed, in one pass";
  let description = [{
    A layer that trains needs each tensor x both ways. The results are those of two
    `fp8gemm.quantize` ops with plain scales, of which the second transposes and takes
    the `groups`. The block lies within 128 x 128. All results but the first two are optional.

    x is the source, or else it is computed and never stored:

    - With `gather`, row m is row `ids[m]` of the source, or zeros if there is no such row.
    - With a function, the source has 2 W columns, of gate and then of up. The function gets
      an element of each half and of each other input, which has W columns or one. It
      yields one value, or two that lie side by side in an x of 2 W columns. If W is a
      multiple of 8, these matrices must be aligned as for TMA.

    `column_sums` has the sum of each group's rows, which is the gradient of a bias. For
    `row_sums` the function yields one more value, whose W columns are summed. Both are
    f32 matrices with a row for each group or a single one, and are summed in a fixed order.

    ```mlir
    %both:2 = fp8gemm.quantize_both_ways %input gather(%counts) outs(%fp8_init, %factors) block = [1, 128]
        : (!bf16_tensor, tensor<8xi32>, tensor<?x?xf8E4M3FN>, tensor<?x8xf32>)
          -> (tensor<?x?xf8E4M3FN>, tensor<?x8xf32>)
    ```
  }];
  let arguments = (ins TensorRankOf<[F32, BF16, F16], [2, 3]>:$source,
    Variadic<TensorRankOf<[F32, BF16, F16], [2]>>:$inputs,
    Optional<TensorRankOf<[I32, I64], [1]>>:$gather, Optional<TensorRankOf<[I32, I64], [1]>>:$groups,
    QuantizedTensor:$data, ScaleTensor:$scale,
    Optional<QuantizedTensor>:$transposed_data, Optional<ScaleTensor>:$transposed_scale,
    Optional<TensorRankOf<[I32], [1]>>:$padded_counts,
    Optional<TensorRankOf<[F32], [2]>>:$column_sums, Optional<TensorRankOf<[F32], [2]>>:$row_sums,
    BlockAttr:$block, OptionalAttr<Grouping>:$grouping);
  let results = (outs Variadic<KernelTensor>:$results);
  let regions = (region MaxSizedRegion<1>:$function);
  let assemblyFormat = [{
    $source (`ins` `(` $inputs^ `)`)? (`gather` `(` $gather^ `)`)? (`groups` `(` $grouping $groups^ `)`)?
    `outs` `(` $data `,` $scale `)`
    (`transposed` `(` $transposed_data^ `,` $transposed_scale `)`)? (`padded` `(` $padded_counts^ `)`)?
    (`column_sums` `(` $column_sums^ `)`)? (`row_sums` `(` $row_sums^ `)`)?
    `block` `=` $block attr-dict `:` functional-type(operands, results) (`function` $function^)?
  }];
  let extraClassDeclaration = [{
    /// How many of the function's values lie side by side.
    int64_t countParts();
    SmallVector<SizeRelation> getSizeRelations();
    MutableOperandRange getDpsInitsMutable();
  }];
  let hasRegionVerifier = 1;
}

def DequantizeOp : FP8Gemm_Op<"dequantize", [Pure]> {
  let summary = "Multiply both FP8 operands of a matmul by their E8M0 scales";
  let description = [{
    The products lie in the workspace. They are exact unless one leaves bf16's range.
    If any may have, `redo` holds the number of A's rows, and otherwise 0.

    ```mlir
    %wide:3 = fp8gemm.dequantize %fp8_init scale(%exponents, [1, 32], plain), %fp8_init scale(%exponents, [1, 32], plain)
        : (tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>, tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>)
          -> (!bf16_tensor, !bf16_tensor, tensor<1xi32>)
    ```
  }];
  let arguments = (ins TensorRankOf<[F8E4M3FN, F8E5M2], [2]>:$a, 2DTensorOf<[F8E8M0FNU, I32]>:$a_scale,
    TensorRankOf<[F8E4M3FN, F8E5M2], [2]>:$b, 2DTensorOf<[F8E8M0FNU, I32]>:$b_scale,
    BlockAttr:$a_block, ScaleLayout:$a_scale_layout, BlockAttr:$b_block, ScaleLayout:$b_scale_layout);
  let results = (outs 2DTensorOf<[BF16]>:$wide_a, 2DTensorOf<[BF16]>:$wide_b, 1DTensorOf<[I32]>:$redo);
  let assemblyFormat = [{
    $a `scale` `(` $a_scale `,` $a_block `,` $a_scale_layout `)` `,`
    $b `scale` `(` $b_scale `,` $b_block `,` $b_scale_layout `)`
    attr-dict `:` functional-type(operands, results)
  }];
}

def FoldScalesOp : FP8Gemm_Op<"fold_scales", [Pure]> {
  let summary = "Multiply MXFP4 weights by their bounded scales";
  let description = [{
    The products lie in the workspace, and are exact.

    ```mlir
    %products = fp8gemm.fold_scales %pairs_of_codes scale(%exponents)
        : (tensor<?x?xi8>, tensor<?x?xf8E8M0FNU>) -> tensor<?x?xf8E5M2>
    ```
  }];
  let arguments = (ins TensorRankOf<[I8], [2, 3]>:$codes, TensorRankOf<[F8E8M0FNU], [2, 3]>:$scale);
  let results = (outs TensorRankOf<[F8E5M2], [2, 3]>:$result);
  let assemblyFormat = "$codes `scale` `(` $scale `)` attr-dict `:` functional-type(operands, results)";
}

def AlignOp : FP8Gemm_Op<"align", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Copy an operand, or its scales, to where TMA can address it";
  let description = [{
    The copy lies in the workspace, and takes a kernel of its own.

    ```mlir
    %copy = fp8gemm.align %input : !bf16_tensor
    ```
  }];
  let arguments = (ins TensorRankOf<[F8E4M3FN, F8E5M2, F8E8M0FNU, I8, I32, BF16, F16, F32],
    [2, 3]>:$source);
  let results = (outs MatrixTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def PlanGroupsOp : FP8Gemm_Op<"plan_groups", [Pure, AllTypesMatch<["windows_init", "windows"]>,
    AllTypesMatch<["counts_init", "counts"]>]> {
  let summary = "Find where groups lie once each is padded to a multiple of 128 rows";
  let description = [{
    `windows` has a column for each 128 padded rows: their first row of the source,
    and how many rows they take. Those after the last group take none, and start 128
    apart in the rows of no group. `counts` are the padded sizes. The groups are scanned
    once here, so that each CTA of a quantizer only loads its own window.

    ```mlir
    %windows, %padded = fp8gemm.plan_groups %input groups(counts %counts) outs(%table, %counts)
        : !bf16_tensor, tensor<8xi32> -> tensor<2x?xi32>, tensor<8xi32>
    ```
  }];
  let arguments = (ins MatrixTensor:$source, Grouping:$grouping, TensorRankOf<[I32, I64], [1]>:$values,
    TensorRankOf<[I32], [2]>:$windows_init, TensorRankOf<[I32], [1]>:$counts_init);
  let results = (outs TensorRankOf<[I32], [2]>:$windows, TensorRankOf<[I32], [1]>:$counts);
  let assemblyFormat = [{
    $source `groups` `(` $grouping $values `)` `outs` `(` $windows_init `,` $counts_init `)` attr-dict
    `:` type($source) `,` type($values) `->` type($windows) `,` type($counts)
  }];
}

def SortSlotsOp : FP8Gemm_Op<"sort_slots", [Pure,
    AllTypesMatch<["counts_init", "counts"]>, AllTypesMatch<["tokens_init", "tokens"]>,
    AllTypesMatch<["rows_init", "rows"]>]> {
  let summary = "Give each slot of a `moe` a row, so that an expert's rows lie together";
  let description = [{
    `counts` has the rows of each expert, and `tokens` the token of each row that is
    used. `rows` has the row of each slot, or -1 if the slot has no expert. The order
    of an expert's rows may change from run to run, and no value depends on it.

    ```mlir
    %sizes, %tokens, %rows = fp8gemm.sort_slots %table outs(%counts, %counts, %table)
        : tensor<2x?xi32> -> tensor<8xi32>, tensor<8xi32>, tensor<2x?xi32>
    ```
  }];
  let arguments = (ins TensorRankOf<[I32, I64], [2]>:$ids,
    TensorRankOf<[I32], [1]>:$counts_init, TensorRankOf<[I32], [1]>:$tokens_init,
    TensorRankOf<[I32], [2]>:$rows_init, Optional<TensorRankOf<[I32, I64], [1]>>:$map);
  let results = (outs TensorRankOf<[I32], [1]>:$counts, TensorRankOf<[I32], [1]>:$tokens,
    TensorRankOf<[I32], [2]>:$rows);
  let assemblyFormat = [{
    $ids (`map` `(` $map^ `:` type($map) `)`)?
    `outs` `(` $counts_init `,` $tokens_init `,` $rows_init `)` attr-dict
    `:` type($ids) `->` type($counts) `,` type($tokens) `,` type($rows)
  }];
  let hasVerifier = 1;
}

def QuantizeSlotsOp : FP8Gemm_Op<"quantize_slots", [Pure, AllTypesMatch<["data_init", "data"]>,
    AllTypesMatch<["scale_init", "scale"]>]> {
  let summary = "Quantize each token into the rows of its slots";
  let description = [{
    Row t of the source is quantized in blocks of 1 x 128, as by `fp8gemm.quantize`, and
    becomes row `rows[t, s]` of the results for each slot whose row is not -1. The
    data lies in the workspace.

    ```mlir
    %sorted, %sorted_scales = fp8gemm.quantize_slots %input[%slots] outs(%fp8_init, %factors)
        : !bf16_tensor, tensor<?x8xi32> -> tensor<?x?xf8E4M3FN>, tensor<?x8xf32>
    ```
  }];
  let arguments = (ins TensorRankOf<[BF16, F16], [2]>:$source, TensorRankOf<[I32], [2]>:$rows,
    TensorRankOf<[F8E4M3FN, I8], [2]>:$data_init, TensorRankOf<[F32, F8E8M0FNU], [2]>:$scale_init);
  let results = (outs TensorRankOf<[F8E4M3FN, I8], [2]>:$data,
    TensorRankOf<[F32, F8E8M0FNU], [2]>:$scale);
  let assemblyFormat = [{
    $source `[` $rows `]` `outs` `(` $data_init `,` $scale_init `)` attr-dict
    `:` type($source) `,` type($rows) `->` type($data) `,` type($scale)
  }];
  let hasVerifier = 1;
}

def CombineOp : FP8Gemm_Op<"combine", [Pure, ResultIsLikeInit]> {
  let summary = "Sum the weighted rows of each token's slots";
  let description = [{
    Row t of the result is the sum of `weights[t, s] * source[rows[t, s]]` over the
    slots whose row is not -1. Without weights it is their plain sum. A source whose
    static width is a multiple of 8 must be aligned as for TMA.

    With a count of `experts`, the slots have not been sorted and `rows` holds their ids.
    Each slot whose id is an expert's then has the row with the slot's own number.

    ```mlir
    %sum = fp8gemm.combine %input[%slots], %factors outs(%init)
        : !bf16_tensor, tensor<?x8xi32>, tensor<?x8xf32> -> !bf16_tensor
    ```
  }];
  let arguments = (ins TensorRankOf<[BF16, F16], [2]>:$source, TensorRankOf<[I32, I64], [2]>:$rows,
    Optional<TensorRankOf<[F32, BF16, F16], [2]>>:$weights, TensorRankOf<[F32, BF16, F16], [2]>:$init,
    OptionalAttr<BoundedAttr<1, 1024>>:$experts);
  let results = (outs TensorRankOf<[F32, BF16, F16], [2]>:$result);
  let assemblyFormat = [{
    $source `[` $rows `]` (`,` $weights^)? `outs` `(` $init `)` attr-dict
    `:` type($source) `,` type($rows) `` custom<NextType>(ref($weights), type($weights))
    `->` custom<ResultType>(type($result), type($init))
  }];
  let hasVerifier = 1;
}

def WorkspaceOp : FP8Gemm_Op<"workspace"> {
  let summary = "Scratch memory with aligned rows";
  let description = [{
    As for `tensor.empty`, the operands are the dynamic sizes. A `dense` one has no
    padding, so that it can be reshaped.

    ```mlir
    %scratch = fp8gemm.workspace(%size) : tensor<?x128xf32>
    ```
  }];
  let arguments = (ins Variadic<Index>:$dynamic_sizes, UnitAttr:$dense);
  let results = (outs Res<KernelTensor, "", [MemAlloc]>:$result);
  let assemblyFormat = "`(` $dynamic_sizes `)` attr-dict `:` type($result)";
  let builders = [OpBuilder<(ins "ArrayRef<OpFoldResult>":$sizes, "Type":$elementType)>];
  let hasVerifier = 1;
}

def HasWorkspaceOp : FP8Gemm_Op<"has_workspace", [Pure]> {
  let summary = "Whether the caller has passed a workspace";
  let description = [{
    It guards buffers that only save time. The workspace's size counts them, but a
    caller may pass none if there are no others.

    ```mlir
    %has_room = fp8gemm.has_workspace
    ```
  }];
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def SmCountOp : FP8Gemm_Op<"sm_count", [Pure]> {
  let summary = "How many SMs the launch may use";
  let description = [{
    A persistent kernel sizes its grid by this.

    ```mlir
    %sms = fp8gemm.sm_count
    ```
  }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

#endif // FP8GEMM_IR_HOSTOPS_TD
