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

using Mmas = std::array<MmaInstruction, 3>;

static constexpr MemorySpace kRegisters = MemorySpace::Registers,
                             kShared = MemorySpace::Shared,
                             kTensor = MemorySpace::Tensor;
static constexpr unsigned kNarrow = MmaInstruction::Narrow,
                          kScales = MmaInstruction::BlockScales,
                          kCoarse = MmaInstruction::CoarseColumns,
                          kRtxFp8 = kScales | MmaInstruction::SlowUnscaled;
static constexpr unsigned kTma = Target::Tma,
                          kMulticast = Target::Tma | Target::Multicast;

// clang-format off
static constexpr TensorCore
  //          Family                m  Operands    Accumulator Converted A Dense         Sparse
  kMmaSync = {MmaFamily::MmaSync,  16, kRegisters, kRegisters, kRegisters, {64, 8, 0},   {64, 4, 0}},
  kWgmma   = {MmaFamily::Wgmma,    64, kShared,    kRegisters, kRegisters, {64, 1, 2},   {32, 1, 0}},
  kTcgen05 = {MmaFamily::Tcgen05, 128, kShared,    kTensor,    kShared,    {32, 0.5, 1}, {16, 0.5, 0}};

static constexpr Mmas
  //             FP8                  int8               bf16 and f16
  kAda       = {{{kMmaSync, kNarrow}, {kMmaSync},        {kMmaSync}}},
  kHopper    = {{{kWgmma,   kNarrow}, {kWgmma, kCoarse}, {kWgmma}}},
  kBlackwell = {{{kTcgen05, kScales}, {kTcgen05},        {kTcgen05}}},
  kUltra     = {{{kTcgen05, kScales}, {kMmaSync},        {kTcgen05}}},
  kRtx       = {{{kMmaSync, kRtxFp8}, {kMmaSync},        {kMmaSync}}};
// clang-format on

/// The first is the default. Each asks for the oldest PTX that has all its
/// instructions, since a driver compiles none that is newer than itself. Sparse
/// MMAs decide that on Hopper and Ada, `.block32` on sm_100a, and the chip's
/// own name on the others.
// clang-format off
static constexpr std::array<Target, 9> kTargets = {{
  // Name      Chip PTX ptxas MMAs        Copies      KB   SMs  TB/s
    {"sm_90a",   90, 82, 122, kHopper,    kMulticast, 228, 132, 3.08},
    {"sm_89",    89, 85, 125, kAda,       0,          100, 142, 0.8},
    {"sm_100a", 100, 88, 129, kBlackwell, kMulticast, 228, 148, 7.0},
    {"sm_100f", 100, 88, 129, kUltra,     kMulticast, 228, 148, 7.0},
    {"sm_103a", 103, 88, 129, kUltra,     kMulticast, 228, 148, 7.0},
    {"sm_110a", 110, 90, 130, kBlackwell, kMulticast, 228,  20, 0.25},
    {"sm_120a", 120, 87, 128, kRtx,       kTma,       100, 170, 1.6},
    {"sm_120f", 120, 88, 129, kRtx,       kTma,       100, 170, 1.6},
    {"sm_121a", 121, 88, 129, kRtx,       kTma,       100,  48, 0.25},
}};
// clang-format on

const MmaInstruction &Target::getMma(Type operand) const {
  return mmas[operand.isInteger() ? 1 : operand.isFloat(16) ? 2 : 0];
}

static bool isFamily(StringRef name) { return name.ends_with_insensitive("f"); }

static std::optional<int> parseComputeCapability(StringRef name) {
  if (name.consume_front_insensitive("sm"))
    name.consume_front("_");
  if (!name.consume_back_insensitive("a"))
    name.consume_back_insensitive("f");
  auto [major, minor] = name.split('.');
  int capability = 0;
  if (minor.size() > 1 ||
      !llvm::to_integer((major + minor).str(), capability, 10))
    return std::nullopt;
  return capability;
}

static const Target *findTarget(int capability, bool wantsFamily) {
  const Target *chip = nullptr, *family = nullptr;
  bool isNewest = true;
  for (const Target &target : kTargets) {
    if (target.computeCapability / 10 != capability / 10)
      continue;
    isNewest &= target.computeCapability < capability;
    if (isFamily(target.name))
      family = &target;
    else if (target.computeCapability == capability)
      chip = &target;
  }
  if (chip)
    return wantsFamily ? family : chip;
  // A number between known chips need not be of the family: 10.1 was not.
  return isNewest ? family : nullptr;
}

const Target *fp8gemm::lookupTarget(StringRef name, Location loc) {
  if (name.empty())
    return &kTargets.front();
  std::optional<int> capability = parseComputeCapability(name);
  if (const Target *target =
          capability ? findTarget(*capability, isFamily(name)) : nullptr)
    return target;

  bool isOld =
      capability >= 50 && llvm::all_of(kTargets, [&](const Target &target) {
        return *capability < target.computeCapability;
      });
  InFlightDiagnostic error = emitError(loc);
  error << "unknown target '" << name << "'"
        << (isOld ? ", which has no tensor cores for FP8, dense or sparse" : "")
        << "; the targets are: ";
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
