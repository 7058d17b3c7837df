//===- Elementwise.cpp - Arithmetic on fragments --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "TileToNVVM/TilePatterns.h"

#include <map>

using namespace mlir;
using namespace mlir::fp8gemm;

/// Elements that share a scale get the same value, which `lowerPromote` relies
/// on.
static SmallVector<Value> lowerBroadcast(ImplicitLocOpBuilder &b,
                                         BroadcastOp op,
                                         AdaptorOf<BroadcastOp> adaptor) {
  ThreadLayout layout(b, op.getType());
  int64_t step = op.getStep();
  Int first(b, op.getFirst());
  auto getAddress = [&](Int index) {
    return addBytes(b, adaptor.getScales().front(),
                    index / step * sizeof(float));
  };

  auto load = [&](Int index) -> Value {
    return LLVM::LoadOp::create(b, b.getF32Type(), getAddress(index));
  };

  int64_t columns = op.getType().getDimSize(1);
  SmallVector<Value> scales;
  if (op.getAxis() == Axis::Rows) {
    Value upper = load(first + layout.getRow(0));
    Value lower =
        step % kWarpRows == 0 ? upper : load(first + layout.getRow(2));
    for (int64_t column = 0; column < columns; column += 8)
      scales.append({upper, upper, lower, lower});
  } else if (step == 1) {
    for (int64_t column = 0; column < columns; column += 8) {
      SmallVector<Value> pair = loadScalars(
          b, b.getF32Type(), getAddress(first + column + layout.laneColumn), 2);
      scales.append({pair[0], pair[1], pair[0], pair[1]});
    }
  } else {
    std::optional<int64_t> start = getConstantIntValue(op.getFirst());
    for (int64_t column = 0; column < columns; column += 8) {
      bool isNew = column == 0 || !start || (*start + column) % step == 0;
      scales.append(4, isNew ? load(first + column) : scales.back());
    }
  }
  return scales;
}

static SmallVector<Value> lowerPromote(ImplicitLocOpBuilder &b, PromoteOp,
                                       AdaptorOf<PromoteOp> adaptor) {
  DenseMap<std::pair<Value, Value>, Value> products;
  SmallVector<Value> accumulators;
  for (auto [i, accumulator, partial] :
       llvm::enumerate(adaptor.getAccumulator(), adaptor.getPartial())) {
    Value scale;
    for (ValueRange scales : adaptor.getScales()) {
      Value &product = products[{scale, scales[i]}];
      if (!product)
        product =
            scale ? arith::MulFOp::create(b, scale, scales[i]) : scales[i];
      scale = product;
    }
    accumulators.push_back(
        scale ? LLVM::FMAOp::create(b, partial, scale, accumulator).getResult()
              : arith::AddFOp::create(b, accumulator, partial).getResult());
  }
  return pin(b, accumulators);
}

static SmallVector<Value> lowerIota(ImplicitLocOpBuilder &b, IotaOp op,
                                    AdaptorOf<IotaOp>) {
  ThreadLayout layout(b, op.getType());
  DenseMap<int64_t, Value> known;
  return llvm::map_to_vector(llvm::seq(layout.size), [&](int64_t i) {
    Value &number = known[along(layout.getOffset(i), op.getAxis())];
    if (!number)
      number = layout.getPosition(i, op.getAxis()) + op.getFirst();
    return number;
  });
}

static SmallVector<Value> lowerExtract(ImplicitLocOpBuilder &, ExtractOp op,
                                       AdaptorOf<ExtractOp> adaptor) {
  return adaptor.getSource().slice(
      getLayout(op.getType()).countElements(op.getColumn()),
      countElements(op.getType()));
}

namespace {
/// Applies an elementwise op, or a constant's splat, to each scalar.
struct LowerElementwise : ConversionPattern {
  LowerElementwise(const TypeConverter &converter, MLIRContext *context)
      : ConversionPattern(converter, MatchAnyOpTypeTag(), /*benefit=*/1,
                          context) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const override {
    auto type = op->getNumResults() == 1
                    ? dyn_cast<RankedTensorType>(op->getResultTypes()[0])
                    : nullptr;
    if (!type || !getLayout(type))
      return failure();

    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    SmallVector<Value> results;
    if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat))) {
      results.assign(
          countElements(type),
          arith::ConstantOp::create(rewriter, op->getLoc(),
                                    splat.getSplatValue<TypedAttr>()));
    } else if (!op->hasTrait<OpTrait::Elementwise>()) {
      return failure();
    } else if (results = convertNarrowFloats(b, op, operands[0]);
               results.empty()) {
      // Elements that share their operands, as after a reduction, share the
      // result.
      std::map<SmallVector<const void *, 3>, Value> known;
      for (int64_t i = 0; i < countElements(type); ++i) {
        // An operand of one value is a scalar, and serves every element.
        auto scalars = llvm::map_to_vector(operands, [&](ValueRange operand) {
          return operand[operand.size() == 1 ? 0 : i];
        });
        Value &result = known[llvm::map_to_vector<3>(
            scalars, [](Value scalar) -> const void * {
              return scalar.getAsOpaquePointer();
            })];
        if (!result)
          result = rewriter
                       .create(op->getLoc(), op->getName().getIdentifier(),
                               scalars, type.getElementType(), op->getAttrs())
                       ->getResult(0);
        results.push_back(result);
      }
    }
    rewriter.replaceOpWithMultiple(op, {results});
    return success();
  }
};
} // namespace

void fp8gemm::addRegisterPatterns(TilePatterns &patterns) {
  patterns.add(lowerBroadcast);
  patterns.add(lowerPromote);
  patterns.add(lowerIota);
  patterns.add(lowerExtract);
  patterns.set.add<LowerElementwise>(patterns.converter,
                                     patterns.set.getContext());
}
