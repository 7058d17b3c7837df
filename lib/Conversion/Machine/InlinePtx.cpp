//===- InlinePtx.cpp - The instructions that NVVM lacks -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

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

static StringRef getConstraint(Value value) {
  return value.getType().isF32()         ? "f"
         : value.getType().isInteger(64) ? "l"
                                         : "r";
}

SmallVector<Value> fp8gemm::unpackStruct(ImplicitLocOpBuilder &b,
                                         Value aggregate) {
  auto type = dyn_cast<LLVM::LLVMStructType>(aggregate.getType());
  if (!type)
    return {aggregate};
  return llvm::map_to_vector(
      llvm::seq<int64_t>(llvm::size(type.getBody())), [&](int64_t i) -> Value {
        return LLVM::ExtractValueOp::create(b, aggregate, i);
      });
}

/// Emits `text` as if it read and wrote each of `values`. Those are its first
/// operands, and again its next; `inputs` follow.
static SmallVector<Value> passThrough(ImplicitLocOpBuilder &b,
                                      const Twine &text, ValueRange values,
                                      ValueRange inputs = {}) {
  auto constraints = llvm::map_to_vector(
      values, [](Value value) { return "=" + getConstraint(value).str(); });
  for (size_t i = 0; i < values.size(); ++i)
    constraints.push_back(std::to_string(i));
  for (Value input : inputs)
    constraints.push_back(getConstraint(input).str());

  Type type = values.size() == 1
                  ? values[0].getType()
                  : LLVM::LLVMStructType::getLiteral(
                        b.getContext(), llvm::to_vector(values.getTypes()));
  SmallVector<Value> operands(values);
  llvm::append_range(operands, inputs);
  return fp8gemm::unpackStruct(
      b, emitAssembly(b, type, text, llvm::join(constraints, ","), operands));
}

/// Such as "{$4, $5}".
static std::string listOperands(size_t first, size_t count) {
  return "{" +
         llvm::join(
             llvm::map_range(llvm::seq(first, first + count),
                             [](size_t i) { return "$" + std::to_string(i); }),
             ", ") +
         "}";
}

static StringRef getPtxName(Type element) {
  return TypeSwitch<Type, StringRef>(element)
      .Case([](Float4E2M1FNType) { return "e2m1"; })
      .Case([](Float8E4M3FNType) { return "e4m3"; })
      .Case([](Float8E5M2Type) { return "e5m2"; })
      .Case([](Float16Type) { return "f16"; })
      .Case([](BFloat16Type) { return "bf16"; })
      .Case([](Float32Type) { return "f32"; })
      .Default(StringRef(element.isInteger(8) ? "s8" : "s32"));
}

SmallVector<Value> fp8gemm::startInlineWgmma(ImplicitLocOpBuilder &b,
                                             const Wgmma &mma,
                                             ValueRange accumulators) {
  size_t count = accumulators.size();
  SmallVector<Value> inputs(mma.a);
  inputs.push_back(mma.bDescriptor);
  std::string text = llvm::formatv(
      "wgmma.mma_async{0}.sync.aligned.m64n{1}k{2}.{3}.{4}.{5} {6}, {7}, ${8}",
      mma.metadata ? ".sp" : "", mma.columns, mma.kind.getK(),
      getPtxName(mma.kind.getAccumulator()), getPtxName(mma.kind.getA()),
      getPtxName(mma.kind.getB()), listOperands(0, count),
      mma.a.size() == 1 ? "$" + std::to_string(2 * count)
                        : listOperands(2 * count, mma.a.size()),
      2 * count + mma.a.size());
  // The 0 selects the lanes that give metadata.
  if (mma.metadata) {
    text += llvm::formatv(", ${0}, 0", 2 * count + inputs.size());
    inputs.push_back(mma.metadata);
  }
  text += mma.keepsAccumulator ? ", 1" : ", 0";
  // Floats also take the signs of A and B, and 16-bit ones whether B is
  // transposed.
  if (!mma.kind.getA().isInteger())
    text += getByteWidth(mma.kind.getA()) == 2 ? ", 1, 1, 0" : ", 1, 1";
  return passThrough(b, text + ";", accumulators, inputs);
}

