//===- DescriptionBounds.cpp - A description's size, beforehand -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The true sizes are known only once every kernel of the module is lowered,
// which may take a minute. These bounds follow what materialize-abi does with
// each op, without its folding.
//
//===----------------------------------------------------------------------===//

#include "DescriptionBounds.h"

#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Target/Scheduling.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// For each term of its operands' longest formula.
static constexpr uint64_t kLaunchBytes = 8 << 10;
/// A precondition mentions a formula up to four times.
static constexpr uint64_t kCheckBytesPerTerm = 4 * 24;
static constexpr uint64_t kCheckBytes = 256;
/// JSON escapes a control character as six.
static constexpr uint64_t kBytesPerCharacter = 6;
/// Far past every limit, and far from an overflow.
static constexpr uint64_t kManyTerms = 1 << 20;

/// Any operand that the copy engine reads may need a copy first.
static uint64_t boundLaunches(MatmulOp op, const Target &target) {
  return 3 + (op.getAMetadata() || op.getBMetadata() ? 1 : 0) +
         (appliesScalesInMma(op, target) ? 2 : 0) + (op.getSoftmax() ? 2 : 0);
}

/// The peak of a block that may pass a tile is cleared and found beforehand.
static uint64_t boundLaunches(QuantizeOp op) {
  bool findsPeaks = op.getBlock().getRows() == kWholeExtent ||
                    op.getBlock().getK() == kWholeExtent;
  return 1 + (op.getGroups() ? 1 : 0) + (findsPeaks ? 2 : 0);
}

namespace {
class Tally {
public:
  explicit Tally(const Target &target) : target(target) {}

  /// `guardTerms` are those of the conditions around `region`.
  void add(Region &region, uint64_t guardTerms);
  DescriptionBounds finish(bool keepsOneVariant);

private:
  uint64_t getTerms(Value value) const { return terms.lookup_or(value, 1); }
  uint64_t countResultTerms(Operation *op) const;
  void addProblem(DestinationStyleOpInterface op);
  void addChecks(Operation *op, uint64_t formulaTerms);
  void addFormula(Operation *op, uint64_t guardTerms);

  const Target &target;
  DescriptionBounds bounds;
  DenseMap<Value, uint64_t> terms;
  uint64_t longestOperand = 1;
  bool hasVariants = false;
};
} // namespace

uint64_t Tally::countResultTerms(Operation *op) const {
  uint64_t sum = 0;
  for (Value operand : op->getOperands())
    sum = std::min(sum + getTerms(operand), kManyTerms);
  return TypeSwitch<Operation *, uint64_t>(op)
      .Case([&](tensor::DimOp dim) { return getTerms(dim.getSource()); })
      .Case([&](tensor::ExpandShapeOp view) {
        return sum + view.getType().getRank();
      })
      .Case([&](tensor::CollapseShapeOp view) {
        // The stride is that of the first dimension with several elements.
        uint64_t merged =
            view.getSrcType().getRank() - view.getResultType().getRank() + 1;
        return sum * std::min(merged * merged, kManyTerms);
      })
      .Default(std::max<uint64_t>(sum, 1));
}

void Tally::addProblem(DestinationStyleOpInterface op) {
  bounds.launches +=
      TypeSwitch<Operation *, uint64_t>(op)
          .Case([&](MatmulOp matmul) { return boundLaunches(matmul, target); })
          .Case([](QuantizeOp quantize) { return boundLaunches(quantize); })
          .Default(uint64_t(1));
  for (Value operand : op->getOperands()) {
    bounds.operands += getTerms(operand);
    longestOperand = std::max(longestOperand, getTerms(operand));
  }
  for (auto [result, init] : llvm::zip(op->getResults(), op.getDpsInits()))
    terms[result] = getTerms(init);
  if (auto matmul = dyn_cast<MatmulOp>(*op); matmul && !matmul.getSchedule())
    hasVariants |=
        matmul.getA().getType().isDynamicDim(getRowDimension(matmul.getA()));
}

void Tally::addChecks(Operation *op, uint64_t formulaTerms) {
  uint64_t checks =
      TypeSwitch<Operation *, uint64_t>(op)
          .Case([&](cf::AssertOp assertion) {
            bounds.bytes += assertion.getMsg().size() * kBytesPerCharacter;
            return 1;
          })
          .Case([](tensor::EmptyOp empty) { return empty->getNumOperands(); })
          .Case<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(
              [](auto view) { return view.getSrcType().getRank(); })
          .Default(uint64_t(0));
  bounds.checks += checks;
  bounds.bytes += checks * (kCheckBytes + formulaTerms * kCheckBytesPerTerm);
}

void Tally::addFormula(Operation *op, uint64_t guardTerms) {
  uint64_t own = std::min(countResultTerms(op), kManyTerms);
  // An empty tensor becomes an argument, with sizes of its own.
  if (!isa<tensor::EmptyOp>(op))
    for (Value result : op->getResults())
      terms[result] = own;
  uint64_t guarded = guardTerms + own;
  if (guarded > bounds.terms) {
    bounds.terms = guarded;
    bounds.longest = op;
  }
  addChecks(op, guarded);
  for (Region &branch : op->getRegions())
    add(branch, guarded);
}

/// Any other op is refused later, or is of a level that has no limits here.
void Tally::add(Region &region, uint64_t guardTerms) {
  for (Operation &op : region.getOps()) {
    if (isa<MatmulOp, QuantizeOp, PackScalesOp, CompressOp>(op))
      addProblem(cast<DestinationStyleOpInterface>(op));
    else if (isa<TransposedOp, tensor::DimOp, tensor::EmptyOp,
                 tensor::ExpandShapeOp, tensor::CollapseShapeOp, cf::AssertOp,
                 scf::IfOp>(op) ||
             isa_and_present<arith::ArithDialect>(op.getDialect()))
      addFormula(&op, guardTerms);
  }
}

DescriptionBounds Tally::finish(bool keepsOneVariant) {
  uint64_t variants = hasVariants && !keepsOneVariant ? kMaxVariants : 1;
  // An address in the workspace spells out the sizes of all that precedes it.
  uint64_t launchBytes = kLaunchBytes * (1 + bounds.launches / 6);
  bounds.bytes += bounds.launches * variants * longestOperand * launchBytes;
  return bounds;
}

DescriptionBounds fp8gemm::boundDescription(func::FuncOp function,
                                            const Target &target,
                                            bool keepsOneVariant) {
  Tally tally(target);
  tally.add(function.getBody(), /*guardTerms=*/0);
  DescriptionBounds bounds = tally.finish(keepsOneVariant);
  // A launch's bytes have room for a name of the usual length.
  if (size_t length = function.getName().size(); length > kCheckBytes)
    bounds.bytes += length * kBytesPerCharacter;
  return bounds;
}
