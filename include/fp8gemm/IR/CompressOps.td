//===- CompressOps.td - Making a sparse operand ------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_COMPRESSOPS_TD
#define FP8GEMM_IR_COMPRESSOPS_TD

include "fp8gemm/IR/Types.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

def CompressOp : FP8Gemm_Op<"compress", [Pure, DestinationStyleOpInterface]> {
  let summary = "Keep two of each four elements along K";
  let description = [{
    Gives the `sparse` form of an operand of `fp8gemm.matmul`. Of each aligned
    four elements in a row, it keeps the two of the largest magnitude; the
    earlier wins a tie. A NaN is larger than any number, and -0 counts and is
    stored as 0. The source is padded with zeros as far as the results reach.

    For a source of R x K, with any strides:

    | Result | Tensor | Entry |
    |---|---|---|
    | Data | R x 2 ceil(K / 4) of `f8E4M3FN`, `f8E5M2` or `i8`, like the source | `[r, 2 j]` and `[r, 2 j + 1]` are what is kept of columns 4 j to 4 j + 3, in order |
    | Metadata | ceil(R / 8) x 128 ceil(K / 128) of `i8` | Nibble j % 2, from the lowest, of `[r / 8, 128 (j / 32) + 16 (r % 8) + j % 32 / 2]` is the first one's position plus 4 times the second's |
    | Violations | R x 1 of `i32` | The least 4 j at which row r has more than two non-zeros, or -1 |

    The caller either gets the violations, and must check them, or says with
    `prune` that non-zeros may be dropped. Tensors of rank 3 are stacks of
    matrices.

    ```mlir
    %d, %m, %v = fp8gemm.compress %w outs(%data, %metadata, %violations)
       : tensor<576x7168xf8E4M3FN> -> tensor<576x3584xf8E4M3FN>, tensor<72x7168xi8>, tensor<576x1xi32>

    %d, %m = fp8gemm.compress %experts prune outs(%data, %metadata)
       : tensor<8x?x100xi8> -> tensor<8x?x50xi8>, tensor<8x?x128xi8>
    ```
  }];

  let arguments = (ins AnyRankedTensor:$source, AnyRankedTensor:$data, AnyRankedTensor:$metadata,
    Optional<AnyRankedTensor>:$violations, UnitAttr:$prune);
  let results = (outs Variadic<AnyRankedTensor>:$results);

  let assemblyFormat = [{
    $source (`prune` $prune^)? `outs` `(` $data `,` $metadata (`,` $violations^)? `)` attr-dict
    `:` type($source) `->` type($data) `,` type($metadata)
    `` custom<NextType>(ref($violations), type($violations))
    `` custom<ResultTypes>(ref(type($data)), ref(type($metadata)), ref(type($violations)),
                           type($results))
  }];

  let extraClassDeclaration = [{
    SmallVector<SizeRelation> getSizeRelations();

    MutableOperandRange getDpsInitsMutable() { return {*this, 1, getNumOperands() - 1}; }
  }];
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_COMPRESSOPS_TD
