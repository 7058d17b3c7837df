//===- Compiler.cpp - The C API of the compiler ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Compiler.h"

#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Compiler/Ptxas.h"
#include "fp8gemm/Compiler/Source.h"
#include "fp8gemm/IR/ShapeInference.h"
#include "fp8gemm/Schedule/Scheduling.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

#include <atomic>
#include <cstring>

using namespace mlir;
using namespace mlir::fp8gemm;

struct Fp8gemmArtifact {
  Artifact value;
};

namespace {
struct Context : MLIRContext {
  Context() : MLIRContext(Threading::DISABLED) {
    DialectRegistry registry;
    registerCompilerDialects(registry);
    registerIreeScan(registry);
    appendDialectRegistry(registry);
    printOpOnDiagnostic(false);
  }

  size_t parsedBytes = 0;
};

/// Making a context takes ten times as long as verifying a problem, so a call
/// that only verifies leaves its context for the next one.
enum class Work : uint8_t { Compile, Verify };

/// The state of one call. Calls share nothing, so they may run side by side.
class Call {
public:
  explicit Call(const Fp8gemmCompileOptions *given, Work work = Work::Compile);
  ~Call();
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;

  OwningOpRef<ModuleOp> parse(Fp8gemmBytes source);
  const Target *findTarget() { return lookupTarget(options.target, nowhere()); }
  Location nowhere() { return UnknownLoc::get(context.get()); }

  Fp8gemmStatus refuse(const Twine &message) {
    emitError(nowhere(), message);
    return FP8GEMM_INVALID_ARGUMENT;
  }

  CompileOptions options;

private:
  void report(Diagnostic &diagnostic) const;

  Fp8gemmCompileOptions raw = {};
  Work work;
  std::unique_ptr<Context> context;
  DiagnosticEngine::HandlerID handler;
};
} // namespace

static std::atomic<Context *> spareContext;

Call::Call(const Fp8gemmCompileOptions *given, Work work) : work(work) {
  // A caller that was built against an older header has fewer fields. One that
  // gives no size has at least those of the first.
  constexpr size_t kFirstSize =
      offsetof(Fp8gemmCompileOptions, userData) + sizeof(void *);
  if (given)
    std::memcpy(&raw, given,
                given->structSize ? std::min(given->structSize, sizeof(raw))
                                  : kFirstSize);
  options.target = raw.target ? raw.target : "";
  options.imageKind =
      raw.imageKind == FP8GEMM_PTX ? ImageKind::Ptx : ImageKind::Cubin;
  options.smCount = raw.smCount;
  options.onlyM = raw.onlyM;
  options.ptxas = raw.ptxas ? raw.ptxas : "";
  options.explainSchedule = raw.explainSchedule != 0;
  // A null name is reported as a function that does not exist.
  for (size_t i = 0; i < raw.numFunctions; ++i)
    options.functions.emplace_back(
        raw.functions && raw.functions[i] ? raw.functions[i] : "");

  if (work == Work::Verify)
    context.reset(spareContext.exchange(nullptr));
  if (!context)
    context = std::make_unique<Context>();
  handler = context->getDiagEngine().registerHandler(
      [this](Diagnostic &diagnostic) { report(diagnostic); });
}

Call::~Call() {
  // A context never frees a type or an attribute.
  constexpr size_t kMaxParsedBytes = size_t(1) << 20;
  context->getDiagEngine().eraseHandler(handler);
  if (work == Work::Verify && context->parsedBytes < kMaxParsedBytes)
    context.reset(spareContext.exchange(context.release()));
}

void Call::report(Diagnostic &diagnostic) const {
  if (!raw.onDiagnostic)
    return;
  std::string message = diagnostic.str();
  if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
      place && place.getLine() != 0)
    message = llvm::formatv("{0}:{1}: {2}", place.getLine(), place.getColumn(),
                            message);
  Fp8gemmSeverity severity = FP8GEMM_SEVERITY_REMARK;
  if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
    severity = FP8GEMM_SEVERITY_ERROR;
  else if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
    severity = FP8GEMM_SEVERITY_WARNING;
  raw.onDiagnostic(severity, message.c_str(), raw.userData);
}

