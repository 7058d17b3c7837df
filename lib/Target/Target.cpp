//===- Target.cpp - What each chip can do ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Target.h"

#include "fp8gemm/IR/Dialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The first is the default.
static constexpr std::array<Target, 1> kTargets = {{
    {"sm_90a", /*computeCapability=*/90, /*ptxVersion=*/88,
     /*minPtxasVersion=*/129, /*usualSmCount=*/132, /*sharedBytes=*/233472,
     /*reservedSharedBytes=*/1024, /*registers=*/65536},
}};

static std::optional<int> parseComputeCapability(StringRef name) {
  if (name.consume_front_insensitive("sm"))
    name.consume_front("_");
  name.consume_back_insensitive("a");
  auto [major, minor] = name.split('.');
  int capability = 0;
  if (minor.size() > 1 ||
      !llvm::to_integer((major + minor).str(), capability, 10))
    return std::nullopt;
  return capability;
}

const Target *fp8gemm::lookupTarget(StringRef name, Location loc) {
  if (name.empty())
    return &kTargets.front();
  for (const Target &target : kTargets)
    if (parseComputeCapability(name) == target.computeCapability)
      return &target;

  InFlightDiagnostic error = emitError(loc);
  error << "unknown target '" << name << "'; the targets are: ";
  llvm::interleaveComma(kTargets, error,
                        [&](const Target &target) { error << target.name; });
  return nullptr;
}

const Target *fp8gemm::getTarget(Operation *op) {
  StringRef attrName = FP8GemmDialect::TargetAttrHelper::getNameStr();
  for (Operation *scope = op; scope; scope = scope->getParentOp()) {
    Attribute attr = scope->getDiscardableAttr(attrName);
    if (!attr || !isa<ModuleOp>(scope))
      continue;
    if (auto name = dyn_cast<StringAttr>(attr))
      return lookupTarget(name, scope->getLoc());
    emitError(scope->getLoc()) << attrName << " must be a string";
    return nullptr;
  }
  return lookupTarget("", op->getLoc());
}
