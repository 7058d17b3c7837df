//===- Assemble.cpp - A cubin whose kernels do not spill ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The selector can only estimate a kernel's registers. Where ptxas shows it to
// be wrong, the module is lowered again, and the selector is told.
//
//===----------------------------------------------------------------------===//

#include "Serialization.h"
#include "fp8gemm/Compiler/Ptxas.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/IR/Ops.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Each takes as long as the first compilation.
static constexpr int kMaxRetries = 5;

/// A smaller tile measures about 20% slower than a spill of a few registers, so
/// only cheaper remedies are tried for that.
static bool isWorthReplacing(const Schedule &schedule, int64_t spilledBytes) {
  return schedule.unroll > 2 || schedule.holdStores || spilledBytes > 64;
}

/// Adds the schedules of the kernels that spill, and says whether any is new.
static bool noteSchedules(ModuleOp module, const Ptxas::Assembly &assembly,
                          SetVector<Attribute> &schedules) {
  auto kernels = module.lookupSymbol<ModuleOp>(kKernelModuleName);
  FP8GemmDialect::ScheduleAttrHelper helper(module.getContext());
  size_t known = schedules.size();
  for (const auto &[name, bytes] : assembly.spilling)
    if (Operation *kernel = kernels.lookupSymbol(name))
      if (auto schedule =
              dyn_cast_if_present<ScheduleAttr>(helper.getAttr(kernel));
          schedule && isWorthReplacing(schedule.getValue(), bytes))
        schedules.insert(schedule);
  return schedules.size() != known;
}

static OwningOpRef<ModuleOp> lowerAgain(ModuleOp source,
                                        ArrayRef<Attribute> spilled,
                                        const CompileOptions &options) {
  MLIRContext *context = source.getContext();
  OwningOpRef<ModuleOp> module = source.clone();
  FP8GemmDialect::SpilledAttrHelper(context).setAttr(
      *module, ArrayAttr::get(context, spilled));
  // The remarks have been made once. Only those on the new picks are news.
  ScopedDiagnosticHandler quiet(context, [&](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() == DiagnosticSeverity::Remark &&
                   !options.explainSchedule);
  });
  PassManager pm(context);
  addLoweringPasses(pm, options);
  if (failed(pm.run(*module)))
    return nullptr;
  return module;
}

FailureOr<Artifact> fp8gemm::assemble(ModuleOp module, Artifact &ptx,
                                      ModuleOp source,
                                      const CompileOptions &options) {
  const Target &target = *getTarget(module);
  // What goes wrong with ptxas has no place in the IR.
  Location nowhere = UnknownLoc::get(module.getContext());
  FailureOr<Ptxas> ptxas = Ptxas::find(options.ptxas, target, nowhere);
  if (failed(ptxas))
    return failure();

  FailureOr<Ptxas::Assembly> latest = ptxas->assemble(ptx.image, nowhere);
  if (failed(latest))
    return failure();
  // A leaner schedule that still spills is worth nothing.
  Ptxas::Assembly best = *latest;
  auto describe = [&] {
    return writeDescription(getFunctions(module), target, best.cubin);
  };
  std::string description = describe(), tried = ptx.image;

  SetVector<Attribute> spilled;
  OwningOpRef<ModuleOp> again;
  for (int retry = 0;
       retry < kMaxRetries && noteSchedules(module, *latest, spilled);
       ++retry) {
    again = lowerAgain(source, spilled.getArrayRef(), options);
    if (!again)
      return failure();
    module = *again;
    FailureOr<Artifact> other = emitPtx(module);
    if (failed(other))
      return failure();
    // A schedule that the user has given stays.
    if (std::exchange(tried, other->image) == other->image)
      break;
    latest = ptxas->assemble(tried, nowhere);
    if (failed(latest))
      return failure();
    if (latest->spilling.size() < best.spilling.size()) {
      best = *latest;
      description = describe();
      ptx = std::move(*other);
    }
  }
  for (const std::string &complaint : best.complaints)
    emitWarning(nowhere) << "a kernel will be slow: " << complaint;
  return Artifact{std::move(best.cubin), std::move(description)};
}
