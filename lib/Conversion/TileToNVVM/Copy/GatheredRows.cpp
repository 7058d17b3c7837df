//===- GatheredRows.cpp - The ids that a warp holds -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Copy/GatheredRows.h"

using namespace mlir;
using namespace mlir::fp8gemm;

SmallVector<Int> fp8gemm::holdRowIds(ImplicitLocOpBuilder &b,
                                     const Matrix &view, Int origin,
                                     int64_t count,
                                     function_ref<Int()> getOffset) {
  OpBuilder::InsertionGuard guard(b);
  // The loop over the tiles is an scf.for too, but it defines these.
  if (auto loop = dyn_cast<scf::ForOp>(b.getBlock()->getParentOp());
      loop && loop.isDefinedOutsideOfLoop(origin) &&
      (!view.isClipped(0) || loop.isDefinedOutsideOfLoop(view.getSize(0))))
    b.setInsertionPoint(loop);
  Int first = origin + getOffset();
  SmallVector<Int> ids;
  for (int64_t row = 0; row < count; row += kWarpSize)
    ids.push_back(view.loadId(0, first + row));
  return ids;
}
