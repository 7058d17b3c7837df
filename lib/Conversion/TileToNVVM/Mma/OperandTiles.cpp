//===- OperandTiles.cpp - How MMAs find their operands --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static SmallVector<Value> lowerView(ImplicitLocOpBuilder &b, ViewOp op,
                                    AdaptorOf<ViewOp>) {
  if (!op.getType().isSparse())
    return {op.getAddress()};
  return {op.getAddress(),
          addBytes(b, op.getAddress(),
                   Int(b, op.getType().getDimSize(0) *
                              op.getType().getLayout().getSwizzle()))};
}

/// The hardware swizzles the final address, so a slice is a plain offset.
static SmallVector<Value> lowerSlice(ImplicitLocOpBuilder &b, SliceOp op,
                                     AdaptorOf<SliceOp> adaptor) {
  Int row(b, op.getRow());
  ValueRange tile = adaptor.getSource();
  TileType type = op.getType();
  SharedLayoutAttr layout = type.getLayout();
  if (layout.getTransposed())
    return {addBytes(b, tile[0],
                     (row + op.getK() * layout.getPanelRows()) *
                         getByteWidth(type.getElementType()))};
  Value values = addBytes(b, tile[0],
                          row * layout.getSwizzle() +
                              layout.getOffset(type.getRowBytes(op.getK())));
  if (!type.isSparse())
    return {values};
  return {values,
          addBytes(b, tile[1], row * kMetadataRowBytes + op.getK() / 8)};
}

/// What a matrix descriptor's fields count.
static constexpr int64_t kUnit = 16;

/// `bytes / kUnit`, for a sum of products that are each a multiple of it.
static Int countUnits(ImplicitLocOpBuilder &b, Value bytes) {
  auto isMultiple = [](Value value) {
    return getConstantIntValue(value).value_or(1) % kUnit == 0;
  };
  if (auto sum = bytes.getDefiningOp<arith::AddIOp>();
      sum && isMultiple(sum.getRhs()))
    return countUnits(b, sum.getLhs()) + Int(b, sum.getRhs()) / kUnit;
  if (auto product = bytes.getDefiningOp<arith::MulIOp>();
      product && isMultiple(product.getRhs()))
    return Int(b, product.getLhs()) * (Int(b, product.getRhs()) / kUnit);
  return Int(b, bytes) / kUnit;
}

/// An address as a descriptor has it. It is summed from the address's terms, so
/// that the main loop has one instruction between a slot's number and its MMA.
static Int getAddressField(ImplicitLocOpBuilder &b, Value address) {
  auto offset = address.getDefiningOp<LLVM::GEPOp>();
  if (!offset || !offset.getElemType().isInteger(8)) {
    constexpr int64_t kAddressMask = 0x3FFF;
    return Int(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), address)) /
               kUnit &
           kAddressMask;
  }
  Int base = getAddressField(b, offset.getBase());
  if (offset.getDynamicIndices().empty())
    return base + offset.getRawConstantIndices()[0] / kUnit;
  return base + countUnits(b, offset.getDynamicIndices()[0]);
}

/// Rows of 16 bytes have no swizzle.
static Value describe(Int addressField, int64_t rowBytes, MmaFamily family) {
  uint64_t eightRowStride = 8 * rowBytes / kUnit;
  uint64_t swizzleMode =
      rowBytes == kUnit ? 0 : llvm::Log2_64(2 * kSwizzleBytes / rowBytes);
  uint64_t version = family == MmaFamily::Tcgen05 ? 1 : 0;
  return addressField.resize(64) |
         static_cast<int64_t>(eightRowStride << 32 | version << 46 |
                              swizzleMode << 62);
}

SmallVector<Value> fp8gemm::describeOperand(ImplicitLocOpBuilder &b,
                                            MmaAttr mma, TileType tile,
                                            Value address) {
  Int field = getAddressField(b, address);
  SharedLayoutAttr layout = tile.getLayout();
  return llvm::map_to_vector(llvm::seq(countMmas(mma, tile)), [&](int64_t i) {
    return describe(field + layout.getOffset(tile.getRowBytes(i * mma.getK())) /
                                kUnit,
                    layout.getSwizzle(), mma.getFamily());
  });
}

SmallVector<SmallVector<Value>> fp8gemm::packOperand(ImplicitLocOpBuilder &b,
                                                     ValueRange elements) {
  size_t run = sizeof(int32_t) / getByteWidth(elements[0].getType());
  SmallVector<SmallVector<Value>> steps(elements.size() / (4 * run));
  for (size_t i = 0; i < elements.size(); i += run)
    steps[i / (4 * run)].push_back(joinWord(b, elements.slice(i, run)));
  return steps;
}

Value fp8gemm::describeNarrowRows(ImplicitLocOpBuilder &b, Value address) {
  return describe(getAddressField(b, address), kUnit, MmaFamily::Tcgen05);
}

Value fp8gemm::swizzle(ImplicitLocOpBuilder &b, Value address,
                       int64_t rowBytes) {
  Int bits(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), address));
  bits = bits ^ bits / kSwizzleBytes % (rowBytes / kUnit) * kUnit;
  return LLVM::IntToPtrOp::create(b, address.getType(), Value(bits));
}

SwizzledRows::SwizzledRows(ImplicitLocOpBuilder &b, TileType tile,
                           Value address, Int offset)
    : b(b), layout(tile.getLayout()),
      first(swizzle(b, addBytes(b, address, offset), layout.getSwizzle())) {}

Value SwizzledRows::locate(int64_t rows, int64_t bytes) const {
  int64_t pieceBits = layout.getSwizzle() - kCopyAlignment,
          more = rows * layout.getSwizzle() + layout.getOffset(bytes);
  int64_t flips = (more ^ more / kSwizzleBytes * kUnit) & pieceBits;
  Int bits(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), first));
  Value piece =
      LLVM::IntToPtrOp::create(b, first.getType(), Value(bits ^ flips));
  return addBytes(b, piece, Int(b, more & ~pieceBits));
}

Int fp8gemm::getFirstScaleByte(ImplicitLocOpBuilder &b, Value k, int64_t sizeK,
                               int64_t span) {
  int64_t bytesPerStep = sizeK / span;
  return Int(b, k) / sizeK % (kScalesPerWord / bytesPerStep) * bytesPerStep;
}

/// Lane l has 32 of K, from 32 (l / 2 % 2), of the warp's row l / 4 + 8 (l %
/// 2).
SmallVector<Value> fp8gemm::loadMetadata(ImplicitLocOpBuilder &b,
                                         const ThreadLayout &layout,
                                         Value metadata, int64_t count) {
  Int row = layout.getRow(0) + layout.lane % 2 * 8;
  Int offset = row * kMetadataRowBytes + layout.lane / 2 % 2 * sizeof(int32_t);
  Value pointer = swizzle(b, addBytes(b, metadata, offset), kSwizzleBytes);

  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) -> Value {
    Int bits(b, LLVM::LoadOp::create(
                    b, b.getI32Type(),
                    addBytes(b, pointer, Int(b, i * kSparseMmaK / 8))));
    // Past the operand's edge TMA gives the positions 0 and 0,
    // which the MMA does not allow. This makes the second at least 1.
    return bits | ((bits / 2 ^ -1) & 0x44444444);
  });
}

void fp8gemm::addOperandPatterns(TilePatterns &patterns) {
  patterns.add(lowerView);
  patterns.add(lowerSlice);
}
