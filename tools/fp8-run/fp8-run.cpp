//===- fp8-run.cpp - Compile a file, run it, check it and time it ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Chain.h"
#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/Compiler/Pipeline.h"
#include "fp8gemm/Compiler/Source.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/Simulator.h"
#include "fp8gemm/Target/Target.h"
#include "fp8gemm/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ManagedStatic.h"
#include "llvm/Support/SourceMgr.h"

namespace cl = llvm::cl;
namespace compiler = mlir::fp8gemm;
using namespace fp8gemm::run;
using namespace fp8gemm::runtime;
using llvm::FailureOr;
using llvm::LogicalResult;
using llvm::outs;
using mlir::ModuleOp;
using mlir::func::FuncOp;

namespace {

enum class DeviceKind : uint8_t { Any, Gpu, Simulator };

/// Where the kernels run.
struct Machine {
  const compiler::Target *target = nullptr;
  std::shared_ptr<Device> device;
  /// The same device, or null if it is the simulator.
  std::shared_ptr<CudaDevice> gpu;
  /// The simulator takes PTX, and so does a GPU that is newer than the target.
  bool takesCubins = false;
};

struct Flags {
  cl::OptionCategory category{"fp8-run options"};
  cl::opt<std::string> input{cl::Positional, cl::desc("<input file>"),
                             cl::init("-"), cl::cat(category)};
  cl::opt<std::string> target{
      "target", cl::value_desc("chip"),
      cl::desc("The chip to compile for (default: the file's, else the GPU's)"),
      cl::cat(category)};
  cl::list<std::string> functions{
      "functions", cl::value_desc("name,..."), cl::CommaSeparated,
      cl::desc("The functions to run (default: all)"), cl::cat(category)};
  cl::opt<DeviceKind> device{
      "device",
      cl::desc("Where to run (default: a GPU if one can, else the simulator)"),
      cl::values(clEnumValN(DeviceKind::Gpu, "gpu", "The first GPU"),
                 clEnumValN(DeviceKind::Simulator, "sim", "The PTX simulator")),
      cl::init(DeviceKind::Any), cl::cat(category)};
  cl::opt<int64_t> m{"m", cl::desc("M, where it is dynamic"),
                     cl::cat(category)};
  cl::opt<int64_t> n{"n", cl::desc("N, where it is dynamic"),
                     cl::cat(category)};
  cl::opt<int64_t> k{"k", cl::desc("K, where it is dynamic"),
                     cl::cat(category)};
  cl::opt<int64_t> g{"g", cl::desc("The number of groups, where it is dynamic"),
                     cl::cat(category)};
  cl::opt<uint64_t> seed{
      "seed",
      cl::desc(
          "Decides the data, the groups and the simulator's order of events"),
      cl::cat(category)};
  cl::opt<int> smCount{
      "sm-count",
      cl::desc("The SMs that the cost model assumes and the simulator has"),
      cl::cat(category)};
  cl::opt<std::string> ptxas{"ptxas", cl::value_desc("path"),
                             cl::desc("The assembler (default: search for it)"),
                             cl::cat(category)};

  std::array<cl::opt<int64_t> *, 4> sizes = {&m, &n, &k, &g};
};

} // namespace

/// Made on first use, since fp8-opt has flags of the same names.
static llvm::ManagedStatic<Flags> flags;

/// The simulator's are small, and leave partial tiles and partial scale blocks.
static constexpr std::array<int64_t, 4> kSimulatedSizes = {83, 200, 400, 4};
static constexpr std::array<int64_t, 4> kGpuSizes = {4096, 4096, 4096, 8};

template <typename Integer>
static LogicalResult checkRange(const cl::opt<Integer> &flag, int64_t min,
                                int64_t max) {
  if (!flag.getNumOccurrences() || (flag >= min && flag <= max))
    return llvm::success();
  return reportError("--" + flag.ArgStr + " must be from " + llvm::Twine(min) +
                     " to " + llvm::Twine(max) + ", but is " +
                     llvm::Twine(flag.getValue()));
}

/// Opens the first GPU if it can run the target. Unless the flag or the file
/// names one, the GPU's own chip becomes the target.
static Status openGpu(ModuleOp module, Machine &machine) {
  std::shared_ptr<CudaDevice> gpu;
  FP8GEMM_TRY(CudaDevice::open(0, gpu));
  const compiler::Target *own = nullptr;
  {
    mlir::ScopedDiagnosticHandler silence(
        module.getContext(),
        [](mlir::Diagnostic &) { return llvm::success(); });
    own = compiler::lookupTarget(std::to_string(gpu->computeCapability()),
                                 module.getLoc());
  }
  bool named =
      !flags->target.empty() ||
      module->hasAttr(compiler::FP8GemmDialect::TargetAttrHelper::getNameStr());
  const compiler::Target *target = named || !own ? machine.target : own;
  auto runs = [&](bool asCubin) {
    return runsOn(target->name, target->computeCapability, asCubin,
                  gpu->computeCapability());
  };
  if (!runs(/*asCubin=*/false))
    return fail(StatusCode::Unavailable, gpu->name(), " cannot run code for ",
                target->name.data());
  machine = {target, gpu, gpu, runs(/*asCubin=*/true)};
  return {};
}

