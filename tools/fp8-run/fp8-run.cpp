//===- fp8-run.cpp - Compile a file, run it, check it and time it ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Comparison.h"
#include "Execution.h"
#include "Groups.h"
#include "Indexing.h"
#include "ReadWorkload.h"
#include "Sparsity.h"
#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/Compiler/Pipeline.h"
#include "fp8gemm/Compiler/Source.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/Simulator.h"
#include "fp8gemm/Target/Target.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

#include <variant>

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

using Work = std::variant<Workload, Layer>;

/// Where the kernels run.
struct Machine {
  const compiler::Target *target = nullptr;
  std::shared_ptr<Device> device;
  /// The same device, or null if it is the simulator.
  std::shared_ptr<CudaDevice> gpu;
  /// The simulator takes PTX, and so does a GPU that is newer than the target.
  bool takesCubins = false;
};

} // namespace

static cl::OptionCategory category("fp8-run options");
static cl::opt<std::string> inputFlag(cl::Positional, cl::desc("<input file>"),
                                      cl::init("-"), cl::cat(category));
static cl::opt<std::string> targetFlag(
    "target", cl::value_desc("chip"),
    cl::desc("The chip to compile for (default: the file's, else the GPU's)"),
    cl::cat(category));
static cl::list<std::string>
    functionsFlag("functions", cl::value_desc("name,..."), cl::CommaSeparated,
                  cl::desc("The functions to run (default: all)"),
                  cl::cat(category));
static cl::opt<DeviceKind> deviceFlag(
    "device",
    cl::desc("Where to run (default: a GPU if one can, else the simulator)"),
    cl::values(clEnumValN(DeviceKind::Gpu, "gpu", "The first GPU"),
               clEnumValN(DeviceKind::Simulator, "sim", "The PTX simulator")),
    cl::init(DeviceKind::Any), cl::cat(category));
static cl::opt<int64_t> mFlag("m", cl::desc("M, where it is dynamic"),
                              cl::cat(category));
static cl::opt<int64_t> nFlag("n", cl::desc("N, where it is dynamic"),
                              cl::cat(category));
static cl::opt<int64_t> kFlag("k", cl::desc("K, where it is dynamic"),
                              cl::cat(category));
static cl::opt<int64_t>
    gFlag("g", cl::desc("The number of groups, where it is dynamic"),
          cl::cat(category));
static cl::opt<uint64_t> seedFlag(
    "seed",
    cl::desc(
        "Decides the data, the groups and the simulator's order of events"),
    cl::cat(category));
static cl::opt<int> smCountFlag(
    "sm-count",
    cl::desc("The SMs that the cost model assumes and the simulator has"),
    cl::cat(category));
static cl::opt<std::string>
    ptxasFlag("ptxas", cl::value_desc("path"),
              cl::desc("The assembler (default: search for it)"),
              cl::cat(category));

static const std::array<cl::opt<int64_t> *, 4> kSizeFlags = {&mFlag, &nFlag,
                                                             &kFlag, &gFlag};
/// The simulator's are small, and leave partial tiles and partial scale blocks.
static constexpr std::array<int64_t, 4> kSimulatedSizes = {83, 200, 400, 4};
static constexpr std::array<int64_t, 4> kGpuSizes = {4096, 4096, 4096, 8};

static LogicalResult reportError(const llvm::Twine &message) {
  outs().flush();
  llvm::WithColor::error(llvm::errs(), "fp8-run") << message << "\n";
  return llvm::failure();
}

static LogicalResult report(const Status &status) {
  return status.ok() ? llvm::success() : reportError(status.message());
}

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
      !targetFlag.empty() ||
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
      targetFlag.empty()
          ? compiler::getTarget(module)
          : compiler::lookupTarget(targetFlag,
                                   mlir::UnknownLoc::get(module.getContext()));
  if (!machine.target)
    return llvm::failure();

  if (deviceFlag != DeviceKind::Simulator) {
    Status status = openGpu(module, machine);
    if (status.ok())
      return machine;
    if (deviceFlag == DeviceKind::Gpu ||
        status.code() != StatusCode::Unavailable)
      return report(status);
    outs() << "Using the simulator, for want of a GPU: " << status.message()
           << "\n";
  }
  int smCount = smCountFlag ? smCountFlag
                            : static_cast<int>(machine.target->usualSmCount);
  machine.device =
      createSimulator({machine.target->computeCapability, smCount, seedFlag});
  return machine;
}

