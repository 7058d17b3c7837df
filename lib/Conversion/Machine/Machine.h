//===- Machine.h - Idioms of the machine level ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_MACHINE_MACHINE_H
#define FP8GEMM_LIB_CONVERSION_MACHINE_MACHINE_H

#include "Machine/Matrix.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::fp8gemm {

/// The kernel in which `b` inserts.
KernelOp getKernel(ImplicitLocOpBuilder &b);
/// Whether the target of the module around `op` has TMA. It is for the copy
/// lowerings; the functions below choose all other instructions by it.
bool hasTma(Operation *op);

Int getThreadId(ImplicitLocOpBuilder &b);
Int getLaneId(ImplicitLocOpBuilder &b);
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
/// The same for mbarriers that the thread has initialized.
void fenceBarrierInit(ImplicitLocOpBuilder &b);
/// Whether the barrier has completed the phase. It may wait a while for that.
Int testPhase(ImplicitLocOpBuilder &b, Value barrier, Value parity);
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
/// The value that the lane `source` names has; all lanes must call this. With a
/// `width`, each run of so many lanes acts as a warp.
Value shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind, Value value,
              int64_t source, int64_t width = kWarpSize);
Value shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind, Value value,
              Int source, int64_t width = kWarpSize);

/// Gives each lane the combination of `carry` and the values up to its own.
Int scanWarp(ImplicitLocOpBuilder &b, Int value, Int carry,
             function_ref<Int(Int, Int)> combine);

/// The last index that `holds`, by a binary search with no branches. It holds
/// from 0 up to some index below `bound`, and for none after that.
Int findLast(ImplicitLocOpBuilder &b, int64_t bound,
             function_ref<Int(Int)> holds);

Int loadInt(ImplicitLocOpBuilder &b, Value address);

Value addBytes(ImplicitLocOpBuilder &b, Value pointer, Value bytes);
/// The address that `pointer` has in the shared memory of CTA `rank`.
Value mapToCta(ImplicitLocOpBuilder &b, Value pointer, Value rank);
/// Of floats or of integers, or of vectors of them.
Value addScalars(ImplicitLocOpBuilder &b, Value x, Value y);
Value packVector(ImplicitLocOpBuilder &b, ValueRange scalars);
SmallVector<Value> unpackVector(ImplicitLocOpBuilder &b, Value vector);
/// The scalars in an i32, from its lowest bits on, and the reverse.
SmallVector<Value> splitWord(ImplicitLocOpBuilder &b, Value word, Type element);
Value joinWord(ImplicitLocOpBuilder &b, ValueRange scalars);
/// `prmt`: each of the selector's four low nibbles picks one of the eight
/// bytes, or with its top bit fills a byte with that one's sign.
Int permuteBytes(ImplicitLocOpBuilder &b, Value low, Value high,
                 Value selector);
/// A constant that stays in a register. An instruction has room for only one,
/// and ptxas would set up any other again before each use.
Int holdConstant(ImplicitLocOpBuilder &b, Value word);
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

/// The low and the high byte of an i16, and the reverse.
std::array<Value, 2> splitBytes(ImplicitLocOpBuilder &b, Value pair);
Value joinBytes(ImplicitLocOpBuilder &b, Value low, Value high);
/// A vector of the scalars, in which bytes are joined as i16.
Value packPairs(ImplicitLocOpBuilder &b, ArrayRef<Value> scalars);

/// Waits for all warps of the role in which `b` inserts.
void syncRole(ImplicitLocOpBuilder &b);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_MACHINE_MACHINE_H
