//===- TilePatterns.h - The parts of fp8gemm-lower-tiles --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILETONVVM_TILEPATTERNS_H
#define FP8GEMM_LIB_CONVERSION_TILETONVVM_TILEPATTERNS_H

#include "TileToNVVM/Registers/ThreadLayout.h"
#include "fp8gemm/Schedule/Plan.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::fp8gemm {

/// Replaces an op by what one thread does for it. A tile in registers comes and
/// goes as the thread's scalars, and a tile in memory as its address, and that
/// of its metadata if it is sparse.
template <typename OpTy>
class TilePattern : public OpConversionPattern<OpTy> {
public:
  using Adaptor = typename OpConversionPattern<OpTy>::OneToNOpAdaptor;
  /// Gives the values that replace the op's only result, if it has one.
  using Lowering = SmallVector<Value> (*)(ImplicitLocOpBuilder &, OpTy,
                                          Adaptor);

  TilePattern(const TypeConverter &converter, MLIRContext *context,
              Lowering lower)
      : OpConversionPattern<OpTy>(converter, context), lower(lower) {}

  LogicalResult
  matchAndRewrite(OpTy op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    SmallVector<Value> values = lower(b, op, adaptor);
    // Where there are several results, they are alike.
    SmallVector<ValueRange> results;
    for (size_t i = 0, count = op->getNumResults(); i < count; ++i)
      results.push_back(ValueRange(values).slice(i * values.size() / count,
                                                 values.size() / count));
    rewriter.replaceOpWithMultiple(op, results);
    return success();
  }

private:
  Lowering lower;
};

template <typename OpTy>
using AdaptorOf = typename TilePattern<OpTy>::Adaptor;

struct TilePatterns {
  template <typename OpTy>
  void add(SmallVector<Value> (*lower)(ImplicitLocOpBuilder &, OpTy,
                                       AdaptorOf<OpTy>)) {
    set.add<TilePattern<OpTy>>(converter, set.getContext(), lower);
  }

  const TypeConverter &converter;
  RewritePatternSet &set;
};

/// The scalars of several fragments.
inline SmallVector<Value> flatten(ArrayRef<ValueRange> fragments) {
  SmallVector<Value> scalars;
  for (ValueRange fragment : fragments)
    llvm::append_range(scalars, fragment);
  return scalars;
}

/// Creates them before the roles part.
inline Value createWarpChannels(RoleOp role, const WarpChannels &planned) {
  ImplicitLocOpBuilder b(role.getLoc(), role->getParentOp());
  return CreateWarpChannelsOp::create(b, planned.count, planned.stages,
                                      planned.bytes);
}

/// Stores or adds one element, or a vector of elements that lie side by side,
/// unless it lies outside the matrix.
void storeIfInside(ImplicitLocOpBuilder &b, Value value, const Matrix &matrix,
                   Int row, Int column, bool add);

/// What an op that widens 8-bit values, or converts E8M0, makes of `scalars`.
/// Gives nothing for any other op.
SmallVector<Value> convertNarrowFloats(ImplicitLocOpBuilder &b, Operation *op,
                                       ValueRange scalars);

void addCompressPatterns(TilePatterns &patterns);
void addDecodePatterns(TilePatterns &patterns);
void addGlobalAccessPatterns(TilePatterns &patterns);
void addOperandLoadPatterns(TilePatterns &patterns);
void addOperandPatterns(TilePatterns &patterns);
void addQuantizationPatterns(TilePatterns &patterns);
void addReductionPatterns(TilePatterns &patterns);
void addRegisterPatterns(TilePatterns &patterns);
void addScaleLoadPatterns(TilePatterns &patterns);
void addSharedAccessPatterns(TilePatterns &patterns);
void addSplitKPatterns(TilePatterns &patterns);
void addStagedReadPatterns(TilePatterns &patterns);
void addStagedStorePatterns(TilePatterns &patterns);
void addTensorMmaPatterns(TilePatterns &patterns);
void addWarpMmaPatterns(TilePatterns &patterns);
void addWgmmaPatterns(TilePatterns &patterns);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_TILEPATTERNS_H
