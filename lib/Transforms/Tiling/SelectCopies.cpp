//===- SelectCopies.cpp - Write a copy method on each load ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Plan.h"
#include "fp8gemm/Target/Target.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SELECTCOPIESPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// TMA takes several times longer to fill a row with zeros than to load one,
/// which holds up MMAs that are awaited. A sparse MMA needs valid metadata even
/// for rows that nothing uses, and an amax needs zeros there.
static bool shouldLoadStrips(LoadOp load) {
  for (Operation *user : load->getUsers())
    if (llvm::any_of(user->getUsers(), llvm::IsaPred<AmaxOp>))
      return false;
  auto kernel = load->getParentOfType<KernelOp>();
  int64_t rows = load.getType().getDimSize(0),
          size = load.getSource().getType().getShape()[0];
  if (!kernel || load.getMetadata() || rows < kMmaRows ||
      load.getType().getLayout().getTransposed() ||
      (ShapedType::isStatic(size) &&
       size % (rows * kernel.getClusterSize()) == 0))
    return false;
  return llvm::any_of(load->getBlock()->getOps<MmaOp>(),
                      [](MmaOp mma) { return mma.getMma().isAwaited(); });
}

/// `cp.async` can always copy f32, but one in each step of the main loop slows
/// the MMAs by some 50 cycles. So the usual recipes have methods of their own.
static CopyMethod selectMethod(LoadScalesOp load, bool hasTma) {
  if (load.getType().isScaleWords())
    return CopyMethod::CpAsync;
  int64_t count = load.getType().getDimSize(0);
  bool isPerRow = load.getBlock().getRows() == 1;
  auto loop = dyn_cast<scf::ForOp>(load->getParentOp());
  bool isPerStep = loop && load.getK() == loop.getInductionVar() &&
                   load.getBlock().getK() >=
                       getConstantIntValue(loop.getStep()).value_or(kMaxExtent);
  bool isF32 = load.getSource().getType().getElementType().isF32();
  bool suitsWindow =
      isPerRow ? !isF32 : count <= kWarpSize && count * load.getStep() <= 256;
  if (isPerStep && suitsWindow)
    return CopyMethod::Window;
  if (!isF32)
    return CopyMethod::Registers;
  // A small tile's step is shorter than the fence that TMA needs.
  bool isLarge = count > kMmaRows + kLeadingScales;
  return hasTma && isLarge && isPerRow && load.getStep() == 1 &&
                 count * sizeof(float) % kCopyAlignment == 0
             ? CopyMethod::Tma
             : CopyMethod::CpAsync;
}

namespace {
struct SelectCopies : fp8gemm::impl::SelectCopiesPassBase<SelectCopies> {
  void runOnOperation() override {
    const Target *target = getTarget(getOperation());
    if (!target)
      return signalPassFailure();
    bool hasTma = target->has(Target::Tma);
    getOperation().walk([&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op); load && !load.getMethod()) {
        // A TMA box for each gathered row is many times slower than `cp.async`.
        // TMA pads only rows of a multiple of 128 elements, aligned to 32
        // bytes.
        bool usesTma = hasTma && !isIndirect(load.getSource()) &&
                       !load.getType().getLayout().getPadded();
        load.setMethod(usesTma ? CopyMethod::Tma : CopyMethod::CpAsync);
        load.setInStrips(usesTma && shouldLoadStrips(load));
      } else if (auto scales = dyn_cast<LoadScalesOp>(op);
                 scales && !scales.getMethod()) {
        scales.setMethod(
            selectMethod(scales, hasTma && !isIndirect(scales.getSource())));
      } else if (isa<TilePrefetchOp>(op) && !hasTma) {
        op->erase();
      }
    });
  }
};
} // namespace
