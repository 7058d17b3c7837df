//===- Indexing.cpp - Gathered and scattered rows -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Indexing.h"

#include <numeric>

namespace fp8gemm::run {

void drawIds(const Workload &workload, Random &random,
             std::vector<Matrix> &arguments) {
  auto pick = [&](int64_t count) {
    return static_cast<int64_t>(random.bits() % count);
  };
  for (int64_t i = 0; workload.gather && i < workload.m; ++i)
    arguments[workload.gather->index].setInteger(
        i, pick(workload.gather->rows + 2) - 1);
  if (!workload.scatter)
    return;
  std::vector<int64_t> rows(workload.scatter->rows);
  std::iota(rows.begin(), rows.end(), 0);
  for (int64_t i = 0; i < workload.m; ++i) {
    std::swap(rows[i], rows[i + pick(workload.scatter->rows - i)]);
    arguments[workload.scatter->index].setInteger(i, rows[i]);
  }
}

static Matrix makeZeros(ElementType type, int64_t rows, int64_t columns) {
  Matrix matrix{type, {nullptr, 2, {rows, columns}, {columns, 1}}, {}};
  matrix.bytes.resize(matrix.getByteSize());
  return matrix;
}

/// Calls `visit` with each entry of `ids` that names one of `rows`, and its id.
template <typename Visit>
static void forEachId(const Matrix &ids, int64_t rows, Visit visit) {
  for (int64_t i = 0; i < ids.shape.sizes[0]; ++i)
    if (int64_t id = ids.getInteger(i); id >= 0 && id < rows)
      visit(i, id);
}

static void copyRow(const Matrix &from, int64_t fromRow, Matrix &to,
                    int64_t toRow) {
  for (int64_t column = 0; column < to.shape.sizes[1]; ++column)
    std::memcpy(&to.bytes[to.getOffset(toRow, column)],
                &from.bytes[from.getOffset(fromRow, column)],
                getElementBytes(to.type));
}

static Matrix takeRows(const Matrix &source, const Matrix &ids) {
  Matrix taken =
      makeZeros(source.type, ids.shape.sizes[0], source.shape.sizes[1]);
  forEachId(ids, source.countRows(),
            [&](int64_t row, int64_t id) { copyRow(source, id, taken, row); });
  return taken;
}

/// Adds the gathered operand to the arguments, with plain scales.
static Operand gatherOperand(const Workload &workload, const RowIds &gather,
                             std::vector<Matrix> &arguments) {
  const Operand &a = workload.a;
  Operand gathered{arguments.size(), std::nullopt, 1, a.blockK};
  arguments.push_back(takeRows(arguments[a.data], arguments[gather.index]));
  if (!a.scale)
    return gathered;
  int64_t blocks = countBlocks(workload.k, a.blockK);
  Matrix scales = makeZeros(ElementType::F32, workload.m, blocks);
  const Matrix &stored = arguments[*a.scale];
  forEachId(arguments[gather.index], gather.rows, [&](int64_t row, int64_t id) {
    for (int64_t block = 0; block < blocks; ++block)
      scales.set(row, block, getScale(a, stored, 0, id, block * a.blockK));
  });
  gathered.scale = arguments.size();
  arguments.push_back(scales);
  return gathered;
}

Comparison compareIndexed(Workload workload, std::vector<Matrix> arguments,
                          std::vector<Matrix> outputs,
                          const ComparisonOptions &options) {
  if (workload.gather)
    workload.a = gatherOperand(workload, *workload.gather, arguments);
  for (size_t i = 0; workload.scatter && i < outputs.size(); ++i) {
    const Matrix &ids = arguments[workload.scatter->index];
    Matrix &before = arguments[workload.getOutputs()[i]];
    Matrix after = takeRows(outputs[i], ids);
    forEachId(ids, before.countRows(), [&](int64_t, int64_t id) {
      copyRow(before, id, outputs[i], id);
    });
    if (outputs[i].bytes != before.bytes) {
      Comparison failure;
      failure.mismatch = "a row that no id names was written";
      return failure;
    }
    before = takeRows(before, ids);
    outputs[i] = after;
  }
  return compare(workload, arguments, outputs, options);
}

} // namespace fp8gemm::run
