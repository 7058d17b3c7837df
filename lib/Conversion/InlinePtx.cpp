//===- InlinePtx.cpp - The instructions that NVVM lacks -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InlinePtx.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

static Value emitAssembly(ImplicitLocOpBuilder &b, Type result,
                          const Twine &text, const Twine &constraints,
                          ValueRange operands) {
  return LLVM::InlineAsmOp::create(
             b, result, operands, text.str(),
             (constraints + ",~{memory}").str(),
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
             /*operand_attrs=*/nullptr)
      .getRes();
}

/// Emits `text` as if it read and wrote each of two or more `values`.
static SmallVector<Value> passThrough(ImplicitLocOpBuilder &b,
                                      const Twine &text, ValueRange values) {
  SmallVector<std::string> constraints(values.size(), "=f");
  for (size_t i = 0; i < values.size(); ++i)
    constraints.push_back(std::to_string(i));
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(values.getTypes()));
  Value results =
      emitAssembly(b, type, text, llvm::join(constraints, ","), values);
  return llvm::map_to_vector(
      llvm::seq<int64_t>(llvm::size(values)), [&](int64_t i) -> Value {
        return LLVM::ExtractValueOp::create(b, results, i);
      });
}

SmallVector<Value> fp8gemm::awaitWgmma(ImplicitLocOpBuilder &b,
                                       ValueRange accumulators,
                                       int64_t younger) {
  return passThrough(b, "wgmma.wait_group.sync.aligned " + Twine(younger) + ";",
                     accumulators);
}

SmallVector<Value> fp8gemm::pin(ImplicitLocOpBuilder &b, ValueRange values) {
  return passThrough(b, "", values);
}

void fp8gemm::storeToCta(ImplicitLocOpBuilder &b, Value address,
                         ValueRange values, Value barrier) {
  SmallVector<Value> operands;
  for (Value pointer : {address, barrier})
    operands.push_back(LLVM::PtrToIntOp::create(b, b.getI32Type(), pointer));
  llvm::append_range(operands, values);
  emitAssembly(
      b, /*result=*/Type(),
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
      "[$0], {$2, $3, $4, $5}, [$1];",
      "r,r,f,f,f,f", operands);
}
