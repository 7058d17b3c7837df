//===- Sparsity.h - The format of a 2:4 sparse operand ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TOOLS_FP8_RUN_SPARSITY_H
#define FP8GEMM_TOOLS_FP8_RUN_SPARSITY_H

#include "Random.h"
#include "Workload.h"

namespace fp8gemm::run {

/// The rows and the K that a tile of metadata describes, in `kSparseTileK`
/// bytes.
constexpr int64_t kSparseTileRows = 8, kSparseTileK = 128;

inline int64_t countKeptColumns(int64_t k) { return 2 * countBlocks(k, 4); }
inline int64_t countMetadataColumns(int64_t k) {
  return kSparseTileK * countBlocks(k, kSparseTileK);
}

/// Gives each four a random pair of positions, and pads both tensors past `k`.
void drawPositions(int64_t k, Random &random, Matrix &data, Matrix &metadata);

/// The element at `[row, k]` of a group's dense matrix.
uint8_t getDenseByte(const Matrix &data, const Matrix &metadata, int64_t group,
                     int64_t row, int64_t k);

} // namespace fp8gemm::run

#endif // FP8GEMM_TOOLS_FP8_RUN_SPARSITY_H
