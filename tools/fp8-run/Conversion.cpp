//===- Conversion.cpp - Sizes and data for the ops that multiply nothing --===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion.h"

#include "Groups.h"
#include "ReadRegion.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/QuantizeOps.h"

using namespace mlir::fp8gemm;
using mlir::ShapedType;

namespace fp8gemm::run {

std::vector<size_t> Conversion::getOutputs() const {
  std::vector<size_t> outputs;
  for (mlir::Value init :
       llvm::cast<mlir::DestinationStyleOpInterface>(op).getDpsInits())
    outputs.push_back(getIndex(init));
  return outputs;
}

static llvm::SmallVector<SizeRelation> relateSizes(mlir::Operation *op) {
  if (auto quantizer = llvm::dyn_cast<QuantizeOp>(op))
    return quantizer.getSizeRelations();
  if (auto packer = llvm::dyn_cast<PackScalesOp>(op))
    return packer.getSizeRelations();
  if (auto compressor = llvm::dyn_cast<CompressOp>(op))
    return compressor.getSizeRelations();

  auto map = llvm::cast<MapOp>(op);
  llvm::SmallVector<SizeRelation> relations;
  for (mlir::Value value : map.getInputs()) {
    auto input = llvm::cast<mlir::TypedValue<mlir::RankedTensorType>>(value);
    int64_t missing =
        map.getInit().getType().getRank() - input.getType().getRank();
    for (int64_t i : llvm::seq(input.getType().getRank()))
      if (input.getType().getDimSize(i) != 1)
        relations.push_back(
            {{"", input, i}, {"", map.getInit(), missing + i}, ""});
  }
  return relations;
}

/// Gives each dynamic size that follows from a known one its value.
static void propagate(llvm::ArrayRef<SizeRelation> relations,
                      std::vector<runtime::Tensor> &shapes) {
  auto at = [&](const Extent &extent) -> int64_t & {
    return shapes[getIndex(extent.tensor)].sizes[extent.dimension];
  };
  // A count of blocks only bounds a size, so it is asked last.
  for (bool bounds : {false, true}) {
    for (size_t round = 0; round < relations.size(); ++round) {
      for (const SizeRelation &relation : relations) {
        int64_t &blocks = at(relation.blocks), &whole = at(relation.whole);
        bool isWhole = relation.block == kWholeExtent;
        if (ShapedType::isDynamic(blocks) &&
            (isWhole || ShapedType::isStatic(whole)))
          blocks = relation.factor *
                   (isWhole ? 1 : countBlocks(whole, relation.block));
        else if (ShapedType::isDynamic(whole) && ShapedType::isStatic(blocks) &&
                 !isWhole && (bounds || relation.block == 1))
          whole = blocks / relation.factor * relation.block;
      }
    }
  }
}

llvm::FailureOr<Conversion> readConversion(mlir::Operation *op,
                                           SizeRequests &sizes) {
  Conversion conversion{op, {}, std::nullopt};
  for (mlir::Type type : op->getBlock()->getArgumentTypes()) {
    runtime::Tensor &shape = conversion.shapes.emplace_back();
    for (int64_t size : llvm::cast<ShapedType>(type).getShape())
      shape.sizes[shape.rank++] = size;
  }
  llvm::SmallVector<SizeRelation> relations = relateSizes(op);
  auto choose = [&](mlir::Value tensor, int64_t dimension,
                    SizeRequest &request) {
    propagate(relations, conversion.shapes);
    int64_t &size = conversion.shapes[getIndex(tensor)].sizes[dimension];
    if (ShapedType::isDynamic(size))
      size = request.given.value_or(request.fallback);
    request.met |= size == request.given;
    return size;
  };

  auto &[m, n, k, g] = sizes;
  auto map = llvm::dyn_cast<MapOp>(op);
  mlir::Value matrix = map ? map.getInit() : op->getOperand(0);
  // A format of 4 bits has only whole blocks.
  if (auto quantizer = llvm::dyn_cast<QuantizeOp>(op);
      quantizer && quantizer.getElement()) {
    int64_t &size = (quantizer.getTranspose() ? m : k).fallback;
    size = llvm::alignTo(size, quantizer.getBlock().getK());
  }
  int64_t rows = choose(matrix, getRowDimension(matrix), m);
  choose(matrix, getColumnDimension(matrix), k);
  if (getRowDimension(matrix) != 0)
    choose(matrix, 0, g);
  if (auto quantizer = llvm::dyn_cast<QuantizeOp>(op);
      quantizer && quantizer.getGroups()) {
    int64_t padded =
        rows + (kGroupAlignment - 1) * choose(quantizer.getGroups(), 0, g);
    SizeRequest least{std::nullopt, padded / kGroupAlignment * kGroupAlignment};
    choose(quantizer.getData(), 1, least);
  }
  propagate(relations, conversion.shapes);

  if (map)
    conversion.function = readRegion(map.getFunction().front());
  if (map && !conversion.function)
    return llvm::failure();
  return conversion;
}

std::vector<Matrix>
layOutArguments(const Conversion &conversion,
                const std::vector<runtime::Argument> &arguments) {
  std::vector<Matrix> matrices = declareArguments(arguments);
  for (auto [matrix, shape, argument] :
       llvm::zip(matrices, conversion.shapes, arguments)) {
    matrix.shape = shape;
    setTightStrides(matrix.shape, argument.layout);
  }
  return matrices;
}

void fillArguments(const Conversion &conversion, uint64_t seed,
                   std::vector<Matrix> &arguments) {
  // All ones is NaN in the results.
  for (Matrix &matrix : arguments)
    matrix.bytes.assign(matrix.getByteSize(), 0xff);
  Random random(seed);
  auto fill = [&](const Operand &operand) {
    fillOperand(operand, /*k=*/0, /*size=*/1, /*usesRange=*/true, random,
                arguments);
  };
  auto quantizer = llvm::dyn_cast<QuantizeOp>(conversion.op);
  if (auto packer = llvm::dyn_cast<PackScalesOp>(conversion.op)) {
    Operand source = readScaled(packer.getData(), packer.getSourceScales());
    fill(source);
    Matrix &scales = arguments[getIndex(packer.getScale())];
    if (!packer.getSourceScales().arePowersOfTwo() &&
        packer.getResultScales().arePowersOfTwo())
      for (int64_t row = 0; row < scales.countRows(); ++row)
        for (int64_t c = 0; c < scales.countColumns(); ++c)
          scales.set(row, c,
                     std::exp2(std::round(std::log2(scales.get(row, c)))));
    return;
  }
  auto writer = llvm::cast<mlir::DestinationStyleOpInterface>(conversion.op);
  for (mlir::Value input :
       quantizer ? llvm::to_vector_of<mlir::Value>(quantizer.getSources())
                 : writer.getDpsInputs()) {
    std::optional<Scales> scales =
        quantizer ? quantizer.getSourceScales() : std::nullopt;
    fill(scales ? readScaled(input, *scales)
                : Operand{getIndex(input), std::nullopt});
  }
  if (quantizer && quantizer.getGroups()) {
    Matrix &values = arguments[getIndex(quantizer.getGroups())];
    Workload rows;
    rows.m = arguments[getIndex(quantizer.getSources().front())].countRows();
    rows.groups.kind = quantizer.getGrouping() == Grouping::Ends
                           ? GroupKind::Ends
                           : GroupKind::Counts;
    rows.groups.count = values.countRows();
    drawGroups(rows, random, values);
  }
}

} // namespace fp8gemm::run
