//===- Chain.cpp - Check a function of several ops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Chain.h"

#include "Values.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/Format.h"

#include <numeric>
#include <set>

using namespace mlir;
using llvm::outs;

namespace fp8gemm::run {

/// An op may get another schedule in the whole function than alone. Its sums
/// then differ in their last bits, and a few round to another FP8 value.
static constexpr double kAgreementBound = 0.02;

namespace {

/// One op in a function of its own.
struct Step {
  explicit Step(Operation *original);

  OwningOpRef<func::FuncOp> function;
  Operation *op = nullptr;
  /// What the original has in place of each argument.
  SmallVector<Value> operands;
};

class Chain {
public:
  Chain(const Runner &runner, SizeRequests &sizes, size_t opCount)
      : runner(runner), sizes(sizes), opCount(opCount) {}

  LogicalResult runStep(Operation *original);
  LogicalResult runWhole(func::FuncOp function, Call &call);

  /// The M of each op that has variants.
  std::set<int64_t> rowCounts;

private:
  FailureOr<Work> read(Step &step);

  const Runner &runner;
  SizeRequests &sizes;
  Values values;
  size_t opCount, opsRun = 0;
};

} // namespace

Step::Step(Operation *original) {
  auto writer = cast<DestinationStyleOpInterface>(original);
  OpBuilder b(original->getContext());
  function = func::FuncOp::create(
      original->getLoc(), original->getParentOfType<func::FuncOp>().getName(),
      b.getFunctionType({}, {}));
  Block *body = function->addEntryBlock();
  b.setInsertionPointToEnd(body);
  op = b.clone(*original);
  IRMapping inputs;
  for (OpOperand &use : original->getOpOperands()) {
    Value argument =
        writer.isDpsInit(&use) ? nullptr : inputs.lookupOrNull(use.get());
    if (!argument) {
      argument = body->addArgument(use.get().getType(), use.get().getLoc());
      operands.push_back(use.get());
    }
    if (!writer.isDpsInit(&use))
      inputs.map(use.get(), argument);
    op->setOperand(use.getOperandNumber(), argument);
  }
  func::ReturnOp::create(b, op->getLoc(), op->getResults());
  function->setType(
      b.getFunctionType(body->getArgumentTypes(), op->getResultTypes()));
}

/// The sizes that earlier ops have chosen count as static ones.
FailureOr<Work> Chain::read(Step &step) {
  int64_t rowDivisor = 1, columnDivisor = 1;
  for (auto [argument, operand] :
       llvm::zip(step.function->getArguments(), step.operands)) {
    auto type = dyn_cast<RankedTensorType>(operand.getType());
    if (const Matrix *known = values.find(operand); known && type) {
      argument.setType(type.clone(
          ArrayRef(known->shape.sizes).take_front(known->shape.rank)));
    } else if (type) {
      for (auto [i, divisor] :
           llvm::enumerate(llvm::reverse(Values::getDivisors(operand)))) {
        int64_t &common = i == 0 ? columnDivisor : rowDivisor;
        common = std::lcm(common, divisor);
      }
    }
  }
  SizeRequests fitted = sizes;
  for (auto [request, divisor] : llvm::zip(
           fitted, std::array{rowDivisor, std::lcm(rowDivisor, columnDivisor),
                              columnDivisor, rowDivisor})) {
    request.fallback = countBlocks(request.fallback, divisor) * divisor;
    if (request.given)
      request.given = countBlocks(*request.given, divisor) * divisor;
  }
  FailureOr<Work> work = readWork(step.op, fitted);
  for (auto [request, own] : llvm::zip(sizes, fitted))
    request.met |= own.met && own.given == request.given;
  for (auto [argument, operand] :
       llvm::zip(step.function->getArguments(), step.operands))
    argument.setType(operand.getType());
  return work;
}

LogicalResult Chain::runStep(Operation *original) {
  Step step(original);
  FailureOr<Work> work = read(step);
  if (failed(work))
    return failure();
  if (auto *workload = std::get_if<Workload>(&*work))
    workload->keepsVariance = true;
  Call call;
  if (failed(runner.admit(*step.function, *work)) ||
      failed(runner.prepare(*step.function, *work, call)))
    return failure();
  if (getM(*work) != 0)
    rowCounts.insert(getM(*work));

  for (auto [operand, matrix, declared] :
       llvm::zip(step.operands, call.arguments,
                 call.function->description().arguments)) {
    if (!values.find(operand))
      values.assign(operand, matrix);
    if (const Matrix *known = values.find(operand);
        known && !known->bytes.empty())
      matrix = rearrange(*known, declared.layout);
  }
  outs() << step.function->getName();
  if (opCount > 1)
    outs() << ", op " << ++opsRun << " of " << opCount;
  outs() << ": ";
  printSizes(*work);
  runner.printDevice();
  if (failed(runner.verify(*work, call)))
    return failure();
  for (auto [result, output] : llvm::zip(original->getResults(), call.outputs))
    values.assign(result, output);
  return success();
}

/// ‖actual - expected‖ / ‖expected‖. A NaN stands for what nothing has written.
static double getDistance(const Matrix &actual, const Matrix &expected) {
  if (actual.bytes == expected.bytes)
    return 0;
  if (actual.bytes.size() != expected.bytes.size())
    return INFINITY;
  double error = 0, norm = 0;
  size_t width = getElementBytes(actual.type);
  for (size_t i = 0; i < actual.bytes.size(); i += width) {
    auto read = [&](const Matrix &matrix) {
      uint32_t bits = 0;
      std::memcpy(&bits, &matrix.bytes[i], width);
      return decode(matrix.type, bits);
    };
    double x = read(actual), y = read(expected);
    error += std::isnan(y) || x == y ? 0 : (x - y) * (x - y);
    norm += std::isfinite(y) ? y * y : 0;
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

/// The argument in whose memory `tensor` lies.
static size_t findHome(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return getIndex(tensor);
  auto writer = dyn_cast<DestinationStyleOpInterface>(op);
  return findHome(writer
                      ? writer.getTiedOpOperand(cast<OpResult>(tensor))->get()
                      : op->getOperand(0));
}

LogicalResult Chain::runWhole(func::FuncOp function, Call &call) {
  const std::vector<runtime::Argument> &declared =
      call.function->description().arguments;
  call.arguments = declareArguments(declared);
  for (auto [argument, matrix, description] :
       llvm::zip(function.getArguments(), call.arguments, declared)) {
    const Matrix *known = values.find(argument);
    matrix = rearrange(known ? *known : matrix, description.layout);
    matrix.bytes.resize(matrix.getByteSize());
  }
  OperandRange results = function.front().getTerminator()->getOperands();
  for (Value result : results)
    call.outputIndices.push_back(findHome(result));
  if (failed(runner.execute(call)))
    return failure();

  double worst = 0;
  for (auto [i, result, output] : llvm::enumerate(results, call.outputs)) {
    double distance = getDistance(rearrange(output, runtime::Layout::Rows),
                                  *values.find(result));
    if (!(distance <= kAgreementBound))
      return reportError(
          "result " + Twine(i) + " of " + function.getName() +
          " differs from what its ops give one by one, by a relative " +
          std::to_string(distance));
    worst = std::max(worst, distance);
  }
  outs() << llvm::format(
      "  the whole function agrees with its ops: relative difference %.2e\n",
      worst);
  return success();
}

LogicalResult runChain(const Runner &runner, func::FuncOp function,
                       SizeRequests &sizes) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(
      llvm::make_filter_range(function.front(), isWork)));
  // Only the last compilation shows its remarks and warnings.
  bool isLast = false;
  ScopedDiagnosticHandler once(function.getContext(), [&](Diagnostic &message) {
    return success(!isLast &&
                   message.getSeverity() != DiagnosticSeverity::Error);
  });
  // The compiler refuses what the steps could not follow, so it goes first.
  Call call;
  if (failed(runner.load(function, /*m=*/1, call)))
    return failure();
  Chain chain(runner, sizes, ops.size());
  for (Operation *op : ops)
    if (failed(chain.runStep(op)))
      return failure();

  isLast = true;
  int64_t m = chain.rowCounts.size() == 1 ? *chain.rowCounts.begin() : 0;
  if (failed(runner.load(function, m, call)) ||
      failed(chain.runWhole(function, call)))
    return failure();
  FailureOr<double> microseconds = runner.time(call);
  if (microseconds.value_or(0) > 0)
    outs() << llvm::format("  %.2f µs\n", *microseconds);
  return microseconds;
}

} // namespace fp8gemm::run
