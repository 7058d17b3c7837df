// An mlir-opt with a pipeline that runs a pass of its own on fp8gemm's ops, and
// then fp8gemm's lowering.

#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Compiler/Passes.h"
#include "fp8gemm/Compiler/Pipeline.h"
#include "fp8gemm/IR/Ops.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

namespace {
/// Trades accuracy for speed in each FP8 matmul.
struct AccumulateFast : PassWrapper<AccumulateFast, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AccumulateFast)

  void runOnOperation() override {
    getOperation().walk(
        [](fp8gemm::MatmulOp op) { op.setFastAccumulation(!op.isInteger()); });
  }
};
} // namespace

static void buildMyPipeline(OpPassManager &pm) {
  pm.addPass(std::make_unique<AccumulateFast>());
  fp8gemm::LowerToRuntimePassOptions options;
  options.target = "sm_90a";
  pm.addPass(fp8gemm::createLowerToRuntimePass(options));
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  fp8gemm::registerCompilerDialects(registry);
  fp8gemm::registerPassesAndPipeline();
  PassPipelineRegistration<> pipeline("my-pipeline", "Lower to runtime calls",
                                      buildMyPipeline);
  return asMainReturnCode(MlirOptMain(argc, argv, "my-opt\n", registry));
}
