//===- LowerQuantizers.cpp - From quantizers to kernels -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HelperKernels/Quantizers.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERQUANTIZERSPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

IntPair fp8gemm::getMatrixSizes(ImplicitLocOpBuilder &b, Value tensor) {
  return {getSize(b, tensor, getRowDimension(tensor)),
          getSize(b, tensor, getColumnDimension(tensor))};
}

Int fp8gemm::countMatrices(ImplicitLocOpBuilder &b, Value tensor) {
  return getRowDimension(tensor) == 1 ? getSize(b, tensor, 0)
                                      : Int(b, 1, b.getIndexType());
}

ResultRange fp8gemm::emitKernel(ImplicitLocOpBuilder &b, StringRef label,
                                ValueRange inputs, ValueRange inits, Value grid,
                                int64_t threads,
                                function_ref<void(ValueRange)> body) {
  auto kernel = KernelOp::create(b, label, inputs, inits);
  kernel.getGridMutable().assign(grid);
  kernel.setThreads(threads);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(kernel.getBody());
  body(kernel.getBody()->getArguments());
  return kernel->getResults();
}

template <typename OpTy>
static void lower(OpTy op,
                  SmallVector<Value> (*emit)(ImplicitLocOpBuilder &, OpTy)) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (Int size : getMatrixSizes(b, op.getData()))
    require(b, size < kMaxExtent + 1,
            "a size of the data may be at most " + Twine(kMaxExtent));
  for (const SizeRelation &relation : op.getSizeRelations())
    require(b, relation);
  op->replaceAllUsesWith(emit(b, op));
  op.erase();
}

namespace {
struct LowerQuantizers
    : fp8gemm::impl::LowerQuantizersPassBase<LowerQuantizers> {
  void runOnOperation() override {
    getOperation().walk([](QuantizeOp op) { lower(op, emitQuantize); });
    getOperation().walk([](PackScalesOp op) { lower(op, emitPackScales); });
  }
};
} // namespace
