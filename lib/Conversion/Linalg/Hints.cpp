//===- Hints.cpp - What linalg cannot say of a matmul ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Hints.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr StringLiteral kFastAccumulation = "fp8gemm.fast_accumulation";
static constexpr StringLiteral kBatchInvariant = "fp8gemm.batch_invariant";
static constexpr StringLiteral kConstantWeights = "fp8gemm.constant_weights";
static constexpr StringLiteral kSchedule = "fp8gemm.schedule";
static constexpr std::array<StringLiteral, 2> kByColumns = {
    "fp8gemm.a_by_columns", "fp8gemm.b_by_columns"};

void fp8gemm::saveHints(MatmulOp op, Operation *contraction) {
  Builder b(op);
  if (op.getFastAccumulation())
    contraction->setAttr(kFastAccumulation, b.getUnitAttr());
  if (op.getBatchInvariant())
    contraction->setAttr(kBatchInvariant, b.getUnitAttr());
  if (op.getConstantWeights())
    contraction->setAttr(kConstantWeights, b.getUnitAttr());
  for (auto [operand, name] : llvm::zip(op.getMatmulOperands(), kByColumns))
    if (operand.layout == Layout::Columns)
      contraction->setAttr(name, b.getUnitAttr());
  if (Attribute schedule = op.getScheduleAttr())
    contraction->setAttr(kSchedule,
                         b.getStringAttr(llvm::formatv("{0}", schedule)));
}

LogicalResult fp8gemm::restoreHints(Operation *contraction,
                                    MatmulOp::Properties &properties,
                                    Refusal &refuse) {
  MLIRContext *context = contraction->getContext();
  // Otherwise `batch_invariant = true` would mean the same as leaving it out.
  for (StringRef name : {kFastAccumulation, kBatchInvariant, kConstantWeights,
                         kByColumns[0], kByColumns[1]})
    if (Attribute hint = contraction->getAttr(name);
        hint && !isa<UnitAttr>(hint))
      return refuse("its {0} takes no value", name);
  properties.fast_accumulation =
      contraction->getAttrOfType<UnitAttr>(kFastAccumulation);
  properties.batch_invariant =
      contraction->getAttrOfType<UnitAttr>(kBatchInvariant);
  properties.constant_weights =
      contraction->getAttrOfType<UnitAttr>(kConstantWeights);
  for (auto [layout, name] : llvm::zip(
           std::array{&properties.a_layout, &properties.b_layout}, kByColumns))
    if (contraction->hasAttr(name))
      *layout = LayoutAttr::get(context, Layout::Columns);

  Attribute schedule = contraction->getAttr(kSchedule);
  if (!schedule)
    return success();
  if (auto text = dyn_cast<StringAttr>(schedule);
      text && failed(refuse.captureParse(text, [&] {
        schedule = parseAttribute(text.getValue(), context);
        return success(schedule != nullptr);
      })))
    return refuse("its {0} does not parse: {1}", kSchedule, refuse.reason);
  properties.schedule = dyn_cast<ScheduleAttr>(schedule);
  return properties.schedule ? success()
                             : refuse("its {0} is not a schedule", kSchedule);
}