/// Reads every function first, so that what cannot run is refused at once.
static FailureOr<std::vector<std::pair<FuncOp, Work>>>
readWorkloads(ModuleOp module, const Machine &machine) {
  SizeRequests sizes;
  for (auto [size, flag, fallback] : llvm::zip_equal(
           sizes, kSizeFlags, machine.gpu ? kGpuSizes : kSimulatedSizes)) {
    size.fallback = fallback;
    if (flag->getNumOccurrences())
      size.given = flag->getValue();
  }

  std::vector<std::pair<FuncOp, Work>> workloads;
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (function.isExternal())
      continue;
    FailureOr<Work> workload =
        function.getOps<compiler::MoeOp>().empty()
            ? FailureOr<Work>(readWorkload(function, sizes))
            : FailureOr<Work>(readLayer(function, sizes));
    if (failed(workload))
      return llvm::failure();
    double operations = std::visit(
        [](const auto &work) { return work.getMaxOperations(); }, *workload);
    // The cap only keeps the conversion defined; no simulator comes near it.
    Status status = machine.device->admit(
        static_cast<int64_t>(std::min(operations, 0x1p62)));
    if (!status.ok())
      return reportError(function.getName() + ": " + status.message());
    workloads.emplace_back(function, *workload);
  }

  if (workloads.empty())
    return reportError("there is no function to run in '" + inputFlag + "'");
  for (auto [size, flag] : llvm::zip_equal(sizes, kSizeFlags))
    if (size.given && !size.met)
      return reportError("--" + flag->ArgStr + "=" + llvm::Twine(*size.given) +
                         " has no effect, because the file fixes " +
                         flag->ArgStr.upper() + " at another size");
  return workloads;
}

/// Compiles a function alone, and only the variant that this M needs.
static FailureOr<compiler::Artifact> compile(FuncOp function, int64_t m,
                                             const Machine &machine) {
  mlir::OwningOpRef<ModuleOp> module = ModuleOp::create(function.getLoc());
  module->push_back(function.clone());
  compiler::CompileOptions options;
  options.target = machine.target->name.str();
  options.imageKind = machine.takesCubins ? compiler::ImageKind::Cubin
                                          : compiler::ImageKind::Ptx;
  options.smCount = smCountFlag ? smCountFlag : machine.device->smCount();
  options.onlyM = m;
  options.ptxas = ptxasFlag;
  return compiler::compile(*module, options);
}

static void printSizes(const Workload &workload) {
  outs() << "M=" << workload.m << " N=" << workload.n << " K=" << workload.k;
  if (workload.groups.kind != GroupKind::None)
    outs() << " G=" << workload.groups.count;
}

static void printSizes(const Layer &layer) {
  outs() << "T=" << layer.m << " E=" << layer.experts << " H=" << layer.hidden
         << " I=" << layer.width << " k=" << layer.topK;
}

static void printGroups(const Workload &workload,
                        const std::vector<Segment> &segments) {
  constexpr int64_t kMaxPrinted = 16;
  bool alongK = workload.groups.kind == GroupKind::AlongK;
  std::vector<int64_t> sizes(workload.groups.count);
  for (const Segment &segment : segments)
    sizes[segment.group] += alongK ? segment.getK() : segment.getRows();
  outs() << "  " << (alongK ? "K" : "rows") << " of each group:";
  for (int64_t size : llvm::ArrayRef(sizes).take_front(kMaxPrinted))
    outs() << " " << size;
  outs() << (workload.groups.count > kMaxPrinted ? " ...\n" : "\n");
}

static void printAccuracy(const Comparison &comparison, bool areAllFinite) {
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
           << " rows, with the first and the last (seed " << seedFlag
           << (areAllFinite ? "); all rows are finite\n" : ")\n");
}

