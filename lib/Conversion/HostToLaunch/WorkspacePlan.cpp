//===- WorkspacePlan.cpp - Where each buffer lies -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostToLaunch/WorkspacePlan.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Null for a buffer of the function itself.
static Region *findVariant(Operation *buffer) {
  Region *region = buffer->getParentRegion();
  while (region && !isa<DispatchOp>(region->getParentOp()))
    region = region->getParentRegion();
  return region;
}

/// It only decides which bin fits best. A copy under an `scf.if` is seldom
/// made.
static double guessBytes(WorkspaceOp buffer) {
  if (buffer->getParentOfType<scf::IfOp>())
    return 0;
  constexpr int64_t kUsualSize = 4096;
  double bytes = getByteWidth(buffer.getType().getElementType());
  for (int64_t size : buffer.getType().getShape())
    bytes *= ShapedType::isDynamic(size) ? kUsualSize : size;
  return bytes;
}

void WorkspacePlan::add(WorkspaceOp buffer, const Expression &bytes) {
  buffers[buffer].bytes = bytes;
}

void WorkspacePlan::addKernel(ArrayRef<Operation *> used) {
  for (Operation *op : used) {
    Buffer &buffer = buffers[op];
    buffer.last = kernels;
    if (buffer.first < 0)
      buffer.first = kernels;
  }
  ++kernels;
}

/// A kernel writes only after the previous one has ended, so a bin is free for
/// the kernel after its last user.
void WorkspacePlan::assign(Region *variant) {
  auto pending = llvm::filter_to_vector(
      llvm::make_first_range(buffers), [&](Operation *op) {
        return buffers[op].first >= 0 && findVariant(op) == variant;
      });
  auto guess = [](Operation *op) { return guessBytes(cast<WorkspaceOp>(op)); };
  llvm::stable_sort(
      pending, [&](Operation *x, Operation *y) { return guess(x) > guess(y); });

  // The largest go first, each into the first bin that is free while it lives.
  SmallVector<SmallVector<Operation *>> bins;
  for (Operation *op : pending) {
    auto isApart = [&, own = buffers[op]](Operation *other) {
      return buffers[other].last < own.first || own.last < buffers[other].first;
    };
    auto *bin = llvm::find_if(bins, [&](ArrayRef<Operation *> tenants) {
      return llvm::all_of(tenants, isApart);
    });
    (bin == bins.end() ? bins.emplace_back() : *bin).push_back(op);
  }

  SmallVector<Expression> ahead = {getBytes()};
  for (ArrayRef<Operation *> bin : bins) {
    SmallVector<Expression> sizes;
    llvm::StringSet<> known;
    for (Operation *op : bin) {
      offsets[op] = Expression::join("add", ahead);
      if (known.insert(buffers[op].bytes.str()).second)
        sizes.push_back(buffers[op].bytes);
    }
    ahead.push_back(Expression::join("max", sizes));
  }
  ends[variant] = Expression::join("add", ahead);
}

void WorkspacePlan::assign() {
  assign(nullptr);
  for (Operation *op : llvm::make_first_range(buffers))
    if (!ends.contains(findVariant(op)))
      assign(findVariant(op));
}