OwningOpRef<ModuleOp> Call::parse(Fp8gemmBytes source) {
  std::unique_ptr<llvm::MemoryBuffer> input;
  StringRef text = source.data ? StringRef(source.data, source.size) : "";
  if (llvm::Error refusal = prepareSource({text, ""}).moveInto(input)) {
    emitError(nowhere(), llvm::toString(std::move(refusal)));
    return nullptr;
  }
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(input), SMLoc());
  context->parsedBytes += text.size();
  return parseSourceFile<ModuleOp>(sources, context.get());
}

Fp8gemmStatus fp8gemmCompile(Fp8gemmBytes source,
                             const Fp8gemmCompileOptions *options,
                             Fp8gemmArtifact **artifact) {
  Call call(options);
  if (!artifact)
    return call.refuse("there is nowhere to put the artifact");
  *artifact = nullptr;
  OwningOpRef<ModuleOp> module = call.parse(source);
  const Target *target = module ? call.findTarget() : nullptr;
  if (!target)
    return FP8GEMM_INVALID_ARGUMENT;
  if (call.options.imageKind == ImageKind::Cubin &&
      failed(Ptxas::find(call.options.ptxas, *target, call.nowhere())))
    return FP8GEMM_UNAVAILABLE;

  FailureOr<Artifact> compiled = compile(*module, call.options);
  if (failed(compiled))
    return FP8GEMM_INVALID_ARGUMENT;
  *artifact = new Fp8gemmArtifact{std::move(*compiled)};
  return FP8GEMM_OK;
}

static Fp8gemmBytes wrap(const std::string &bytes) {
  return {bytes.data(), bytes.size()};
}

Fp8gemmBytes fp8gemmArtifactImage(const Fp8gemmArtifact *artifact) {
  return artifact ? wrap(artifact->value.image) : Fp8gemmBytes{};
}

Fp8gemmBytes fp8gemmArtifactDescription(const Fp8gemmArtifact *artifact) {
  return artifact ? wrap(artifact->value.description) : Fp8gemmBytes{};
}

void fp8gemmArtifactDestroy(Fp8gemmArtifact *artifact) { delete artifact; }

Fp8gemmStatus fp8gemmVerify(Fp8gemmBytes source,
                            const Fp8gemmCompileOptions *options) {
  Call call(options, Work::Verify);
  return call.parse(source) ? FP8GEMM_OK : FP8GEMM_INVALID_ARGUMENT;
}

static Fp8gemmDimension wrapDimension(Value argument, int64_t index) {
  int64_t size = cast<ShapedType>(argument.getType()).getDimSize(index);
  return {static_cast<int32_t>(cast<BlockArgument>(argument).getArgNumber()),
          static_cast<int32_t>(index), ShapedType::isStatic(size) ? size : -1};
}

Fp8gemmStatus fp8gemmInferShapes(Fp8gemmBytes source,
                                 const Fp8gemmCompileOptions *options,
                                 Fp8gemmSizeVisitor visit, void *userData) {
  Call call(options, Work::Verify);
  if (!visit)
    return call.refuse("the visitor is null");
  OwningOpRef<ModuleOp> module = call.parse(source);
  if (!module)
    return FP8GEMM_INVALID_ARGUMENT;
  auto functions = llvm::to_vector(module->getOps<func::FuncOp>());
  if (functions.size() != 1 || functions[0].isExternal())
    return call.refuse("the source must define exactly one function");
  FailureOr<SmallVector<InferredSize>> sizes =
      inferShapes(functions[0].front(), functions[0].getLoc());
  if (failed(sizes))
    return FP8GEMM_INVALID_ARGUMENT;

  for (const auto &[argument, index, relation] : *sizes) {
    Fp8gemmDimension dimension = wrapDimension(argument, index);
    Fp8gemmSizeRule rule = {};
    if (relation)
      rule = {wrapDimension(relation->whole.tensor, relation->whole.dimension),
              relation->block == kWholeExtent ? 0 : relation->block,
              relation->factor,
              relation->message.c_str(),
              relation->blocks.name.c_str(),
              relation->whole.name.c_str()};
    visit(&dimension, relation ? &rule : nullptr, userData);
  }
  return FP8GEMM_OK;
}

