//===- TensorMapCache.cpp - Tensor maps that were encoded lately ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/TensorMapCache.h"

#include <tuple>

namespace fp8gemm::runtime {

static auto getFields(const TensorMapSpec &spec) {
  // This stops compiling if the spec gains a field.
  const auto &[element, rank, address, sizes, strides, box, swizzle, l2] = spec;
  return std::tie(address, element, rank, sizes, strides, box, swizzle, l2);
}

TensorMapCache::Slot &TensorMapCache::getSlot(const TensorMapSpec &spec) {
  // An allocator gives one address to tensors of many shapes.
  uint64_t hash = 0;
  for (uint64_t word :
       {spec.address, spec.sizes[0], spec.sizes[1], uint64_t(spec.box[1])})
    hash = (hash ^ (hash >> 32) ^ word) * 0x9E3779B97F4A7C15;
  return slots[hash >> (64 - kSlotBits)];
}

bool TensorMapCache::find(const TensorMapSpec &spec, TensorMap &map) {
  const Slot &slot = getSlot(spec);
  std::scoped_lock lock(mutex);
  if (spec.rank == 0 || getFields(slot.spec) != getFields(spec))
    return false;
  map = slot.map;
  return true;
}

void TensorMapCache::insert(const TensorMapSpec &spec, const TensorMap &map) {
  Slot &slot = getSlot(spec);
  std::scoped_lock lock(mutex);
  slot = {map, spec};
}

} // namespace fp8gemm::runtime
