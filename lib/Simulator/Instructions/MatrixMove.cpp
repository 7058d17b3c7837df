//===- MatrixMove.cpp - ldmatrix and stmatrix -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each register holds one 8x8 matrix of 16-bit elements. Lane 8m + r gives the
// address of row r of matrix m, and lane l holds two neighbours in row l / 4,
// or with .trans in column l / 4.
//
//===----------------------------------------------------------------------===//

#include "InstructionSet.h"
#include "Memory.h"

using namespace fp8gemm::sim;

constexpr unsigned kSide = 8;

namespace {

/// A register's row is this matrix, row by row.
using Matrix = std::array<std::array<uint16_t, kSide>, kSide>;

struct MatrixMove {
  MatrixMove(Decoder &decoder, Access kind) {
    for (std::string_view modifier : {"sync", "aligned", "m8n8", "b16"})
      decoder.require(modifier);
    unsigned count = 1 << decoder.requireOneOf({"x1", "x2", "x4"});
    transposed = decoder.accept("trans");
    bool loads = kind == Access::Read;
    address = decoder.address(loads ? 1 : 0, decoder.space());
    matrices = loads ? decoder.defs(0, count, 32) : decoder.uses(1, count, 32);
  }

  LaneMask addressLanes() const {
    return kAllLanes >> (kWarpSize - kSide * matrices.size());
  }

  Matrix orient(Matrix matrix) const {
    for (unsigned i = 0; transposed && i < kSide; ++i)
      for (unsigned j = 0; j < i; ++j)
        std::swap(matrix[i][j], matrix[j][i]);
    return matrix;
  }

  Address address{};
  std::vector<Register> matrices;
  bool transposed;
};

} // namespace

static Action decodeLoadMatrix(Decoder &decoder) {
  return [move = MatrixMove(decoder, Access::Read)](Warp &warp,
                                                    LaneMask lanes) {
    if (!warp.convergeWholeWarp(lanes))
      return;
    std::array<Matrix, 4> loaded{};
    warp.forEachLane(move.addressLanes(), [&](unsigned lane) {
      uint32_t offset = locateOwnShared(warp, move.address, lane, kChunkBytes);
      std::memcpy(loaded[lane / kSide][lane % kSide].data(),
                  warp.cta.shared.read(offset, kChunkBytes, warp.accessor()),
                  kChunkBytes);
    });
    for (size_t m = 0; m < move.matrices.size(); ++m)
      warp.registers.row(move.matrices[m]) =
          bitCast<Row>(move.orient(loaded[m]));
  };
}

static Action decodeStoreMatrix(Decoder &decoder) {
  return [move = MatrixMove(decoder, Access::Write)](Warp &warp,
                                                     LaneMask lanes) {
    if (!warp.convergeWholeWarp(lanes))
      return;
    std::array<Matrix, 4> stored{};
    for (size_t m = 0; m < move.matrices.size(); ++m)
      stored[m] =
          move.orient(bitCast<Matrix>(warp.registers.row(move.matrices[m])));
    warp.forEachLane(move.addressLanes(), [&](unsigned lane) {
      uint32_t offset = locateOwnShared(warp, move.address, lane, kChunkBytes);
      std::memcpy(warp.cta.shared.write(offset, kChunkBytes, warp.accessor()),
                  stored[lane / kSide][lane % kSide].data(), kChunkBytes);
    });
  };
}

void fp8gemm::sim::addMatrixMoveInstructions(InstructionSet &set) {
  set.opcodes.insert(
      {{"ldmatrix", decodeLoadMatrix}, {"stmatrix", decodeStoreMatrix}});
}
