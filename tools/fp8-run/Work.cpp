//===- Work.cpp - One op of any kind, and what is printed of it -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Work.h"

#include "Groups.h"
#include "Indexing.h"
#include "Sparsity.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "llvm/Support/Format.h"

using namespace mlir::fp8gemm;
using llvm::FailureOr;
using llvm::outs;

namespace fp8gemm::run {

bool isWork(mlir::Operation &op) {
  return llvm::isa<MatmulOp, MoeOp, QuantizeOp, PackScalesOp, CompressOp,
                   MapOp>(op);
}

FailureOr<Work> readWork(mlir::Operation *op, SizeRequests &sizes) {
  if (auto matmul = llvm::dyn_cast<MatmulOp>(op))
    return readWorkload(matmul, sizes);
  if (auto layer = llvm::dyn_cast<MoeOp>(op))
    return readLayer(layer, sizes);
  return readConversion(op, sizes);
}

int64_t getM(const Work &work) {
  if (const auto *workload = std::get_if<Workload>(&work))
    return workload->m;
  const auto *layer = std::get_if<Layer>(&work);
  return layer ? layer->m : 0;
}

Comparison check(const Work &work, const std::vector<Matrix> &arguments,
                 const std::vector<Matrix> &outputs, uint64_t seed) {
  const auto *workload = std::get_if<Workload>(&work);
  if (workload && (workload->gather || workload->scatter))
    return compareIndexed(*workload, arguments, outputs, {seed});
  return std::visit(
      [&](const auto &each) {
        return compare(each, arguments, outputs, {seed});
      },
      work);
}

static void printOwnSizes(const Workload &workload) {
  outs() << "M=" << workload.m << " N=" << workload.n << " K=" << workload.k;
  if (workload.groups.kind != GroupKind::None)
    outs() << " G=" << workload.groups.count;
}

static void printOwnSizes(const Layer &layer) {
  outs() << "T=" << layer.m << " E=" << layer.experts << " H=" << layer.hidden
         << " I=" << layer.width << " k=" << layer.topK;
}

static void printOwnSizes(const Conversion &conversion) {
  const runtime::Tensor &shape = conversion.shapes[conversion.getOutputs()[0]];
  outs() << conversion.op->getName().stripDialect() << " to "
         << mlir::fp8gemm::formatShape(
                llvm::ArrayRef(shape.sizes).take_front(shape.rank));
}

void printSizes(const Work &work) {
  std::visit([](const auto &each) { printOwnSizes(each); }, work);
}

void printGroups(const Work &work, const std::vector<Matrix> &arguments) {
  if (!std::holds_alternative<Workload>(work) ||
      !std::get<Workload>(work).groups.values)
    return;
  const auto &workload = std::get<Workload>(work);
  constexpr int64_t kMaxPrinted = 16;
  bool alongK = workload.groups.kind == GroupKind::AlongK;
  std::vector<int64_t> sizes(workload.groups.count);
  for (const Segment &segment : findSegments(workload, arguments))
    sizes[segment.group] += alongK ? segment.getK() : segment.getRows();
  outs() << "  " << (alongK ? "K" : "rows") << " of each group:";
  for (int64_t size : llvm::ArrayRef(sizes).take_front(kMaxPrinted))
    outs() << " " << size;
  outs() << (workload.groups.count > kMaxPrinted ? " ...\n" : "\n");
}

void printAccuracy(const Work &work, const Comparison &comparison,
                   uint64_t seed) {
  if (std::holds_alternative<Conversion>(work)) {
    outs() << "  correct in every element\n";
    return;
  }
  const auto *workload = std::get_if<Workload>(&work);
  bool areAllFinite = workload && !workload->region;
  outs() << llvm::format("  correct: relative error %.2e", comparison.error);
  if (comparison.bound)
    outs() << llvm::format(" (bound %.2e)", *comparison.bound);
  else
    outs()
        << " (too few outputs to bound it; each one is within its own bound)";
  if (!comparison.sampled)
    outs() << " over all rows\n";
  else
    outs() << " over a sample of " << comparison.rows.size()
           << " rows, with the first and the last (seed " << seed
           << (areAllFinite ? "); all rows are finite\n" : ")\n");
}

/// Counts only what the groups ask for.
static void printOwnSpeed(const Workload &workload,
                          const std::vector<Matrix> &arguments,
                          double microseconds) {
  auto countBytes = [&](const Operand &operand, int64_t rows, int64_t sizeK) {
    int64_t bytes =
        rows * sizeK * getElementBytes(arguments[operand.data].type);
    if (operand.metadata)
      bytes = rows * countKeptColumns(sizeK) +
              countBlocks(rows, kSparseTileRows) * countMetadataColumns(sizeK);
    if (operand.scale)
      bytes += countBlocks(rows, operand.blockRows) *
               countBlocks(sizeK, operand.blockK) *
               getElementBytes(arguments[*operand.scale].type);
    return bytes;
  };
  int64_t bytesPerOutput = getElementBytes(arguments[workload.result].type);
  if (workload.accumulate)
    bytesPerOutput *= 2;

  double operations = 0, bytes = 0;
  for (const Segment &segment : findSegments(workload, arguments)) {
    int64_t outputs = segment.getRows() * workload.n, sizeK = segment.getK();
    operations +=
        2 * static_cast<double>(segment.getRows() * workload.getRowsOfB()) *
        static_cast<double>(sizeK);
    bytes += static_cast<double>(
        countBytes(workload.a, segment.getRows(), sizeK) +
        countBytes(workload.b, workload.getRowsOfB(), sizeK) +
        outputs * bytesPerOutput);
  }
  outs() << llvm::format("  %.2f µs, %.1f TFLOPS, %.0f GB/s\n", microseconds,
                         operations / microseconds / 1e6,
                         bytes / microseconds / 1e3);
}

static void printOwnSpeed(const Layer &layer, const std::vector<Matrix> &,
                          double microseconds) {
  outs() << llvm::format("  %.2f µs, %.0f tokens a millisecond\n", microseconds,
                         static_cast<double>(layer.m) * 1e3 / microseconds);
}

static void printOwnSpeed(const Conversion &,
                          const std::vector<Matrix> &arguments,
                          double microseconds) {
  double bytes = 0;
  for (const Matrix &matrix : arguments)
    bytes += static_cast<double>(matrix.getByteSize());
  outs() << llvm::format("  %.2f µs, %.0f GB/s\n", microseconds,
                         bytes / microseconds / 1e3);
}

void printSpeed(const Work &work, const std::vector<Matrix> &arguments,
                double microseconds) {
  std::visit(
      [&](const auto &each) { printOwnSpeed(each, arguments, microseconds); },
      work);
}

} // namespace fp8gemm::run
