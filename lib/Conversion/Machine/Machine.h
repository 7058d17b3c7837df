//===- Machine.h - Idioms of the machine level ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_MACHINE_MACHINE_H
#define FP8GEMM_LIB_CONVERSION_MACHINE_MACHINE_H

#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm {

/// The kernel in which `b` inserts.
KernelOp getKernel(ImplicitLocOpBuilder &b);
/// Whether the target of the module around `op` has TMA.
bool hasTma(Operation *op);

Int getThreadId(ImplicitLocOpBuilder &b);
Int getLaneId(ImplicitLocOpBuilder &b);
Int getWarpId(ImplicitLocOpBuilder &b);
Int getCtaId(ImplicitLocOpBuilder &b);
/// The CTA's rank in its cluster.
Int getClusterRank(ImplicitLocOpBuilder &b, int64_t clusterSize);

/// Runs `body` in one lane of the warp.
void emitElected(ImplicitLocOpBuilder &b, function_ref<void()> body);
/// Orders the memory accesses of the warp's lanes.
void syncWarp(ImplicitLocOpBuilder &b);
/// Waits for all threads of the cluster, and orders their accesses.
void syncCluster(ImplicitLocOpBuilder &b);
/// Orders the thread's accesses to shared memory before later ones by TMA and
/// the tensor cores, which use another proxy.
void fenceAsyncProxy(ImplicitLocOpBuilder &b);
/// With dependent launch, a kernel may start before the previous one has ended,
/// and must call this before it touches global memory.
void awaitPreviousKernel(ImplicitLocOpBuilder &b);
/// Lets the next kernel start, which waits for our end in its turn.
void releaseNextKernel(ImplicitLocOpBuilder &b);
/// Stops the GPU, and leaves the runtime a message in which each `{}` stands
/// for the next of up to four signed `values`. CUDA's own assertion is a call,
/// and ptxas serializes the WGMMAs of any kernel that holds one.
void emitTrap(ImplicitLocOpBuilder &b, StringRef message, ValueRange values);
/// The hint with which L2 evicts a copy's lines before others.
Value getEvictFirstPolicy(ImplicitLocOpBuilder &b);
/// The value that the lane `source` names has; all lanes must call this.
Value shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind, Value value,
              int64_t source);
Value shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind, Value value,
              Int source);

/// The last index that `holds`, by a binary search with no branches. It holds
/// from 0 up to some index below `bound`, and for none after that.
Int findLast(ImplicitLocOpBuilder &b, int64_t bound,
             function_ref<Int(Int)> holds);

/// The address of a variable of each thread, which LLVM will keep in a
/// register. It is zero when the kernel starts.
Value declareVariable(ImplicitLocOpBuilder &b, Type type);
/// The same for an i32, which is set to zero here.
Value declareCounter(ImplicitLocOpBuilder &b);
/// The i32 that a variable, or any other address, holds.
Int loadInt(ImplicitLocOpBuilder &b, Value address);

Value addBytes(ImplicitLocOpBuilder &b, Value pointer, Value bytes);
/// The address that `pointer` has in the shared memory of CTA `rank`.
Value mapToCta(ImplicitLocOpBuilder &b, Value pointer, Value rank);
/// Of floats or of integers, or of vectors of them.
Value addScalars(ImplicitLocOpBuilder &b, Value x, Value y);
Value packVector(ImplicitLocOpBuilder &b, ValueRange scalars);
SmallVector<Value> unpackVector(ImplicitLocOpBuilder &b, Value vector);
/// Loads `count` adjacent scalars at once, from an address aligned to their
/// size.
SmallVector<Value> loadScalars(ImplicitLocOpBuilder &b, Type type,
                               Value address, int64_t count);
/// ldmatrix of two or four matrices of 8 rows of 16 bytes. Lane l gives the
/// address of row l % 8 of matrix l / 8, and gets a word of each.
SmallVector<Value> loadMatrices(ImplicitLocOpBuilder &b, Value address,
                                int64_t count,
                                NVVM::MMALayout layout = NVVM::MMALayout::row);
/// LLVM has no 8-bit floats, and holds them as i8.
Type getStorageType(Type element);

/// Where a scale lies in a matrix of packed or swizzled ones.
struct ScaleLocation {
  ScaleLocation(ScaleLayout layout, Int dataRow, Int block);

  /// The entry, and the byte within it.
  Int row, column, byte;
};
/// Of a row's word of scales within a swizzled tile.
Int getWordOffset(Int row);

/// A matrix argument of the kernel, or a view of one.
class Matrix {
public:
  Matrix(ImplicitLocOpBuilder &b, Value view);

  Type getElementType() const;
  /// Whether the view's rows are the argument's columns.
  bool isTransposed() const { return transposed; }
  Matrix transpose() const;
  /// Where the view is clipped, if it is.
  Int getSize(int64_t dimension) const;
  Int getStride(int64_t dimension) const;
  bool isClipped(int64_t dimension) const {
    return static_cast<bool>(ends[dimension]);
  }
  Int contains(Int row, Int column) const;
  Value getAddress(ArrayRef<Int> indices) const;
  Value getAddress(Int row, Int column) const {
    return getAddress({row, column});
  }
  /// The address of the element that is nearest to `[row, column]`.
  Value getClampedAddress(Int row, Int column) const;

  /// Whether it is the caller's, and no kernel of this call has written it.
  Int isUnwritten() const;

  // For TMA, which sees neither clipping nor transposing.
  Int isAligned() const;
  Value getTensorMap(int64_t boxRows, int64_t boxColumns,
                     bool unswizzled = false) const;
  SmallVector<Value> getCoordinates(Value row, Value column) const;

private:
  int64_t getArgumentDimension(int64_t dimension) const;

  ImplicitLocOpBuilder &b;
  Value argument;
  bool transposed = false;
  /// Null unless the view is one group of `argument`.
  Value group;
  std::array<Value, 3> ends;
  /// Null unless the view is one of scales that are not plain.
  mutable UnpackOp unpack;
};

/// Gives each group of `arguments`, if they have groups, an equal share of the
/// grid. Returns this CTA's matrices and its number within their share.
std::pair<std::vector<Matrix>, Int> shareOutGroups(ImplicitLocOpBuilder &b,
                                                   ValueRange arguments);

/// An array of mbarriers in shared memory.
class Barriers {
public:
  Barriers() = default;
  /// Allocates and initializes the barriers in front of `roles`.
  Barriers(WarpGroupsOp roles, int64_t count, Value arrivals);

  Value get(ImplicitLocOpBuilder &b, Int index) const;

private:
  Value base;
};

/// Waits for all math groups of `roles`.
void syncMathGroups(ImplicitLocOpBuilder &b, WarpGroupsOp roles);

void arrive(ImplicitLocOpBuilder &b, Value barrier);
/// Arrives, and keeps the phase open until copies have delivered `bytes`.
void arriveExpecting(ImplicitLocOpBuilder &b, Value barrier, int64_t bytes);
/// Waits until the phase of this parity has completed.
void awaitPhase(ImplicitLocOpBuilder &b, Value barrier, Value parity);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MACHINE_MACHINE_H