SmallVector<Value> fp8gemm::awaitWgmma(ImplicitLocOpBuilder &b,
                                       ValueRange accumulators,
                                       int64_t younger) {
  return passThrough(b, "wgmma.wait_group.sync.aligned " + Twine(younger) + ";",
                     accumulators);
}

SmallVector<Value> fp8gemm::runWarpMma(ImplicitLocOpBuilder &b,
                                       const WarpMma &mma,
                                       ValueRange accumulators) {
  StringRef scaling, scale;
  if (isa_and_present<Float8E4M3FNType>(mma.kind.getScales())) {
    scaling = ".kind::mxf4nvf4.block_scale.scale_vec::4X";
    scale = ".ue4m3";
  } else if (mma.scales[0]) {
    scaling = mma.kind.getA().isFloat(4)
                  ? ".kind::mxf4.block_scale.scale_vec::2X"
                  : ".kind::mxf8f6f4.block_scale.scale_vec::1X";
    scale = ".ue8m0";
  }
  std::string text = llvm::formatv(
      "mma{0}.sync.aligned.m16n8k{1}.row.col{2}.{3}.{4}.{5}.{3}{6} ",
      mma.metadata ? ".sp::ordered_metadata" : "", mma.kind.getK(), scaling,
      getPtxName(mma.kind.getAccumulator()), getPtxName(mma.kind.getA()),
      getPtxName(mma.kind.getB()), scale);

  SmallVector<Value> inputs;
  auto addInputs = [&](ValueRange values) {
    size_t first = 2 * accumulators.size() + inputs.size();
    llvm::append_range(inputs, values);
    return first;
  };
  std::string results = listOperands(0, accumulators.size());
  text += results + ", " + listOperands(addInputs(mma.a), mma.a.size());
  text += ", " + listOperands(addInputs(mma.b), mma.b.size()) + ", " + results;
  // Each 0 selects the lanes that give the metadata or the scales.
  if (mma.metadata)
    text += llvm::formatv(", ${0}, 0", addInputs(mma.metadata));
  for (auto [word, byte] : llvm::zip(mma.scales, mma.scaleBytes))
    if (word)
      text += llvm::formatv(", ${0}, {{{1}, 0}", addInputs(word), byte);
  return passThrough(b, text + ";", accumulators, inputs);
}

SmallVector<Value> fp8gemm::awaitTensorLoads(ImplicitLocOpBuilder &b,
                                             ValueRange values) {
  return passThrough(b, "tcgen05.wait::ld.sync.aligned;", values);
}

SmallVector<Value> fp8gemm::pin(ImplicitLocOpBuilder &b, ValueRange values) {
  return passThrough(b, "", values);
}

void fp8gemm::copyOrZero(ImplicitLocOpBuilder &b, Value to, Value from,
                         Value isZero) {
  to = LLVM::PtrToIntOp::create(b, b.getI32Type(), to);
  emitAssembly(b, /*result=*/Type(),
               "cp.async.cg.shared.global [$0], [$1], 16, $2;", "r,l,b",
               {to, from, isZero});
}

void fp8gemm::storeToCta(ImplicitLocOpBuilder &b, Value address,
                         ValueRange values, Value barrier) {
  SmallVector<Value> operands;
  for (Value pointer : {address, barrier})
    operands.push_back(LLVM::PtrToIntOp::create(b, b.getI32Type(), pointer));
  for (Value value : values)
    operands.push_back(b.createOrFold<LLVM::BitcastOp>(b.getI32Type(), value));
  emitAssembly(b, /*result=*/Type(),
               llvm::formatv("st.async.weak.shared::cluster.mbarrier::complete_"
                             "tx::bytes.v{0}.b32 [$0], {1}, [$1];",
                             values.size(), listOperands(2, values.size())),
               llvm::join(llvm::map_range(operands, getConstraint), ","),
               operands);
}
