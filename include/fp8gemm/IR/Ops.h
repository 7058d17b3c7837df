//===- Ops.h - The ops of every level ---------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_OPS_H
#define FP8GEMM_IR_OPS_H

#include "fp8gemm/IR/Dialect.h"
#include "fp8gemm/IR/SizeRelation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <array>

namespace mlir::fp8gemm {

class MoeOp;

/// A kernel repeats them for each of a thread's elements.
constexpr size_t kMaxEpilogueOps = 1024;

/// FP8 and int8.
bool isQuantizedElement(Type type);
/// Those, and the 16-bit floats.
bool isOperandElement(Type type);
/// The types of 4 bits, of which a byte holds two.
bool isPackedElement(Type type);
bool isScaleElement(Type type);
bool isResultElement(Type type);
/// The least and the largest finite value of a type of 4 or 8 bits.
std::pair<float, float> getRange(Type type);
/// i32 and i64.
bool isIndexElement(Type type);
/// Whether a kernel's argument may hold `type`.
bool isMatrixElement(Type type);

/// The dimensions of a tensor's rows and columns, which may follow its groups.
inline int64_t getRowDimension(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getRank() - 2;
}
inline int64_t getColumnDimension(Value tensor) {
  return getRowDimension(tensor) + 1;
}

inline int64_t getDimension(Axis axis) { return axis == Axis::Rows ? 0 : 1; }
inline int64_t getDimension(Value tensor, Axis axis) {
  return getRowDimension(tensor) + getDimension(axis);
}
/// Whether an input of the epilogue is an f32, which a kernel takes by value.
inline bool isNumber(Value input) { return input.getType().isF32(); }
/// Whether an input of the epilogue is the same all along `axis`.
inline bool isBroadcast(Value input, Axis axis) {
  return cast<ShapedType>(input.getType())
             .getDimSize(getDimension(input, axis)) == 1;
}

/// Whether the operand has scales that must be applied in the main loop.
inline bool variesAlongK(BlockAttr block) {
  return block && block.getK() != kWholeExtent;
}

/// Null until the tile has been given to threads.
inline RegisterLayoutAttr getLayout(RankedTensorType tile) {
  return dyn_cast_or_null<RegisterLayoutAttr>(tile.getEncoding());
}

/// Whether a group may start at any row.
inline bool isUnaligned(std::optional<Grouping> grouping) {
  return grouping == Grouping::Counts || grouping == Grouping::Ends ||
         grouping == Grouping::PerRow;
}

/// Whether the groups' values are an id for each row.
inline bool hasRowIds(std::optional<Grouping> grouping) {
  return grouping == Grouping::RowIds || grouping == Grouping::PerRow;
}

/// The scales of a matrix, or of a stack of matrices.
struct Scales {
  TypedValue<RankedTensorType> tensor;
  BlockAttr block;
  ScaleLayout layout;
  /// The elements in each column of the data.
  int64_t packing = 1;

  bool arePowersOfTwo() const;
  /// The rows that share one stored entry, or `kWholeExtent`.
  int64_t getRowsPerEntry() const {
    return layout == ScaleLayout::Plain ? block.getRows() : 1;
  }
  /// The entries of `tensor` along an axis: `count` for each `span` of the
  /// data.
  struct Pitch {
    int64_t span, count;
  };
  Pitch getPitch(Axis axis) const;
  /// The test for the elements that the layout takes, and their names.
  std::pair<bool (*)(Type), StringRef> getLegalElements() const;
};

/// One of the two operands of a matmul, which the compiler treats alike.
struct MatmulOperand {
  /// "A" or "B".
  StringRef name;
  TypedValue<RankedTensorType> data;
  /// Null unless the operand is sparse.
  TypedValue<RankedTensorType> metadata;
  /// Null, like `block`, if the operand has no scales.
  TypedValue<RankedTensorType> scale;
  BlockAttr block;
  Layout layout;
  ScaleLayout scaleLayout;

  /// Null unless each byte of `data` holds two elements of this type.
  Type packed = nullptr;
  TypedValue<RankedTensorType> globalScale = nullptr;
  /// Whether the scales are `bounded`. Their layout is then plain.
  bool isBounded = false;

  Type getElement() const {
    return packed ? packed : data.getType().getElementType();
  }
  /// The elements in each column of `data`.
  int64_t getPacking() const { return packed ? 2 : 1; }
  bool isRepacked() const { return scaleLayout == ScaleLayout::Repacked; }
  /// What one element of a packed operand's `scale` covers, which may be a
  /// word.
  BlockAttr getStoredBlock() const;
  /// Of a dense operand. It may be dynamic.
  int64_t getK() const;
  Scales getScales() const { return {scale, block, scaleLayout, getPacking()}; }
  /// What one global scale covers; null if there is none.
  BlockAttr getGlobalBlock() const;
  /// Whether FP8 activations can multiply it.
  bool takesFp8() const;
  /// Sets `scaleLayout` and `isBounded` as an op states them.
  MatmulOperand withLayout(std::optional<ScaleLayout> stated) const;
};

/// A tensor or matrix type with its rows and columns exchanged; any other type
/// as it is.
Type transposeType(Type type);
/// The type of one group of a matrix of rank 3; any other type as it is.
Type getGroupType(Type type);
/// Whether a view of a matrix goes through a `matrix.take`.
bool isIndirect(Value view);
/// The types of the tiles in one slot of a channel.
SmallVector<Type> getTileTypes(Type channel);

} // namespace mlir::fp8gemm

#define GET_OP_CLASSES
#include "fp8gemm/IR/ProblemOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/HostOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/MatrixOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/TileOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/RegisterOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/AsyncOps.h.inc"
#define GET_OP_CLASSES
#include "fp8gemm/IR/MachineOps.h.inc"

#endif // FP8GEMM_IR_OPS_H
