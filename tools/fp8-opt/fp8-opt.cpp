//===- fp8-opt.cpp - mlir-opt that also makes cubins ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Output.h"
#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Compiler/Pipeline.h"
#include "fp8gemm/Compiler/Source.h"
#include "fp8gemm/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace cl = llvm::cl;

namespace {
enum class Emit : uint8_t { Mlir, Ptx, Cubin };

struct Flags {
  cl::OptionCategory category{"fp8gemm options"};
  cl::opt<std::string> target{
      "target", cl::desc("The chip to compile for (default: sm_90a)"),
      cl::cat(category)};
  cl::opt<Emit> emit{
      "emit", cl::desc("What to write"), cl::init(Emit::Mlir),
      cl::cat(category),
      cl::values(clEnumValN(Emit::Mlir, "mlir",
                            "IR, after the passes that are named (default)"),
                 clEnumValN(Emit::Ptx, "ptx",
                            "PTX, and the launch description beside it"),
                 clEnumValN(Emit::Cubin, "cubin",
                            "A cubin, and the launch description beside it"))};
  cl::opt<std::string> description{
      "description", cl::value_desc("filename"),
      cl::desc("Where the launch description goes (default: beside the "
               "image, with the extension .json)"),
      cl::cat(category)};
  cl::list<std::string> functions{
      "functions", cl::value_desc("name,..."), cl::CommaSeparated,
      cl::desc("The functions to compile (default: all)"), cl::cat(category)};
  cl::opt<std::string> ptxas{"ptxas", cl::desc("The path of ptxas"),
                             cl::cat(category)};
  cl::opt<unsigned> smCount{"sm-count",
                            cl::desc("The SMs that the cost model assumes"),
                            cl::cat(category)};
  cl::opt<unsigned> onlyM{
      "only-m",
      cl::desc("Of the variants for a dynamic M, keep the one for this M"),
      cl::cat(category)};
  cl::opt<bool> explainSchedule{
      "explain-schedule", cl::desc("Say in a remark what was picked and why"),
      cl::cat(category)};

  CompileOptions getOptions() const {
    return {target,
            emit == Emit::Ptx ? ImageKind::Ptx : ImageKind::Cubin,
            static_cast<int>(smCount),
            onlyM,
            ptxas,
            explainSchedule,
            {functions.begin(), functions.end()}};
  }
};

using Source = std::shared_ptr<OwningOpRef<ModuleOp>>;

/// The first step of `--emit`.
struct KeepSource : PassWrapper<KeepSource, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeepSource)

  explicit KeepSource(Source source) : source(std::move(source)) {}

  StringRef getArgument() const override { return "fp8gemm-keep-source"; }
  StringRef getDescription() const override {
    return "The first step of --emit, for reproducers";
  }

  void runOnOperation() override {
    if (source)
      *source = getOperation().clone();
    markAllAnalysesPreserved();
  }

  Source source;
};

/// The last step of `--emit`. As a pass, it runs under all of mlir-opt's flags.
struct Serialize : PassWrapper<Serialize, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Serialize)

  Serialize(CompileOptions options, Source source,
            SmallVector<Artifact> &artifacts)
      : options(std::move(options)), source(std::move(source)),
        artifacts(artifacts) {}

  StringRef getArgument() const override { return "fp8gemm-serialize"; }
  StringRef getDescription() const override {
    return "The last step of --emit, for reproducers";
  }

  void runOnOperation() override {
    FailureOr<Artifact> artifact = serialize(getOperation(), **source, options);
    if (failed(artifact))
      return signalPassFailure();
    artifacts.push_back(std::move(*artifact));
    // Only a reproducer shows the IR after this, so spare the time to print it.
    if (MlirOptMainConfig::createFromCLOptions()
            .getReproducerFilename()
            .empty())
      getOperation().getBody()->clear();
  }

  CompileOptions options;
  Source source;
  SmallVector<Artifact> &artifacts;
};
} // namespace

static LogicalResult fail(const Twine &message) {
  llvm::WithColor::error(llvm::errs(), "fp8-opt") << message << "\n";
  return failure();
}

static LogicalResult report(llvm::Error error) {
  return error ? fail(llvm::toString(std::move(error))) : success();
}

/// Puts the target in front of the passes that the command line names.
static LogicalResult addNamedPasses(PassManager &pm,
                                    const MlirOptMainConfig &config,
                                    const std::string &target) {
  if (target.empty())
    return config.setupPassPipeline(pm);
  // --pass-pipeline replaces what `pm` holds, so the two are joined as text.
  PassManager named(pm.getContext(), pm.getOpAnchorName(), pm.getNesting());
  if (failed(config.setupPassPipeline(named)))
    return failure();
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleaveComma(named.getPasses(), stream, [&](Pass &pass) {
    pass.printAsTextualPipeline(stream);
  });
  pm.addPass(createSetTargetPass({target}));
  return parsePassPipeline(text, pm);
}

