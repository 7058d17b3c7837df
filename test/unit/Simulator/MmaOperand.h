//===- MmaOperand.h - Random matrices for tests of MMAs ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TEST_UNIT_SIMULATOR_MMAOPERAND_H
#define FP8GEMM_TEST_UNIT_SIMULATOR_MMAOPERAND_H

#include <cmath>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

namespace fp8gemm::test {

inline bool isIntegerType(std::string_view type) {
  return type == "s8" || type == "u8";
}
inline bool isHalfType(std::string_view type) {
  return type == "f16" || type == "bf16";
}

/// A K-major matrix of small numbers, whose sums of products are exact.
struct MmaOperand {
  /// `type` is e4m3, e5m2, f16, bf16, s8 or u8.
  MmaOperand(int rows, int rowBytes, std::string_view type, unsigned seed)
      : random(seed), bytes(rows), values(rows), metadata(rows), scales(rows) {
    for (int row = 0; row < rows; ++row)
      while (int(bytes[row].size()) < rowBytes)
        isHalfType(type) ? appendHalf(row, type) : appendByte(row, type);
  }

  /// Takes its bytes as the kept elements of a 2:4 matrix twice as wide.
  void makeSparse() {
    for (size_t row = 0; row < values.size(); ++row) {
      std::vector<double> dense(2 * values[row].size());
      metadata[row].resize(dense.size() / 32);
      for (size_t k = 0; k < dense.size(); k += 4) {
        uint32_t first = random() % 3;
        uint32_t second = first + 1 + random() % (3 - first);
        dense[k + first] = values[row][k / 2];
        dense[k + second] = values[row][k / 2 + 1];
        metadata[row][k / 32] |= (first | second << 2) << k % 32;
      }
      values[row] = dense;
    }
  }

  /// Gives each `block` of K a UE8M0 scale near `middle`.
  void scale(size_t block, int middle = 127) {
    for (size_t row = 0; row < values.size(); ++row) {
      for (size_t k = 0; k < values[row].size(); ++k) {
        if (k % block == 0)
          scales[row].push_back(middle - 2 + random() % 4);
        values[row][k] = std::ldexp(values[row][k], scales[row].back() - 127);
      }
    }
  }

  double dot(int row, const MmaOperand &other, int otherRow) const {
    double sum = 0;
    for (size_t k = 0; k < values[row].size(); ++k)
      sum += values[row][k] * other.values[otherRow].at(k);
    return sum;
  }

  std::mt19937 random;
  /// Each of these is indexed by row first.
  std::vector<std::vector<uint8_t>> bytes;
  std::vector<std::vector<double>> values;
  /// A word for each 32 of K.
  std::vector<std::vector<uint32_t>> metadata;
  std::vector<std::vector<uint8_t>> scales;

private:
  /// An integer of 8 bits at most, which uses both bytes in either type.
  void appendHalf(int row, std::string_view type) {
    int mantissaBits = type == "f16" ? 10 : 7, bias = type == "f16" ? 15 : 127;
    int magnitude = 1 + random() % 255, exponent = std::ilogb(magnitude);
    bool negative = random() % 2;
    int bits = negative << 15 | (bias + exponent) << mantissaBits |
               (magnitude - (1 << exponent)) << (mantissaBits - exponent);
    bytes[row].push_back(bits & 0xff);
    bytes[row].push_back(bits >> 8);
    values[row].push_back(negative ? -magnitude : magnitude);
  }

  void appendByte(int row, std::string_view type) {
    // The integers 0 to 4.
    constexpr uint8_t kE4M3[] = {0x00, 0x38, 0x40, 0x44, 0x48};
    constexpr uint8_t kE5M2[] = {0x00, 0x3c, 0x40, 0x42, 0x44};
    uint8_t byte = random();
    int value = type == "s8" && byte > 127 ? byte - 256 : byte;
    if (type[0] == 'e') {
      int magnitude = byte % 5;
      value = byte > 127 ? -magnitude : magnitude;
      byte = (type == "e4m3" ? kE4M3 : kE5M2)[magnitude] | (byte & 0x80);
    }
    bytes[row].push_back(byte);
    values[row].push_back(value);
  }
};

} // namespace fp8gemm::test

#endif // FP8GEMM_TEST_UNIT_SIMULATOR_MMAOPERAND_H
