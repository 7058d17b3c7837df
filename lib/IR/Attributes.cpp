//===- Attributes.cpp - What the attributes mean --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult BlockAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                int64_t rows, int64_t k) {
  if (!llvm::is_contained<int64_t>({1, 32, 64, 128, kWholeExtent}, rows))
    return emitError() << "a scale block must have 1, 32, 64, 128 or * rows, "
                       << "but has " << rows;
  if (!llvm::is_contained<int64_t>({16, 32, 64, 128, kWholeExtent}, k))
    return emitError() << "a scale block must span 32, 64, 128 or * of K, "
                       << "or 16 in NVFP4, but spans " << k;
  return success();
}

LogicalResult MmaAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                              MmaFamily, int64_t m, int64_t k, Type a,
                              MemorySpace, Type b, MemorySpace,
                              Type accumulator, MemorySpace, bool sparse, bool,
                              Type scales, bool unitScales) {
  bool hasFp4 = a.isFloat(4) || b.isFloat(4);
  auto isNarrowFloat = [](Type type) {
    return type.isFloat(4) || (type.isFloat(8) && isOperandElement(type));
  };
  if (!(isNarrowFloat(a) && isNarrowFloat(b)) &&
      (a != b || !isOperandElement(a)))
    return emitError() << "no MMA multiplies " << a << " by " << b;
  if (a.isInteger() ? !accumulator.isSignlessInteger(32) : !accumulator.isF32())
    return emitError() << "an MMA of " << a << " accumulates in "
                       << (a.isInteger() ? "i32" : "f32");
  if (hasFp4 &&
      (sparse || !(isa_and_present<Float8E8M0FNUType>(scales) ||
                   (a == b && isa_and_present<Float8E4M3FNType>(scales)))))
    return emitError()
           << "an MMA of 4 bits is dense, and applies the scales of its format";
  if (!hasFp4 &&
      ((sparse && !isQuantizedElement(a)) ||
       (scales && !(a.isFloat(8) && isa<Float8E8M0FNUType>(scales)))))
    return emitError() << "only an 8-bit MMA is sparse, and only one of FP8 "
                          "takes scales, which are f8E8M0FNU";
  if (unitScales && (scales || !a.isFloat(8)))
    return emitError() << "only an MMA of FP8 without scales has unit scales";
  if (int64_t expected =
          (sparse ? 2 : 1) * kMmaRowBytes * 8 /
          std::max(a.getIntOrFloatBitWidth(), b.getIntOrFloatBitWidth());
      k != expected ||
      !llvm::is_contained({kWarpRows, kMmaRows, kTensorLanes, 2 * kTensorLanes},
                          m))
    return emitError() << "this MMA has an m of 16, 64, 128 or 256, and a k of "
                       << expected;
  return success();
}

LogicalResult
SharedLayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                         int64_t swizzle, int64_t panelRows, bool sparse,
                         int64_t metadataSwizzle, bool paired, bool padded,
                         bool transposed) {
  if (!llvm::is_contained<int64_t>({16, 32, 64, 128}, swizzle) ||
      (metadataSwizzle != 0 && metadataSwizzle != kSwizzleBytes))
    return emitError()
           << "a swizzle has 16, 32, 64 or 128 bytes, and that of metadata 128";
  if (panelRows < 0 || panelRows > 256 || panelRows % 8 != 0)
    return emitError() << "a panel has a multiple of 8 rows, up to 256";
  if (metadataSwizzle != 0 && !sparse)
    return emitError() << "only a sparse tile has metadata";
  if (sparse && (paired || padded || panelRows != 0))
    return emitError() << "a sparse tile has one panel, and no pair shares it";
  if (transposed && swizzle != kCopyAlignment)
    return emitError() << "only stored scales are transposed";
  return success();
}

LogicalResult
RegisterLayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                           ArrayRef<Offset> elements, ArrayRef<Offset> lanes,
                           ArrayRef<Offset> warps, int64_t skew) {
  if (elements.size() > 8 || lanes.size() != 5 || warps.size() > 5)
    return emitError() << "a layout has 5 bits for the lanes, and at most 8 "
                          "for the elements and 5 for the warps";
  constexpr int64_t kFarthest = 1 << 16;
  DenseSet<Offset> seen;
  for (Offset bit : llvm::concat<const Offset>(elements, lanes, warps)) {
    auto [least, most] = std::minmax(bit.first, bit.second);
    if (least != 0 || most > kFarthest || !llvm::isPowerOf2_64(most) ||
        !seen.insert(bit).second)
      return emitError() << "each bit of a layout must move by its own power "
                            "of two along one axis";
  }
  // The pattern repeats along a row, so it must be dense there. Rows may have
  // gaps, which other fragments fill.
  for (auto [rows, columns] :
       llvm::concat<const Offset>(elements, lanes, warps))
    if (columns > 1 && !seen.contains({0, columns / 2}))
      return emitError() << "the layout leaves a gap before [0, " << columns
                         << "]";
  auto movesThreads = [&](int64_t factor) {
    return llvm::is_contained(llvm::concat<const Offset>(lanes, warps),
                              Offset(factor * skew, 0));
  };
  if (skew != 0 && (skew < 0 || skew > kFarthest ||
                    !llvm::all_of(std::array{1, 2, 4}, movesThreads)))
    return emitError() << "a skew exchanges the rows of threads, so lanes or "
                          "warps must move by 1, 2 and 4 times the skew";
  return success();
}

