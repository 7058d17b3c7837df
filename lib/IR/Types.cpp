//===- Types.cpp - What the types mean ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult MatrixType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<int64_t> shape, Type elementType) {
  if (shape.empty() || shape.size() > 3 || !isMatrixElement(elementType))
    return emitError()
           << "a matrix has rank 1 to 3, and the element type of an "
              "operand, a scale, a result or an index";
  return success();
}

static LogicalResult
verifyOperandTile(function_ref<InFlightDiagnostic()> emitError,
                  ArrayRef<int64_t> shape, Type element,
                  SharedLayoutAttr layout) {
  if (layout.getTransposed()) {
    if (shape.size() != 2 || !isMatrixElement(element) ||
        shape[0] % kMmaRows != 0 || shape[0] > layout.getPanelRows())
      return emitError() << "a tile of transposed scales has a multiple of "
                         << kMmaRows << " rows, and a panel that holds them";
    return success();
  }
  if (layout.getSwizzle() == kCopyAlignment) {
    if (shape.size() != 2 || !isMatrixElement(element) ||
        countBytes(shape[1], element) != kCopyAlignment || shape[0] % 8 != 0)
      return emitError()
             << "a tile of stored scales has a multiple of 8 rows of 16 bytes";
    return success();
  }
  if (shape.size() != 2 || !element.isIntOrFloat() ||
      !llvm::is_contained({4u, 8u, 16u}, element.getIntOrFloatBitWidth()))
    return emitError()
           << "an operand tile has rank 2, and elements of 4, 8 or 16 bits";
  int64_t rows = layout.getSparse() ? kMmaRows : layout.getPaired() ? 16 : 8;
  if (layout.getPadded() && !isPackedElement(element))
    return emitError() << "only elements of 4 bits are padded";
  int64_t rowBytes = countBytes(shape[1], element) *
                     (layout.getPadded() ? 2 : 1) /
                     (layout.getSparse() ? 2 : 1);
  if (shape[0] % rows != 0 || rowBytes % kMmaRowBytes != 0 || rowBytes == 0)
    return emitError() << "this operand tile needs a multiple of " << rows
                       << " rows, whose values take a multiple of "
                       << kMmaRowBytes << " bytes";
  if (rowBytes > layout.getSwizzle() &&
      layout.getPanelRows() < shape[0] / (layout.getPaired() ? 2 : 1))
    return emitError() << "rows of " << rowBytes
                       << " bytes are longer than the swizzle, and need panels "
                          "that hold them all";
  return success();
}

LogicalResult TileType::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<int64_t> shape, Type elementType,
                               MemorySpace space, SharedLayoutAttr layout) {
  int64_t limit = shape.size() == 1 ? 512 : 256;
  if (llvm::any_of(shape,
                   [&](int64_t size) { return size < 1 || size > limit; }))
    return emitError() << "a tile's sizes must be from 1 to " << limit;
  if (space == MemorySpace::Registers)
    return emitError() << "a tile in registers is a tensor";
  bool isWide = elementType.isF32() || elementType.isSignlessInteger(32);
  if (space == MemorySpace::Tensor) {
    if (layout || !isWide || shape.size() != 2 || shape[0] != kTensorLanes ||
        shape[1] % 16 != 0)
      return emitError() << "a tile in tensor memory has 128 rows and a "
                            "multiple of 16 columns of f32 or i32";
    return success();
  }
  if (layout)
    return verifyOperandTile(emitError, shape, elementType, layout);
  if (shape.size() != 1 || !isWide)
    return emitError() << "a tile with no layout is a vector of f32 scales or "
                          "of packed ones";
  return success();
}

TileType TileType::getScales(int64_t count, Type element) {
  return get(element.getContext(), count, element, MemorySpace::Shared,
             nullptr);
}

TileType TileType::getOperand(int64_t rows, int64_t sizeK, Type element,
                              std::optional<int64_t> metadataSwizzle,
                              bool isPaired, bool isPadded) {
  int64_t rowBytes = countBytes(sizeK, element) * (isPadded ? 2 : 1) /
                     (metadataSwizzle ? 2 : 1);
  int64_t panelRows = rowBytes > kSwizzleBytes ? rows / (isPaired ? 2 : 1) : 0;
  auto layout = SharedLayoutAttr::get(
      element.getContext(), std::min(rowBytes, kSwizzleBytes), panelRows,
      metadataSwizzle.has_value(), metadataSwizzle.value_or(0), isPaired,
      isPadded, /*transposed=*/false);
  return get(element.getContext(), {rows, sizeK}, element, MemorySpace::Shared,
             layout);
}

TileType TileType::getStoredScales(int64_t rows, int64_t count, Type element,
                                   bool isTransposed) {
  auto layout = SharedLayoutAttr::get(element.getContext(), kCopyAlignment,
                                      isTransposed ? rows : 0, /*sparse=*/false,
                                      /*metadata_swizzle=*/0, /*paired=*/false,
                                      /*padded=*/false, isTransposed);
  return get(element.getContext(), {rows, count}, element, MemorySpace::Shared,
             layout);
}

TileType TileType::cloneWith(std::optional<ArrayRef<int64_t>> shape,
                             Type element) const {
  return get(getContext(), shape.value_or(getShape()), element, getSpace(),
             getLayout());
}

int64_t TileType::getRowBytes(int64_t sizeK) const {
  return countBytes(sizeK, getElementType()) *
         (getLayout().getPadded() ? 2 : 1) / (isSparse() ? 2 : 1);
}

/// A swizzle repeats after 8 rows, and that of metadata is the widest.
int64_t TileType::getAlignment() const {
  if (!isOperand())
    return isScaleWords() ? 128 : kCopyAlignment;
  return isSparse() ? kSwizzlePeriod : 8 * getLayout().getSwizzle();
}

int64_t TileType::getBytes() const {
  if (isScaleWords())
    return getScaleWordBytes(getShape()[0]);
  if (!isOperand())
    return countBytes(getNumElements(), getElementType());
  return getShape()[0] / (isPaired() ? 2 : 1) *
         countOperandRowBytes(
             getShape()[1],
             getLayout().getPadded() ? 8 : getElementTypeBitWidth(),
             isSparse());
}
