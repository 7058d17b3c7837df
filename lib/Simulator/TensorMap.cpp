//===- TensorMap.cpp - Tensor maps and the boxes they cut -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMap.h"

#include "Error.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

using namespace fp8gemm;
using namespace fp8gemm::sim;
using runtime::TensorMapElement;
using runtime::TensorMapSpec;

/// Follows the fields in an encoded map, so that other bytes are not taken for
/// one.
constexpr uint32_t kSignature = 0x70616d74;
constexpr uint64_t kMaxSize = uint64_t{1} << 32;
constexpr uint64_t kStrideLimit = uint64_t{1} << 40;
constexpr uint32_t kMaxBoxSide = 256;
/// No SM has more shared memory than this.
constexpr uint64_t kMaxBoxBytes = uint64_t{228} * 1024;

static_assert(std::is_trivially_copyable_v<TensorMapSpec> &&
              sizeof(TensorMapSpec) + sizeof kSignature <=
                  sizeof(runtime::TensorMap));

static bool isOneOf(int value, std::initializer_list<int> allowed) {
  return std::find(allowed.begin(), allowed.end(), value) != allowed.end();
}

TensorMap::TensorMap(const TensorMapSpec &spec) : fields(spec) {
  if (spec.rank < 1 || spec.rank > runtime::kMaxRank)
    fail("the rank must be from 1 to 5, not ", spec.rank);
  if (spec.address % 16 != 0)
    fail("the address ", Hex{spec.address}, " is not a multiple of 16");
  for (int d = 0; d < spec.rank; ++d) {
    if (spec.sizes[d] < 1 || spec.sizes[d] > kMaxSize)
      fail("size ", d, " must be from 1 to 2^32, not ", spec.sizes[d]);
    if (spec.box[d] < 1 || spec.box[d] > kMaxBoxSide)
      fail("side ", d, " of the box must be from 1 to 256, not ", spec.box[d]);
  }
  for (int d = 1; d < spec.rank; ++d) {
    uint64_t stride = spec.byteStrides[d - 1];
    if (stride % 16 != 0 || stride >= kStrideLimit)
      fail("stride ", d, " must be a multiple of 16 bytes below 2^40, not ",
           stride);
  }
  if (!isOneOf(spec.swizzleBytes, {0, 32, 64, 128}))
    fail("the swizzle must be 0, 32, 64 or 128, not ", spec.swizzleBytes);
  if (!isOneOf(spec.l2PromotionBytes, {0, 64, 128, 256}))
    fail("the L2 promotion must be 0, 64, 128 or 256, not ",
         spec.l2PromotionBytes);
  if (rowBytes() % 16 != 0)
    fail("a row of the box has ", rowBytes(),
         " bytes, which is not a multiple of 16");
  if (spec.swizzleBytes != 0 &&
      rowBytes() > static_cast<uint32_t>(spec.swizzleBytes))
    fail("a row of the box has ", rowBytes(),
         " bytes, more than the swizzle's ", spec.swizzleBytes);
  if (boxBytes() > kMaxBoxBytes)
    fail("the box has ", boxBytes(), " bytes, more than shared memory");
}

runtime::TensorMap TensorMap::encode() const {
  runtime::TensorMap map;
  std::memcpy(map.bytes.data(), &fields, sizeof fields);
  std::memcpy(&map.bytes[sizeof fields], &kSignature, sizeof kSignature);
  return map;
}

TensorMap TensorMap::decode(const uint8_t *bytes) {
  TensorMapSpec spec;
  if (std::memcmp(bytes + sizeof spec, &kSignature, sizeof kSignature) != 0)
    fail("the operand is not an encoded tensor map");
  std::memcpy(&spec, bytes, sizeof spec);
  return TensorMap(spec);
}

uint32_t TensorMap::elementBytes() const {
  switch (fields.element) {
  case TensorMapElement::U8:
    return 1;
  case TensorMapElement::F16:
  case TensorMapElement::BF16:
    return 2;
  case TensorMapElement::F32:
  case TensorMapElement::I32:
    return 4;
  }
  fail("unknown element type");
}

uint64_t TensorMap::boxBytes() const {
  uint64_t bytes = rowBytes();
  for (int d = 1; d < fields.rank; ++d)
    bytes *= fields.box[d];
  return bytes;
}

std::vector<Span> TensorMap::clip(const Coordinates &origin) const {
  int64_t first = std::max(origin[0], 0);
  int64_t end = std::min(int64_t{origin[0]} + fields.box[0],
                         static_cast<int64_t>(fields.sizes[0]));
  if (first >= end)
    return {};
  Span firstRow{fields.address + first * elementBytes(),
                static_cast<uint32_t>(first - origin[0]) * elementBytes(),
                static_cast<uint32_t>(end - first) * elementBytes()};

  std::vector<Span> spans;
  uint32_t pitch = rowBytes();
  for (uint32_t row = 0, numRows = boxBytes() / pitch; row < numRows; ++row) {
    Span span = firstRow;
    span.boxOffset += row * pitch;
    bool inside = true;
    uint32_t rest = row;
    for (int d = 1; d < fields.rank; ++d) {
      // A negative position wraps to one beyond any size.
      uint64_t position = int64_t{origin[d]} + rest % fields.box[d];
      rest /= fields.box[d];
      inside = inside && position < fields.sizes[d];
      span.address += position * fields.byteStrides[d - 1];
    }
    if (inside)
      spans.push_back(span);
  }
  return spans;
}
