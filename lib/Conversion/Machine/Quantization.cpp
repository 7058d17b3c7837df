//===- Quantization.cpp - The arithmetic of quantizing --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Quantization.h"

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

Value fp8gemm::findAmax(ImplicitLocOpBuilder &b, ValueRange values) {
  if (values.size() == 1)
    return LLVM::FAbsOp::create(b, values.front());
  Value first = findAmax(b, values.take_front(values.size() / 2));
  return mergeAmaxes(b, first,
                     findAmax(b, values.drop_front(values.size() / 2)));
}

Value fp8gemm::mergeAmaxes(ImplicitLocOpBuilder &b, Value x, Value y) {
  return arith::MaximumFOp::create(b, x, y);
}

/// The scale of a finite amax. The floor keeps its inverse finite.
static Value fitToLimit(ImplicitLocOpBuilder &b, Value amax, Type element) {
  float limit = 127;
  if (auto type = dyn_cast<FloatType>(element))
    limit = APFloat::getLargest(type.getFloatSemantics()).convertToFloat();
  Value scale = arith::MulFOp::create(b, amax, getFloat(b, 1 / limit));
  return mergeAmaxes(b, scale, getFloat(b, std::numeric_limits<float>::min()));
}

static Value orNaN(ImplicitLocOpBuilder &b, Value amax, Value bits) {
  Int isFinite = toBits(b, amax) < kExponentMask;
  return fromBits(b, isFinite.select(bits, Int(b, kNaNBits)));
}

BlockScale fp8gemm::computeScale(ImplicitLocOpBuilder &b, Value amax,
                                 Type element) {
  Value scale = orNaN(b, amax, toBits(b, fitToLimit(b, amax, element)));
  return {scale, arith::DivFOp::create(b, getFloat(b, 1), scale)};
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

Value fp8gemm::quantizePair(ImplicitLocOpBuilder &b, Value first, Value second,
                            Value inverse, Type element) {
  Value low = arith::MulFOp::create(b, first, inverse);
  Value high = arith::MulFOp::create(b, second, inverse);
  if (isa<FloatType>(element))
    return NVVM::ConvertF32x2ToF8x2Op::create(
        b, b.getI16Type(), high, low, NVVM::FPRoundingMode::RN,
        NVVM::SaturationMode::SATFINITE, /*relu=*/false, element);

  // The scale keeps these within 127.5, and NaN converts to 0.
  auto round = [&](Value value) {
    return Int(b, callIntrinsic(b, b.getI32Type(), "llvm.nvvm.f2i.rn", value));
  };
  Int lowByte = round(low) & 0xFF;
  return (lowByte | round(high) << 8).resize(16);
}

std::array<Value, 2> fp8gemm::decodePair(ImplicitLocOpBuilder &b, Value pair,
                                         Type element) {
  Value vector =
      LLVM::BitcastOp::create(b, VectorType::get(2, b.getI8Type()), pair);
  if (isa<FloatType>(element))
    vector = NVVM::ConvertF8x2ToF16x2Op::create(
        b, VectorType::get(2, b.getF16Type()), vector, /*relu=*/false, element);
  auto widen = [&](int64_t i) -> Value {
    Value scalar = LLVM::ExtractElementOp::create(b, vector, Int(b, i));
    if (isa<FloatType>(element))
      return arith::ExtFOp::create(b, b.getF32Type(), scalar);
    return arith::SIToFPOp::create(b, b.getF32Type(), scalar);
  };
  return {widen(0), widen(1)};
}