/// Counts only what the groups ask for.
static void printSpeed(const Workload &workload,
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

static void printSpeed(const Layer &layer, const std::vector<Matrix> &,
                       double microseconds) {
  outs() << llvm::format("  %.2f µs, %.0f tokens a millisecond\n", microseconds,
                         static_cast<double>(layer.m) * 1e3 / microseconds);
}

static Comparison check(const Workload &workload,
                        const std::vector<Matrix> &arguments,
                        const std::vector<Matrix> &outputs) {
  if (workload.gather || workload.scatter)
    return compareIndexed(workload, arguments, outputs, {seedFlag});
  return compare(workload, arguments, outputs, {seedFlag});
}

static Comparison check(const Layer &layer,
                        const std::vector<Matrix> &arguments,
                        const std::vector<Matrix> &outputs) {
  return compare(layer, arguments, outputs, {seedFlag});
}

template <typename WorkT>
static Status runAndCheck(const compiler::Artifact &artifact,
                          const std::string &name, const WorkT &workload,
                          const Machine &machine) {
  std::unique_ptr<Program> program;
  const Function *function = nullptr;
  FP8GEMM_TRY(Program::load(machine.device, artifact.image,
                            artifact.description, program));
  FP8GEMM_TRY(program->getFunction(name, function));

  std::vector<Matrix> arguments =
      layOutArguments(workload, function->description().arguments);
  Execution execution(*function, arguments, workload.getOutputs());
  FP8GEMM_TRY(execution.check());
  outs() << name << ": ";
  printSizes(workload);
  outs() << ", " << machine.target->name << " on " << machine.device->name()
         << "\n";
  outs().flush();
  fillArguments(workload, seedFlag, arguments);
  bool checksAllRows = false;
  if constexpr (std::is_same_v<WorkT, Workload>) {
    checksAllRows = !workload.region;
    if (workload.groups.values)
      printGroups(workload, findSegments(workload, arguments));
  }

  std::vector<Matrix> outputs;
  std::unique_ptr<CudaStream> stream;
  if (machine.gpu)
    FP8GEMM_TRY(CudaStream::create(machine.gpu, stream));
  FP8GEMM_TRY(stream ? execution.run(*stream, outputs)
                     : execution.simulate(outputs));

  Comparison comparison = check(workload, arguments, outputs);
  if (!comparison.mismatch.empty())
    return fail(StatusCode::DeviceError, name,
                " does not match the reference: ", comparison.mismatch);
  printAccuracy(comparison, checksAllRows);

  // The simulator's time says nothing about a GPU's.
  if (stream && !outputs[0].bytes.empty()) {
    double microseconds = 0;
    FP8GEMM_TRY(execution.time(*stream, microseconds));
    printSpeed(workload, arguments, microseconds);
  }
  return {};
}

static LogicalResult runFile() {
  for (cl::opt<int64_t> *flag : kSizeFlags)
    if (failed(checkRange(*flag, 0,
                          flag == &gFlag ? compiler::kMaxGroups
                                         : compiler::kMaxExtent)))
      return llvm::failure();
  if (failed(checkRange(smCountFlag, 1, kMaxSmCount)))
    return llvm::failure();

  mlir::DialectRegistry registry;
  compiler::registerCompilerDialects(registry);
  std::unique_ptr<llvm::MemoryBuffer> file;
  if (llvm::Error refusal = compiler::readSource(inputFlag).moveInto(file))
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
      compiler::createSelectFunctionsPass({llvm::to_vector(functionsFlag)}));
  if (failed(raising.run(*module)))
    return llvm::failure();

  FailureOr<Machine> machine = openMachine(*module);
  if (failed(machine))
    return llvm::failure();
  auto workloads = readWorkloads(*module, *machine);
  if (failed(workloads))
    return llvm::failure();
  for (const std::pair<FuncOp, Work> &each : *workloads) {
    outs().flush();
    auto run = [&](const auto &work) {
      FuncOp function = each.first;
      FailureOr<compiler::Artifact> artifact =
          compile(function, work.m, *machine);
      if (failed(artifact))
        return llvm::failure();
      return report(
          runAndCheck(*artifact, function.getName().str(), work, *machine));
    };
    if (failed(std::visit(run, each.second)))
      return llvm::failure();
  }
  return llvm::success();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(
      argc, argv,
      "Compiles each function of a file, runs it on random data, compares the\n"
      "result with a float64 reference and, on a GPU, times it.\n");
  return failed(runFile()) ? 1 : 0;
}