RegisterLayoutAttr RegisterLayoutAttr::getAccumulator(MLIRContext *context,
                                                      MemorySpace space) {
  int64_t pitch =
      space == MemorySpace::Tensor ? kTensorLanes / kWarpsPerGroup : kWarpRows;
  return get(context, {{0, 1}, {8, 0}},
             {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}},
             {{pitch, 0}, {2 * pitch, 0}}, /*skew=*/0);
}

RegisterLayoutAttr RegisterLayoutAttr::getOperand(Type element) {
  if (getByteWidth(element) == 2)
    return getAccumulator(element.getContext(), MemorySpace::Registers);
  return get(element.getContext(), {{0, 1}, {0, 2}, {8, 0}},
             {{0, 4}, {0, 8}, {1, 0}, {2, 0}, {4, 0}},
             {{kWarpRows, 0}, {2 * kWarpRows, 0}}, /*skew=*/0);
}

bool RegisterLayoutAttr::isFragment() const {
  return isAccumulator() ||
         *this == getOperand(Float8E4M3FNType::get(getContext()));
}

bool RegisterLayoutAttr::isAccumulator() const {
  return *this == getAccumulator(getContext(), MemorySpace::Registers) ||
         *this == getAccumulator(getContext(), MemorySpace::Tensor);
}

int64_t RegisterLayoutAttr::getFragmentPitch() const {
  return getWarps().front().first == kWarpRows ? kMmaRows : kWarpRows;
}

int64_t RegisterLayoutAttr::getPatternSize(Axis axis) const {
  int64_t size = 1;
  for (ArrayRef<Offset> bits : {getElements(), getLanes(), getWarps()})
    for (Offset bit : bits)
      size *= along(bit, axis) != 0 ? 2 : 1;
  return size;
}

int64_t RegisterLayoutAttr::countElements(int64_t columns) const {
  return columns / getPatternSize(Axis::Columns) << getElements().size();
}

Offset RegisterLayoutAttr::getOffset(int64_t element) const {
  Offset sum = {0, (element >> getElements().size()) *
                       getPatternSize(Axis::Columns)};
  for (auto [position, bit] : llvm::enumerate(getElements()))
    if (element >> position & 1)
      sum = {sum.first + bit.first, sum.second + bit.second};
  return sum;
}

LogicalResult RoleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               StringRef, int64_t warps, int64_t registers,
                               bool elected) {
  if (warps < 1 || warps > (elected ? 1 : 16))
    return emitError() << "a role has 1 to 16 warps, and an elected one has 1";
  if (registers != 0 &&
      (registers < 24 || registers > 256 || registers % 8 != 0))
    return emitError()
           << "a thread's registers are a multiple of 8 from 24 to 256";
  return success();
}

LogicalResult
AllocationAttr::verify(function_ref<InFlightDiagnostic()> emitError, StringRef,
                       int64_t count, int64_t bytes) {
  if (count < 1 || count > 32 || bytes < 0 || bytes > kMaxExtent)
    return emitError() << "an allocation has a count from 1 to 32, and at most "
                       << kMaxExtent << " bytes";
  return success();
}

RoleAttr PlanAttr::findRole(StringRef name) const {
  for (RoleAttr role : getRoles())
    if (role.getName() == name)
      return role;
  return nullptr;
}

int64_t PlanAttr::count(StringRef name) const {
  for (AllocationAttr each :
       llvm::concat<const AllocationAttr>(getChannels(), getBuffers()))
    if (each.getName() == name)
      return each.getCount();
  return 0;
}

int64_t PlanAttr::countSharedBytes() const {
  int64_t bytes = 0;
  for (AllocationAttr each :
       llvm::concat<const AllocationAttr>(getChannels(), getBuffers()))
    bytes += each.getCount() * each.getBytes();
  return bytes;
}
