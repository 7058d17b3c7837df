//===- TensorMapCache.h - Tensor maps that were encoded lately --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_TENSORMAPCACHE_H
#define FP8GEMM_RUNTIME_TENSORMAPCACHE_H

#include "fp8gemm/Runtime/Device.h"

#include <mutex>
#include <vector>

namespace fp8gemm::runtime {

/// A map follows from its spec alone, so it outlasts the memory that it names.
/// Each spec has one slot, and evicts what is there. Any thread may call this.
class TensorMapCache {
public:
  bool find(const TensorMapSpec &spec, TensorMap &map);
  void insert(const TensorMapSpec &spec, const TensorMap &map);

private:
  /// Several times the weights of a large model, in 1 MiB.
  static constexpr int kSlotBits = 12;

  struct Slot {
    TensorMap map;
    /// Of rank 0 while the slot is empty.
    TensorMapSpec spec;
  };

  Slot &getSlot(const TensorMapSpec &spec);

  std::mutex mutex;
  std::vector<Slot> slots = std::vector<Slot>(size_t(1) << kSlotBits);
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_TENSORMAPCACHE_H
