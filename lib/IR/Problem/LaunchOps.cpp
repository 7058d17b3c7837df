//===- LaunchOps.cpp - Compiled functions in a larger program -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/LaunchOps.h"

#include "Syntax.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/LaunchOps.cpp.inc"

/// Which arguments it takes shows only once it is compiled.
static LogicalResult verifyCallee(Operation *op, FlatSymbolRefAttr name,
                                  SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(op, name);
  if (!callee || callee.isExternal())
    return op->emitOpError()
           << "needs " << name << " to be a func.func with a body";
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!getWorkspace().getType().getLayout().isIdentity())
    return emitOpError("needs a workspace without gaps");
  return verifyCallee(*this, getCalleeAttr(), symbols);
}

LogicalResult
WorkspaceBytesOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyCallee(*this, getCalleeAttr(), symbols);
}
