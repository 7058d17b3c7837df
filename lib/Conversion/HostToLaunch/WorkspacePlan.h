//===- WorkspacePlan.h - Where each buffer lies -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_HOSTTOLAUNCH_WORKSPACEPLAN_H
#define FP8GEMM_CONVERSION_HOSTTOLAUNCH_WORKSPACEPLAN_H

#include "HostToLaunch/Expression.h"
#include "fp8gemm/IR/Ops.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::fp8gemm {

/// Lays out a function's buffers in its one workspace. Their sizes are known
/// only in a call, so buffers that are never live together take turns in a bin,
/// which is as large as the largest of them.
///
/// The buffers of a dispatch's variant lie behind those of the function itself.
class WorkspacePlan {
public:
  /// `bytes` is 0 in a call that does not need the buffer.
  void add(WorkspaceOp buffer, const Expression &bytes);
  /// Notes the next kernel, which reads or writes these buffers.
  void addKernel(ArrayRef<Operation *> used);
  /// Until then, all offsets and sizes are 0.
  void assign();

  Expression getOffset(WorkspaceOp buffer) const {
    return offsets.lookup(buffer);
  }
  /// Of the function's own buffers, and of any in `variant`.
  Expression getBytes(Region *variant = nullptr) const {
    return ends.lookup(ends.contains(variant) ? variant : nullptr);
  }

private:
  struct Buffer {
    Expression bytes;
    /// The first and the last kernel that use it.
    int64_t first = -1, last = -1;
  };
  void assign(Region *variant);

  llvm::MapVector<Operation *, Buffer> buffers;
  int64_t kernels = 0;
  DenseMap<Operation *, Expression> offsets;
  DenseMap<Region *, Expression> ends;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_HOSTTOLAUNCH_WORKSPACEPLAN_H
