//===- Quantization.cpp - The arithmetic of quantizing --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Quantization.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <limits>

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kMantissaBits = 23;
static constexpr int64_t kMantissaMask = (1 << kMantissaBits) - 1;
static constexpr int64_t kExponentMask = 0xFF << kMantissaBits;
static constexpr int64_t kOneBits = 127 << kMantissaBits;
static constexpr int64_t kNaNBits = 0x7FFFFFFF;

Value fp8gemm::getFloat(ImplicitLocOpBuilder &b, float constant) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(constant));
}

Int fp8gemm::toBits(ImplicitLocOpBuilder &b, Value scalar) {
  return {b, b.createOrFold<arith::BitcastOp>(b.getI32Type(), scalar)};
}

Value fp8gemm::fromBits(ImplicitLocOpBuilder &b, Value bits) {
  return b.createOrFold<arith::BitcastOp>(b.getF32Type(), bits);
}

static Value callIntrinsic(ImplicitLocOpBuilder &b, Type result, StringRef name,
                           Value operand) {
  return LLVM::CallIntrinsicOp::create(b, result, b.getStringAttr(name),
                                       operand)
      .getResult(0);
}

/// The scale of a finite amax. The floor keeps its inverse finite.
static Value fitToLimit(ImplicitLocOpBuilder &b, Value amax, Type element) {
  float limit = getRange(element).second;
  Value scale = arith::MulFOp::create(b, amax, getFloat(b, 1 / limit));
  return arith::MaximumFOp::create(
      b, scale, getFloat(b, std::numeric_limits<float>::min()));
}

static Value orNaN(ImplicitLocOpBuilder &b, Value amax, Value bits) {
  Int isFinite = toBits(b, amax) < kExponentMask;
  return fromBits(b, isFinite.select(bits, Int(b, kNaNBits)));
}

/// The same bits as a division, for a scale and an inverse that are normal. A
/// division would branch on that.
static Value invert(ImplicitLocOpBuilder &b, Value scale) {
  Value guess = NVVM::RcpApproxFtzF32Op::create(b, b.getF32Type(), scale);
  Value error = math::FmaOp::create(b, arith::NegFOp::create(b, scale), guess,
                                    getFloat(b, 1));
  return math::FmaOp::create(b, guess, error, guess);
}

BlockScale fp8gemm::computeScale(ImplicitLocOpBuilder &b, Value amax,
                                 Type element) {
  Value scale = orNaN(b, amax, toBits(b, fitToLimit(b, amax, element)));
  return {scale, invert(b, scale)};
}

BlockScale fp8gemm::computePowerOfTwoScale(ImplicitLocOpBuilder &b, Value amax,
                                           Type element) {
  Int scale =
      (toBits(b, fitToLimit(b, amax, element)) + kMantissaMask) & kExponentMask;
  return {orNaN(b, amax, scale), orNaN(b, amax, Int(b, 2 * kOneBits) - scale)};
}

Value fp8gemm::encodeE8M0(ImplicitLocOpBuilder &b, Value scale) {
  return (toBits(b, scale) / (1 << kMantissaBits)).resize(8);
}

Value fp8gemm::decodeE8M0(ImplicitLocOpBuilder &b, Value byte) {
  // The byte is f32's exponent, but 0 is 2^-127 and 255 is NaN. Both of those
  // have the mantissa's first bit set.
  Int exponent = Int(b, byte).resize(32);
  Int isSpecial = ((exponent + 1) & 0xFF) < 2;
  Int firstBit = isSpecial.resize(32) << (kMantissaBits - 1);
  return fromBits(b, exponent << kMantissaBits | firstBit);
}

Value fp8gemm::decodeScale(ImplicitLocOpBuilder &b, Type type, Value stored) {
  if (isa<Float8E8M0FNUType>(type))
    return decodeE8M0(b, stored);
  Value scale = b.createOrFold<arith::BitcastOp>(type, stored);
  return type.isF32() ? scale : arith::ExtFOp::create(b, b.getF32Type(), scale);
}

Value fp8gemm::loadScale(ImplicitLocOpBuilder &b, Type type, Value address) {
  return decodeScale(b, type,
                     LLVM::LoadOp::create(b, getStorageType(type), address));
}

Value fp8gemm::quantizePair(ImplicitLocOpBuilder &b, Value first, Value second,
                            Type element) {
  if (isa<FloatType>(element))
    return NVVM::ConvertF32x2ToF8x2Op::create(
        b, b.getI16Type(), second, first, NVVM::FPRoundingMode::RN,
        NVVM::SaturationMode::SATFINITE, /*relu=*/false, element);

  // The scale keeps these within 127.5, and NaN converts to 0.
  auto round = [&](Value value) {
    return Int(b, callIntrinsic(b, b.getI32Type(), "llvm.nvvm.f2i.rn", value));
  };
  Int lowByte = round(first) & 0xFF;
  return (lowByte | round(second) << 8).resize(16);
}

/// `cvt` from an integer runs at a quarter of the rate. So the byte, biased by
/// 128, is put into the mantissa of 2^23, which is then subtracted.
static SmallVector<Value> decodeIntegers(ImplicitLocOpBuilder &b, Value pair) {
  constexpr int64_t kTwoTo23 = (127 + kMantissaBits) << kMantissaBits;
  Int biased = Int(b, pair).resize(32) ^ 0x8080;
  return llvm::map_to_vector(
      std::array{biased & 0xFF, biased / 0x100}, [&](Int byte) -> Value {
        return arith::SubFOp::create(b, fromBits(b, byte | kTwoTo23),
                                     getFloat(b, (1 << kMantissaBits) + 128));
      });
}

std::array<Value, 2> fp8gemm::decodePair(ImplicitLocOpBuilder &b, Value pair,
                                         Type element, Type result) {
  SmallVector<Value> values;
  if (element.isInteger()) {
    values = decodeIntegers(b, pair);
  } else {
    Value bytes =
        LLVM::BitcastOp::create(b, VectorType::get(2, b.getI8Type()), pair);
    values = unpackVector(b, NVVM::ConvertF8x2ToF16x2Op::create(
                                 b, VectorType::get(2, b.getF16Type()), bytes,
                                 /*relu=*/false, element));
  }
  if (values[0].getType() == result)
    return {values[0], values[1]};
  for (Value &value : values)
    if (!value.getType().isF32())
      value = arith::ExtFOp::create(b, b.getF32Type(), value);
  if (result.isBF16()) {
    // Nothing needs rounding, and `prmt` takes the upper halves at four times
    // the rate of `cvt`.
    Value low = toBits(b, values[0]), high = toBits(b, values[1]);
    values = splitWord(b, permuteBytes(b, low, high, Int(b, 0x7632)), result);
  } else if (result.isF16()) {
    for (Value &value : values)
      value = arith::TruncFOp::create(b, result, value);
  }
  return {values[0], values[1]};
}
