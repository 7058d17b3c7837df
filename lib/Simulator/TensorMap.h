//===- TensorMap.h - Tensor maps and the boxes they cut ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_TENSORMAP_H
#define FP8GEMM_LIB_SIMULATOR_TENSORMAP_H

#include "fp8gemm/Runtime/Device.h"

#include <vector>

namespace fp8gemm::sim {

/// Contiguous bytes of global memory, and their place in an unswizzled box.
struct Span {
  uint64_t address;
  uint32_t boxOffset;
  uint32_t bytes;
};

/// A tensor map that the driver would accept.
class TensorMap {
public:
  using Coordinates = std::array<int32_t, runtime::kMaxRank>;

  /// Fails where cuTensorMapEncodeTiled would.
  explicit TensorMap(const runtime::TensorMapSpec &spec);

  runtime::TensorMap encode() const;
  /// Fails unless `encode` made these 128 bytes.
  static TensorMap decode(const uint8_t *bytes);

  const runtime::TensorMapSpec &spec() const { return fields; }
  uint32_t elementBytes() const;
  uint32_t rowBytes() const { return fields.box[0] * elementBytes(); }
  uint64_t boxBytes() const;

  /// The parts of the box at `origin` that lie inside the tensor.
  std::vector<Span> clip(const Coordinates &origin) const;

private:
  runtime::TensorMapSpec fields;
};

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_TENSORMAP_H