static FailureOr<Machine> openMachine(ModuleOp module) {
  Machine machine;
  machine.target =
      flags->target.empty()
          ? compiler::getTarget(module)
          : compiler::lookupTarget(flags->target,
                                   mlir::UnknownLoc::get(module.getContext()));
  if (!machine.target)
    return llvm::failure();

  if (flags->device != DeviceKind::Simulator) {
    Status status = openGpu(module, machine);
    if (status.ok())
      return machine;
    if (flags->device == DeviceKind::Gpu ||
        status.code() != StatusCode::Unavailable)
      return report(status);
    outs() << "Using the simulator, for want of a GPU: " << status.message()
           << "\n";
  }
  int smCount = flags->smCount ? flags->smCount
                               : static_cast<int>(machine.target->usualSmCount);
  machine.device = createSimulator(
      {machine.target->computeCapability, smCount, flags->seed});
  return machine;
}

static bool isOneOp(FuncOp function) {
  mlir::Operation &op = function.front().front();
  return isWork(op) && op.getNextNode() == function.front().getTerminator() &&
         op.getNumOperands() != 0 &&
         (llvm::isa<compiler::MatmulOp, compiler::MoeOp>(op) ||
          llvm::equal(op.getOperands(), function.getArguments()));
}

static LogicalResult runOneOp(const Runner &runner, FuncOp function,
                              const Work &work) {
  Call call;
  if (failed(runner.prepare(function, work, call)))
    return llvm::failure();
  outs() << function.getName() << ": ";
  printSizes(work);
  runner.printDevice();
  if (failed(runner.verify(work, call)))
    return llvm::failure();
  FailureOr<double> microseconds = runner.time(call);
  if (microseconds.value_or(0) > 0)
    printSpeed(work, call.arguments, *microseconds);
  return microseconds;
}

static LogicalResult checkSizesAreMet(const SizeRequests &sizes) {
  for (auto [size, flag] : llvm::zip_equal(sizes, flags->sizes))
    if (size.given && !size.met)
      return reportError("--" + flag->ArgStr + "=" + llvm::Twine(*size.given) +
                         " has no effect, because the file fixes " +
                         flag->ArgStr.upper() + " at another size");
  return llvm::success();
}

static LogicalResult runFunctions(ModuleOp module, const Runner &runner) {
  SizeRequests sizes;
  for (auto [size, flag, fallback] : llvm::zip_equal(
           sizes, flags->sizes, runner.gpu ? kGpuSizes : kSimulatedSizes)) {
    size.fallback = fallback;
    if (flag->getNumOccurrences())
      size.given = flag->getValue();
  }

  // What can be read beforehand is, so that what cannot run is refused at once.
  std::vector<std::pair<FuncOp, std::optional<Work>>> functions;
  bool hasChain = false;
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (function.isExternal())
      continue;
    std::optional<Work> &work =
        functions.emplace_back(function, std::nullopt).second;
    if (!isOneOp(function)) {
      hasChain = true;
      continue;
    }
    work = readWork(&function.front().front(), sizes);
    if (!work || failed(runner.admit(function, *work)))
      return llvm::failure();
  }
  if (functions.empty())
    return reportError("there is no function to run in '" + flags->input + "'");
  if (!hasChain && failed(checkSizesAreMet(sizes)))
    return llvm::failure();

  for (const auto &[function, work] : functions)
    if (failed(work ? runOneOp(runner, function, *work)
                    : runChain(runner, function, sizes)))
      return llvm::failure();
  return checkSizesAreMet(sizes);
}

static LogicalResult runFile() {
  for (cl::opt<int64_t> *flag : flags->sizes)
    if (failed(checkRange(*flag, 0,
                          flag == &flags->g ? compiler::kMaxGroups
                                            : compiler::kMaxExtent)))
      return llvm::failure();
  if (failed(checkRange(flags->smCount, 1, kMaxSmCount)))
    return llvm::failure();

  mlir::DialectRegistry registry;
  compiler::registerCompilerDialects(registry);
  compiler::registerIreeScan(registry);
  // A file may also hold the callers of its functions.
  registry.insert<mlir::gpu::GPUDialect>();
  std::unique_ptr<llvm::MemoryBuffer> file;
  if (llvm::Error refusal = compiler::readSource(flags->input).moveInto(file))
    return reportError(llvm::toString(std::move(refusal)));
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(file), llvm::SMLoc());

  mlir::MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  mlir::SourceMgrDiagnosticHandler diagnostics(sources, &context);
  auto module = mlir::parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return llvm::failure();
  mlir::PassManager raising(&context);
  compiler::buildRaisingPipeline(raising);
  raising.addPass(
      compiler::createSelectFunctionsPass({llvm::to_vector(flags->functions)}));
  raising.addPass(compiler::createAssignBuffersPass());
  if (failed(raising.run(*module)))
    return llvm::failure();

  FailureOr<Machine> machine = openMachine(*module);
  if (failed(machine))
    return llvm::failure();
  Runner runner{machine->device, machine->gpu, {}, flags->seed};
  runner.options.target = machine->target->name.str();
  runner.options.imageKind = machine->takesCubins ? compiler::ImageKind::Cubin
                                                  : compiler::ImageKind::Ptx;
  runner.options.smCount =
      flags->smCount ? flags->smCount : machine->device->smCount();
  runner.options.ptxas = flags->ptxas;
  return runFunctions(*module, runner);
}

extern "C" [[gnu::visibility("default")]] int fp8gemmRunMain(int argc,
                                                             char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(flags->category);
  cl::ParseCommandLineOptions(
      argc, argv,
      "Compiles each function of a file, runs it on random data, compares the\n"
      "result with a float64 reference and, on a GPU, times it.\n");
  return failed(runFile()) ? 1 : 0;
}
