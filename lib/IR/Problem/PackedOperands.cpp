//===- PackedOperands.cpp - The formats of 4-bit operands -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Problem/Operands.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isFormat(Type element, Type scale, BlockAttr block) {
  if (block.getRows() != 1)
    return false;
  if (element.isInteger())
    return isResultElement(scale) && block.getK() >= 32;
  return block.getK() == 32
             ? isa<Float8E8M0FNUType>(scale)
             : block.getK() == 16 && isa<Float8E4M3FNType>(scale);
}

static bool isRepackedFormat(const MatmulOperand &operand) {
  return isa_and_present<Float4E2M1FNType>(operand.packed) && operand.scale &&
         getElementTypeOrSelf(operand.scale).isSignlessInteger(32) &&
         operand.block.getRows() == 1 && operand.block.getK() == 16;
}

static LogicalResult verifyFormat(Operation *op, const MatmulOperand &operand) {
  Type scale = operand.scale ? getElementTypeOrSelf(operand.scale) : Type();
  if (operand.isRepacked() ||
      (scale && operand.scaleLayout == ScaleLayout::Plain &&
       isFormat(operand.packed, scale, operand.block)))
    return success();
  InFlightDiagnostic error = op->emitOpError();
  error << operand.name << " holds " << operand.packed
        << ", so it needs plain scales of "
        << (operand.packed.isInteger()
                ? "bf16, f16 or f32 in blocks of [1, 32], [1, 64] or [1, 128]"
                : "f8E8M0FNU in blocks of [1, 32] (MXFP4), or of f8E4M3FN in "
                  "blocks of [1, 16] (NVFP4)");
  if (scale)
    error << ", but has " << stringifyScaleLayout(operand.scaleLayout)
          << " ones of " << scale << " with " << operand.block;
  return error;
}

LogicalResult fp8gemm::verifyPacked(Operation *op, const MatmulOperand &operand,
                                    int64_t rank) {
  if (operand.isBounded && !(operand.packed && operand.scale &&
                             operand.getScales().arePowersOfTwo()))
    return op->emitOpError() << "only MXFP4 has bounded scales, and "
                             << operand.name << " is not MXFP4";
  if (operand.isRepacked() && !isRepackedFormat(operand))
    return op->emitOpError()
           << operand.name
           << " is repacked, so it must hold f4E2M1FN in blocks of [1, 16], "
              "with four scales in each i32";
  if (!operand.packed) {
    if (operand.globalScale || (operand.block && operand.block.getK() == 16))
      return op->emitOpError()
             << operand.name
             << " does not hold 4 bits, so it can have neither a global scale "
                "nor blocks that span 16 of K";
    return success();
  }

  if (!isPackedElement(operand.packed))
    return op->emitOpError()
           << "the bytes of " << operand.name
           << " can hold f4E2M1FN or i4, but not " << operand.packed;
  if (operand.metadata)
    return op->emitOpError()
           << operand.name << " holds 4 bits, so it cannot be sparse";
  auto isByte = [](Type type) { return type.isSignlessInteger(8); };
  auto isF32 = [](Type type) { return type.isF32(); };
  return success(
      succeeded(verifyArray(op, operand.name, operand.data, rank, isByte,
                            "its pairs of 4 bits in i8")) &&
      succeeded(verifyFormat(op, operand)) &&
      succeeded(verifyArray(op, "the scale of " + operand.name, operand.scale,
                            rank, isMatrixElement, "scales")) &&
      (!operand.globalScale ||
       succeeded(verifyArray(op, "the global scale of " + operand.name,
                             operand.globalScale, rank, isF32, "f32"))));
}

LogicalResult fp8gemm::verifyPackedPair(Operation *op,
                                        const MatmulOperand &tokens,
                                        const MatmulOperand &weights) {
  Type element = tokens.getElement();
  auto refuse = [&] {
    return op->emitOpError()
           << tokens.name << " holds " << element << " and " << weights.name
           << " holds " << weights.getElement() << ", but ";
  };
  if (tokens.packed) {
    if (tokens.isRepacked() || weights.isRepacked())
      return refuse() << "a repacked operand needs activations of bf16 or f16";
    if (element.isInteger() || weights.packed != element ||
        weights.block != tokens.block)
      return refuse()
             << "4-bit activations need both to be MXFP4, or both NVFP4";
    return success();
  }
  if (tokens.metadata)
    return refuse() << "with a sparse operand both must have 8 bits";
  if (element.isFloat(16) || (element.isFloat(8) && weights.takesFp8()))
    return success();
  return refuse() << "weights of this format with blocks that span "
                  << weights.block.getK() << " of K need activations of bf16"
                  << (weights.takesFp8() ? ", f16 or FP8" : " or f16");
}
