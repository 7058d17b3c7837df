//===- fp8-opt.cpp - mlir-opt that also makes cubins ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Compiler/Pipeline.h"
#include "fp8gemm/Compiler/Source.h"
#include "fp8gemm/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Tools/ParseUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/ToolOutputFile.h"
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

/// The last step of `--emit`. As a pass, it runs under all of mlir-opt's flags.
struct Serialize : PassWrapper<Serialize, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Serialize)

  Serialize(CompileOptions options, SmallVector<Artifact> &artifacts)
      : options(std::move(options)), artifacts(artifacts) {}

  StringRef getArgument() const override { return "fp8gemm-serialize"; }

  void runOnOperation() override {
    FailureOr<Artifact> artifact = serialize(getOperation(), options);
    if (failed(artifact))
      return signalPassFailure();
    artifacts.push_back(std::move(*artifact));
    // Nobody reads the IR after this, so spare the time to print it.
    getOperation().getBody()->clear();
  }

  CompileOptions options;
  SmallVector<Artifact> &artifacts;
};
} // namespace

static LogicalResult fail(const Twine &message) {
  llvm::WithColor::error(llvm::errs(), "fp8-opt") << message << "\n";
  return failure();
}

/// A file appears whole or not at all, and a failure leaves an older one as it
/// was.
static LogicalResult writeFile(StringRef path, StringRef contents) {
  if (llvm::Error error = llvm::writeToOutput(path, [&](raw_ostream &os) {
        os << contents;
        return llvm::Error::success();
      }))
    return fail("cannot write " + llvm::toString(std::move(error)));
  return success();
}

static LogicalResult writeArtifact(StringRef path, const Artifact &artifact) {
  if (path == "-" || path == "/dev/null")
    return writeFile(path, artifact.image);
  SmallString<128> descriptionPath = path;
  llvm::sys::path::replace_extension(descriptionPath, "json");
  if (descriptionPath == path)
    return fail("the launch description would overwrite '" + path +
                "': choose another extension");
  if (llvm::sys::fs::is_directory(descriptionPath))
    return fail("cannot write '" + descriptionPath + "': it is a directory");
  return success(succeeded(writeFile(path, artifact.image)) &&
                 succeeded(writeFile(descriptionPath, artifact.description)));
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

static LogicalResult run(const Flags &flags, StringRef inputPath,
                         StringRef outputPath, DialectRegistry &registry) {
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return MlirOptMain(0, nullptr, inputPath, outputPath, registry);
  if (flags.emit == Emit::Cubin && outputPath == "-")
    return fail(
        "--emit=cubin needs -o, to have a place for the launch description");
  std::unique_ptr<llvm::MemoryBuffer> input;
  if (llvm::Error refusal = readSource(inputPath).moveInto(input))
    return fail(llvm::toString(std::move(refusal)));

  SmallVector<Artifact> artifacts;
  config.setPassPipelineSetupFn([&, named = config](PassManager &pm) {
    if (failed(addNamedPasses(pm, named, flags.target)))
      return failure();
    if (flags.emit != Emit::Mlir) {
      addLoweringPasses(pm, flags.getOptions());
      pm.addPass(std::make_unique<Serialize>(flags.getOptions(), artifacts));
    }
    return success();
  });

  std::string text;
  llvm::raw_string_ostream output(text);
  if (failed(MlirOptMain(output, std::move(input), registry, config)))
    return failure();
  if (flags.emit == Emit::Mlir)
    return writeFile(outputPath, text);
  if (artifacts.size() != 1)
    return fail("--emit needs an input of one module");
  return writeArtifact(outputPath, artifacts.front());
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Flags flags;
  DialectRegistry registry;
  registerCompilerDialects(registry);
  registry.insert<bufferization::BufferizationDialect, linalg::LinalgDialect,
                  math::MathDialect, memref::MemRefDialect>();
  mlir::registerTransformsPasses();
  registerPassesAndPipeline();

  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "FP8 matmul compiler\n", registry);
  return asMainReturnCode(run(flags, inputPath, outputPath, registry));
}
