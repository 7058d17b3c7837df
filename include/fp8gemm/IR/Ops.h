//===- Ops.h - The ops of every level ---------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_OPS_H
#define FP8GEMM_IR_OPS_H

#include "fp8gemm/IR/Dialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <array>

namespace mlir::fp8gemm {

bool isOperandElement(Type type);
bool isScaleElement(Type type);
bool isResultElement(Type type);

/// One of the two operands of a matmul, which the compiler treats alike.
struct Factor {
  /// "A" or "B".
  StringRef name;
  TypedValue<RankedTensorType> data;
  /// Null, like `block`, if the operand has no scales.
  TypedValue<RankedTensorType> scale;
  BlockAttr block;
  Layout layout;
};

/// The transpose of a tensor type of rank 2; any other type as it is.
Type transposeType(Type type);
/// The types of the tiles in one slot of a channel.
SmallVector<Type> getTileTypes(Type channel);

} // namespace mlir::fp8gemm

#define GET_OP_CLASSES
#include "fp8gemm/IR/ProblemOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/HostOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/TileOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/WarpGroupOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/MachineOps.h.inc"

#endif // FP8GEMM_IR_OPS_H
