//===- SizeRelation.cpp - Rules among an op's sizes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/SizeRelation.h"

#include "fp8gemm/IR/Dialect.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::fp8gemm;

std::string fp8gemm::formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  return llvm::join(llvm::map_range(shape, format), "x");
}

LogicalResult SizeRelation::verify(Operation *op) const {
  int64_t expected = block == kWholeExtent ? 1 : whole.getSize();
  if (ShapedType::isDynamic(expected) ||
      ShapedType::isDynamic(blocks.getSize()))
    return success();
  if (block != kWholeExtent)
    expected = llvm::divideCeilSigned(expected, block);
  if (blocks.getSize() == expected * factor)
    return success();
  InFlightDiagnostic error = op->emitOpError();
  error << message << ", but " << whole.name << " is "
        << formatShape(whole.tensor.getType().getShape());
  if (blocks.name != whole.name)
    error << " and " << blocks.name << " is "
          << formatShape(blocks.tensor.getType().getShape());
  return error;
}