static LogicalResult optimize(const Flags &flags, StringRef inputPath,
                              raw_ostream &output, DialectRegistry &registry,
                              SmallVector<Artifact> &artifacts) {
  std::unique_ptr<llvm::MemoryBuffer> input;
  if (failed(report(readSource(inputPath).moveInto(input))))
    return failure();
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  config.setPassPipelineSetupFn([&, named = config](PassManager &pm) {
    bool needsModule = flags.emit != Emit::Mlir || !flags.target.empty();
    if (needsModule && pm.getOpAnchorName() != ModuleOp::getOperationName())
      return fail("--emit and --target need a module, and not a " +
                  pm.getOpAnchorName());
    if (failed(addNamedPasses(pm, named, flags.target)))
      return failure();
    if (flags.emit != Emit::Mlir) {
      auto source = std::make_shared<OwningOpRef<ModuleOp>>();
      pm.addPass(std::make_unique<KeepSource>(source));
      addLoweringPasses(pm, flags.getOptions());
      pm.addPass(
          std::make_unique<Serialize>(flags.getOptions(), source, artifacts));
    }
    return success();
  });
  return MlirOptMain(output, std::move(input), registry, config);
}

static LogicalResult emitIr(const Flags &flags, StringRef inputPath,
                            StringRef outputPath, DialectRegistry &registry) {
  if (!flags.description.empty() || !flags.functions.empty())
    return fail(
        "--description and --functions need --emit=ptx or --emit=cubin");
  SmallVector<Artifact> none;
  // With --split-input-file, the parts that succeed are printed in any case.
  if (outputPath == "-")
    return optimize(flags, inputPath, llvm::outs(), registry, none);
  std::string text;
  llvm::raw_string_ostream output(text);
  if (failed(optimize(flags, inputPath, output, registry, none)))
    return failure();
  return report(writeFiles({{outputPath, text}}));
}

static LogicalResult emitImage(const Flags &flags, StringRef inputPath,
                               StringRef outputPath,
                               DialectRegistry &registry) {
  if (flags.emit == Emit::Cubin && outputPath == "-")
    return fail(
        "--emit=cubin needs -o, to have a place for the launch description");
  SmallVector<Artifact> artifacts;
  if (failed(optimize(flags, inputPath, llvm::nulls(), registry, artifacts)))
    return failure();
  // The errors that left nothing to write were the expected ones.
  if (artifacts.empty() &&
      MlirOptMainConfig::createFromCLOptions().shouldVerifyDiagnostics())
    return success();
  if (artifacts.size() != 1)
    return fail("--emit needs an input of one module");
  return report(writeArtifact(artifacts.front(), inputPath, outputPath,
                              flags.description));
}

extern "C" [[gnu::visibility("default")]] int fp8gemmOptMain(int argc,
                                                             char **argv) {
  llvm::InitLLVM init(argc, argv);
  Flags flags;
  DialectRegistry registry;
  registerCompilerDialects(registry);
  registerIreeScan(registry);
  registry.insert<bufferization::BufferizationDialect, gpu::GPUDialect,
                  linalg::LinalgDialect, math::MathDialect,
                  memref::MemRefDialect>();
  mlir::registerTransformsPasses();
  registerPassesAndPipeline();

  // A reproducer names these passes too, and has no use for what they make.
  SmallVector<Artifact> unused;
  auto source = std::make_shared<OwningOpRef<ModuleOp>>();
  registerPass([&] { return std::make_unique<KeepSource>(nullptr); });
  registerPass([&] {
    CompileOptions options;
    options.imageKind = ImageKind::Ptx;
    return std::make_unique<Serialize>(options, source, unused);
  });

  std::string header = registerCLIOptions("FP8 matmul compiler\n", registry);
  // A plugin would bring a second MLIR beside the one that is linked in.
  for (StringRef name : {"load-dialect-plugin", "load-pass-plugin"})
    cl::getRegisteredOptions().lookup(name)->removeArgument();
  auto [inputPath, outputPath] = parseCLIOptions(argc, argv, header);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputPath, outputPath, registry));
  return asMainReturnCode(
      flags.emit == Emit::Mlir
          ? emitIr(flags, inputPath, outputPath, registry)
          : emitImage(flags, inputPath, outputPath, registry));
}
