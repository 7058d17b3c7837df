//===- Ptx.cpp - LLVM's part ----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Serialization.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;

/// The IR is already in the shape that we want. These passes only tidy the
/// index arithmetic, in a fraction of -O3's time.
static constexpr StringLiteral kOptimizations =
    "function(early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
    "loop-mssa(loop-rotate,licm),early-cse,instcombine<no-verify-fixpoint>,"
    "adce,simplifycfg)";

/// The first PTX in which a TMA load can name `shared::cta` as its destination.
static constexpr int kPtxWithCtaLoads = 86;

static bool predatesCtaLoads(const fp8gemm::Target &target) {
  return target.has(fp8gemm::Target::Tma) &&
         target.ptxVersion < kPtxWithCtaLoads;
}

/// Spells those loads as older PTX does. A CTA's own shared address is also its
/// address in the cluster, and the machine code is the same.
static std::string spellForOlderPtx(StringRef ptx, int version) {
  std::string older;
  llvm::raw_string_ostream os(older);
  for (StringRef line : llvm::split(ptx.rtrim(), '\n')) {
    auto [head, tail] = line.split(".shared::cta.global.");
    if (line.starts_with(".version "))
      os << ".version " << version / 10 << '.' << version % 10;
    else if (!tail.empty() && head.contains("cp.async.bulk"))
      os << head << ".shared::cluster.global." << tail;
    else
      os << line;
    os << '\n';
  }
  return older;
}

static const llvm::Target *initializeBackend(const llvm::Triple &triple) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  std::string error;
  return llvm::TargetRegistry::lookupTarget(triple, error);
}

static std::unique_ptr<llvm::TargetMachine>
createMachine(const llvm::Triple &triple, const fp8gemm::Target &target) {
  static const llvm::Target *backend = initializeBackend(triple);
  // Shared addresses fit in 32 bits, and LLVM takes that only as a flag. It is
  // put back, because a compiler that embeds us may have kernels of its own.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  auto *flag = static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions().lookup("nvptx-short-ptr"));
  std::optional<llvm::SaveAndRestore<bool>> shortPointers;
  if (flag)
    shortPointers.emplace(flag->getValue(), true);
  int version = predatesCtaLoads(target) ? kPtxWithCtaLoads : target.ptxVersion;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target.name, "+ptx" + std::to_string(version),
      llvm::TargetOptions(), /*RM=*/std::nullopt));
}

static llvm::Error optimize(llvm::Module &module,
                            llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);

  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, kOptimizations))
    return error;
  passes.run(module, modules);
  return llvm::Error::success();
}

FailureOr<std::string> fp8gemm::translateToPtx(ModuleOp kernels,
                                               const Target &target) {
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(triple, target);

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(kernels, context, "fp8gemm");
  if (!module)
    return failure();
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());
  if (llvm::Error error = optimize(*module, *machine))
    return emitError(kernels.getLoc(), llvm::toString(std::move(error)));

  SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile))
    return emitError(kernels.getLoc(), "this LLVM cannot emit PTX");
  passes.run(*module);
  return predatesCtaLoads(target) ? spellForOlderPtx(ptx, target.ptxVersion)
                                  : std::string(ptx);
}
