//===- Codes.cpp - Convert to and from 4 bits -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Codes.h"
#include "Machine/Quantization.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kSignOfEachCode = 0x8888;

static float getValue(Type code, uint64_t bits) {
  APInt integer(4, bits);
  if (auto real = dyn_cast<FloatType>(code))
    return APFloat(real.getFloatSemantics(), integer).convertToFloat();
  return static_cast<float>(integer.getSExtValue());
}

CodeTable::CodeTable(ImplicitLocOpBuilder &b, Type code, int64_t negativeFactor,
                     function_ref<int64_t(float)> encode)
    : b(&b), negativeFactor(negativeFactor) {
  for (uint64_t first = 0; first < 16; first += 4) {
    int64_t word = 0;
    for (uint64_t i = 0; i < 4; ++i)
      word |=
          encode(getValue(code, first + i)) / (first < 8 ? 1 : negativeFactor)
          << 8 * i;
    words.emplace_back(b, word);
  }
}

CodeTable CodeTable::toFp8(ImplicitLocOpBuilder &b, Type code, Type fp8) {
  return {b, code, /*negativeFactor=*/2, [&](float value) {
            return static_cast<int64_t>(b.getFloatAttr(fp8, value)
                                            .getValue()
                                            .bitcastToAPInt()
                                            .getZExtValue());
          }};
}

CodeTable CodeTable::toIntegers(ImplicitLocOpBuilder &b, Type code,
                                int64_t offset, int64_t step) {
  return {b, code, /*negativeFactor=*/1, [&](float value) {
            return offset + static_cast<int64_t>(value * step);
          }};
}

CodeTable CodeTable::scale(Int e8m0) const {
  // What adds one to the exponent of each byte but a zero.
  constexpr std::array<uint32_t, 4> kUnits = {0x04040400, 0x04040404,
                                              0x02020200, 0x02020202};
  CodeTable scaled = *this;
  for (auto [word, unit] : llvm::zip(scaled.words, kUnits)) {
    Int atByteZero = word + static_cast<int32_t>(-127 * unit);
    word = e8m0 * unit + atByteZero;
  }
  return scaled;
}

Int CodeTable::lookUp(Int codes) const {
  auto pick = [&](Int low, Int high, Int selector) {
    return permuteBytes(
        *b, getConstantIntValue(Value(low)) ? holdConstant(*b, low) : low, high,
        selector);
  };
  Int positive = pick(words[0], words[1], codes);
  Int negative = pick(words[2], words[3], codes ^ kSignOfEachCode);
  return negative * negativeFactor + positive;
}

Int fp8gemm::encodeCode(ImplicitLocOpBuilder &b, Value value, Type code) {
  Value isNumber =
      arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, value, value);
  value = arith::SelectOp::create(b, isNumber, value, getFloat(b, 0));
  auto [least, most] = getRange(code);
  value = arith::MaximumFOp::create(b, value, getFloat(b, least));
  value = arith::MinimumFOp::create(b, value, getFloat(b, most));
  // Adding a large number rounds to its last place, where the code then stands.
  if (code.isInteger())
    return toBits(b, arith::AddFOp::create(b, value, getFloat(b, 0x1.8p23F))) &
           0xF;

  // From 1 on, each power of two has two codes, and below it the same steps.
  Value magnitude = math::AbsFOp::create(b, value);
  Int exponent = (toBits(b, magnitude) / (1 << 23)).max(127);
  Value large = fromBits(b, (exponent + 22) << 23);
  Int steps = toBits(b, arith::AddFOp::create(b, magnitude, large)) & 0x7;
  Int sign = toBits(b, value) / (1 << 28) & 0x8;
  return ((exponent - 127) * 2 + steps) | sign;
}
