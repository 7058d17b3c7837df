//===- Constants.cpp - The bytes of a constant tensor ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/Constants.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

FailureOr<std::string> fp8gemm::getConstantBytes(arith::ConstantOp constant) {
  // Half of the limit of a launch description, which has two digits a byte.
  constexpr uint64_t kMaxBytes = 128 << 20;
  auto type = cast<ShapedType>(constant.getType());
  uint64_t size = type.getElementTypeBitWidth() / 8;
  for (uint64_t extent : type.getShape())
    size = llvm::SaturatingMultiply(size, extent);
  if (size > kMaxBytes)
    return emitError(constant.getLoc())
           << "a constant may have at most " << kMaxBytes
           << " bytes: pass this one as an argument";

  ArrayRef<char> stored;
  size_t copies = 1;
  if (auto dense = dyn_cast<DenseElementsAttr>(constant.getValue())) {
    stored = dense.getRawData();
    copies = dense.isSplat() ? dense.size() : 1;
  } else if (auto resource =
                 dyn_cast<DenseResourceElementsAttr>(constant.getValue())) {
    stored = resource.getData();
  }
  if (stored.size() * copies != size)
    return emitError(
        constant.getLoc(),
        "a constant must be dense, and the file must hold all of its elements");
  std::string bytes;
  for (size_t i = 0; i < copies; ++i)
    bytes.append(stored.begin(), stored.end());
  return bytes;
}
