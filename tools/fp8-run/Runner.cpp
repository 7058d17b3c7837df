//===- Runner.cpp - Compile a function, run it and check it ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Runner.h"

#include "Execution.h"
#include "fp8gemm/Runtime/Failure.h"
#include "llvm/Support/WithColor.h"

using namespace fp8gemm::runtime;
using llvm::FailureOr;
using llvm::LogicalResult;
using llvm::outs;
using mlir::func::FuncOp;

namespace fp8gemm::run {

LogicalResult reportError(const llvm::Twine &message) {
  outs().flush();
  llvm::WithColor::error(llvm::errs(), "fp8-run") << message << "\n";
  return llvm::failure();
}

LogicalResult report(const Status &status) {
  return status.ok() ? llvm::success() : reportError(status.message());
}

LogicalResult Runner::admit(FuncOp function, const Work &work) const {
  double operations = std::visit(
      [](const auto &each) { return each.getMaxOperations(); }, work);
  // The cap only keeps the conversion defined; no simulator comes near it.
  Status status =
      device->admit(static_cast<int64_t>(std::min(operations, 0x1p62)));
  return status.ok()
             ? llvm::success()
             : reportError(function.getName() + ": " + status.message());
}

LogicalResult Runner::load(FuncOp function, int64_t m, Call &call) const {
  outs().flush();
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(function.getLoc());
  module->push_back(function.clone());
  mlir::fp8gemm::CompileOptions forM = options;
  forM.onlyM = m;
  FailureOr<mlir::fp8gemm::Artifact> artifact =
      mlir::fp8gemm::compile(*module, forM);
  if (failed(artifact) ||
      failed(report(Program::load(device, artifact->image,
                                  artifact->description, call.program))))
    return llvm::failure();
  return report(call.program->getFunction(function.getName(), call.function));
}

LogicalResult Runner::prepare(FuncOp function, const Work &work,
                              Call &call) const {
  if (failed(load(function, getM(work), call)))
    return llvm::failure();
  auto fill = [&](const auto &each) -> Status {
    call.arguments =
        layOutArguments(each, call.function->description().arguments);
    call.outputIndices = each.getOutputs();
    FP8GEMM_TRY(
        Execution(*call.function, call.arguments, call.outputIndices).check());
    fillArguments(each, seed, call.arguments);
    return {};
  };
  return report(std::visit(fill, work));
}

LogicalResult Runner::execute(Call &call) const {
  outs().flush();
  Execution execution(*call.function, call.arguments, call.outputIndices);
  if (!gpu)
    return report(execution.simulate(call.outputs));
  std::unique_ptr<CudaStream> stream;
  Status status = CudaStream::create(gpu, stream);
  return report(status.ok() ? execution.run(*stream, call.outputs) : status);
}

LogicalResult Runner::verify(const Work &work, Call &call) const {
  printGroups(work, call.arguments);
  if (failed(execute(call)))
    return llvm::failure();
  Comparison comparison = check(work, call.arguments, call.outputs, seed);
  if (!comparison.mismatch.empty())
    return reportError(call.function->description().name +
                       " does not match the reference: " + comparison.mismatch);
  printAccuracy(work, comparison, seed);
  return llvm::success();
}

FailureOr<double> Runner::time(const Call &call) const {
  double microseconds = 0;
  if (!gpu || call.outputs.front().bytes.empty())
    return microseconds;
  std::unique_ptr<CudaStream> stream;
  Execution execution(*call.function, call.arguments, call.outputIndices);
  if (failed(report(CudaStream::create(gpu, stream))) ||
      failed(report(execution.time(*stream, microseconds))))
    return llvm::failure();
  return microseconds;
}

void Runner::printDevice() const {
  outs() << ", " << options.target << " on " << device->name() << "\n";
}

} // namespace fp8gemm::run