Fp8gemmStatus fp8gemmListVariants(Fp8gemmBytes source,
                                  const Fp8gemmCompileOptions *options,
                                  Fp8gemmVariantVisitor visit, void *userData) {
  Call call(options);
  if (!visit)
    return call.refuse("the visitor is null");
  OwningOpRef<ModuleOp> module = call.parse(source);
  if (!module)
    return FP8GEMM_INVALID_ARGUMENT;
  FailureOr<SmallVector<SizeRanges>> variants =
      findVariantRanges(*module, call.options);
  if (failed(variants))
    return FP8GEMM_INVALID_ARGUMENT;
  for (auto [variant, ranges] : llvm::enumerate(*variants))
    for (SizeRange range : ranges)
      visit(variant, range.begin, range.end - 1, userData);
  return FP8GEMM_OK;
}

Fp8gemmStatus fp8gemmListSchedules(Fp8gemmBytes source,
                                   const Fp8gemmCompileOptions *options,
                                   Fp8gemmScheduleVisitor visit,
                                   void *userData) {
  Call call(options);
  if (!visit)
    return call.refuse("the visitor is null");
  OwningOpRef<ModuleOp> module = call.parse(source);
  const Target *target = module ? call.findTarget() : nullptr;
  if (!target)
    return FP8GEMM_INVALID_ARGUMENT;
  MatmulOp first;
  module->walk([&](MatmulOp op) { first = first ? first : op; });
  if (!first)
    return call.refuse("there is no fp8gemm.matmul");

  Problem problem(first, *target);
  int64_t smCount = call.options.smCount;
  SmallVector<Variant> variants;
  if (ShapedType::isDynamic(first.getExtentOfM().getSize())) {
    variants = planVariants(problem, *target, smCount);
    if (call.options.onlyM > 0)
      problem.a.rows = std::min(call.options.onlyM, kMaxExtent);
  }
  SmallVector<Candidate> ranked = rankSchedules(problem, *target, smCount);
  // What serves a range of M need not be the best for this one.
  for (const Variant &variant : variants) {
    if (!variant.serves(problem.a.rows))
      continue;
    llvm::erase_if(ranked, [&](const Candidate &each) {
      return each.schedule == variant.schedule;
    });
    ranked.insert(ranked.begin(),
                  {variant.schedule,
                   estimateCost(problem, variant.schedule, *target, smCount)});
  }
  for (const Candidate &candidate : ranked)
    visit(
        llvm::formatv("#fp8gemm.schedule{0}", candidate.schedule).str().c_str(),
        candidate.cost.microseconds, userData);
  return FP8GEMM_OK;
}

Fp8gemmStatus fp8gemmIdentifyAssembler(const Fp8gemmCompileOptions *options,
                                       void (*visit)(const char *identity,
                                                     void *userData),
                                       void *userData) {
  Call call(options);
  if (!visit)
    return call.refuse("the visitor is null");
  const Target *target = call.findTarget();
  if (!target)
    return FP8GEMM_INVALID_ARGUMENT;
  FailureOr<Ptxas> ptxas =
      Ptxas::find(call.options.ptxas, *target, call.nowhere());
  if (failed(ptxas))
    return FP8GEMM_UNAVAILABLE;
  visit(ptxas->getIdentity().c_str(), userData);
  return FP8GEMM_OK;
}
