//===- LowerOperands.cpp - Scales and sparsity in linalg ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include <limits>

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kMantissaBits = 23;
static constexpr int64_t kMantissaMask = (1 << kMantissaBits) - 1;
static constexpr int64_t kExponentMask = 0xFF << kMantissaBits;
/// The swizzle interleaves the four quarters of a tile's rows.
static constexpr int64_t kQuarterRows = kSwizzledTileRows / 4;
static constexpr int64_t kQuarterPitch = 4 * kScalesPerWord;

static Value getFloat(ImplicitLocOpBuilder &b, float constant) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(constant));
}

static Int toBits(ImplicitLocOpBuilder &b, Value scalar) {
  Type type = b.getIntegerType(scalar.getType().getIntOrFloatBitWidth());
  return {b, b.createOrFold<arith::BitcastOp>(type, scalar)};
}

static Value fromBits(ImplicitLocOpBuilder &b, Value bits, Type type) {
  return b.createOrFold<arith::BitcastOp>(type, bits);
}

static Int shiftRight(ImplicitLocOpBuilder &b, Value bits, Value count) {
  return {b,
          arith::ShRUIOp::create(b, bits, convert(b, count, bits.getType()))};
}

//===----------------------------------------------------------------------===//
// Scales
//===----------------------------------------------------------------------===//

static Int findBlock(ImplicitLocOpBuilder &b, Int index, int64_t block) {
  return block == kWholeExtent ? getIndex(b, 0) : index / block;
}

static Int findStart(Int index, int64_t block) {
  return index * std::max<int64_t>(block, 0);
}

static OpFoldResult countBlocks(ImplicitLocOpBuilder &b, OpFoldResult extent,
                                int64_t block) {
  if (block == kWholeExtent)
    return b.getIndexAttr(1);
  if (std::optional<int64_t> constant = getConstantIntValue(extent))
    return b.getIndexAttr(llvm::divideCeilSigned(*constant, block));
  return Value(Int(b, cast<Value>(extent)).ceilDiv(block));
}

/// The scale of the data's element at `p`, as it is stored.
static Value readScale(ImplicitLocOpBuilder &b, const Scales &scales,
                       const Position &p) {
  Int block = findBlock(b, p.row, scales.block.getRows());
  Int c = findBlock(b, p.column, scales.block.getK());
  if (scales.layout == ScaleLayout::Plain)
    return extract(b, scales.tensor, p.at(block, c));
  Int r = findStart(block, scales.block.getRows());
  Int word = c / kScalesPerWord, byte = c % kScalesPerWord;
  if (scales.layout != ScaleLayout::Swizzled) {
    Value bytes = extract(b, scales.tensor, p.at(r, word));
    return fromBits(b, shiftRight(b, bytes, byte * 8).resize(8),
                    scales.arePowersOfTwo()
                        ? Type(b.getType<Float8E8M0FNUType>())
                        : b.getType<Float8E4M3FNType>());
  }
  Int column = word * kSwizzledTileBytes + byte;
  column = column + r % kQuarterRows * kQuarterPitch;
  column = column + r % kSwizzledTileRows / kQuarterRows * kScalesPerWord;
  return extract(b, scales.tensor, p.at(r / kSwizzledTileRows, column));
}

/// The E8M0 byte of an f32 scale, which is NaN unless it is exact.
static Int encodeE8M0(ImplicitLocOpBuilder &b, Value scale) {
  Int bits = toBits(b, scale);
  Int exponent = bits / (1 << kMantissaBits);
  // The smallest scale is subnormal in f32.
  Int mantissa = (exponent == 0).resize(32) << (kMantissaBits - 1);
  Int isExact = ((bits & kExponentMask) | mantissa) == bits;
  return isExact.select(exponent, Int(b, 0xFF)).resize(8);
}

/// Stores in `scales` the f32 that `scaleAt` gives for each block of `data`.
static Value writeScales(ImplicitLocOpBuilder &b, const Scales &scales,
                         Value data,
                         function_ref<Value(const Position &)> scaleAt) {
  Type element = scales.tensor.getType().getElementType();
  int64_t span = scales.block.getK();
  if (scales.layout == ScaleLayout::Plain)
    return generate(b, scales.tensor, [&](const Position &p, Value) {
      Value scale = scaleAt(p.at(findStart(p.row, scales.block.getRows()),
                                 findStart(p.column, span)));
      if (scales.arePowersOfTwo())
        return fromBits(b, encodeE8M0(b, scale), element);
      return element.isF32() ? scale : narrow(b, scale, element);
    });

  Int rows = getExtent(b, data, Axis::Rows);
  Int columns = span == kWholeExtent
                    ? getIndex(b, 1)
                    : getExtent(b, data, Axis::Columns).ceilDiv(span);
  auto computeByte = [&](const Position &p, Value padding) {
    Int isInside = p.row < rows;
    isInside = isInside & (p.column < columns);
    Value byte = buildOrZero(b, isInside, b.getI8Type(), [&]() -> Value {
      return encodeE8M0(b, scaleAt(p.at(p.row, findStart(p.column, span))));
    });
    return isInside.select(byte, padding);
  };
  return generate(b, scales.tensor, [&](const Position &p, Value old) -> Value {
    if (scales.layout == ScaleLayout::Swizzled) {
      Int within = p.column % kSwizzledTileBytes;
      Int r = p.row * kSwizzledTileRows;
      r = r + within / kQuarterPitch;
      r = r + within % kQuarterPitch / kScalesPerWord * kQuarterRows;
      Int c = p.column / kSwizzledTileBytes * kScalesPerWord;
      c = c + within % kScalesPerWord;
      return fromBits(b, computeByte(p.at(r, c), toBits(b, old)), element);
    }
    Int word(b, 0);
    for (int64_t i : llvm::seq(kScalesPerWord)) {
      Int padding = shiftRight(b, old, getIndex(b, 8 * i)).resize(8);
      Int byte =
          computeByte(p.at(p.row, p.column * kScalesPerWord + i), padding);
      word = word | byte.resize(32) << 8 * i;
    }
    return word;
  });
}

static Value buildEmptyScales(ImplicitLocOpBuilder &b, const Scales &scales,
                              OpFoldResult rows, OpFoldResult sizeK,
                              Type element) {
  OpFoldResult down = countBlocks(b, rows, scales.block.getRows());
  return buildEmptyMatrix(b, scales.tensor, down,
                          countBlocks(b, sizeK, scales.block.getK()), element);
}

Value fp8gemm::unpackScales(ImplicitLocOpBuilder &b, const Scales &scales,
                            OpFoldResult rows, OpFoldResult sizeK) {
  if (scales.layout == ScaleLayout::Plain)
    return scales.tensor;
  Value plain =
      buildEmptyScales(b, scales, rows, sizeK, b.getType<Float8E8M0FNUType>());
  return generate(b, plain, [&](const Position &p, Value) {
    return readScale(b, scales,
                     p.at(findStart(p.row, scales.block.getRows()),
                          findStart(p.column, scales.block.getK())));
  });
}

SmallVector<Value> fp8gemm::lowerToLinalg(ImplicitLocOpBuilder &b,
                                          PackScalesOp op) {
  return {writeScales(b, op.getResultScales(), op.getData(),
                      [&](const Position &p) {
                        return widen(b, readScale(b, op.getSourceScales(), p));
                      })};
}

//===----------------------------------------------------------------------===//
// Quantizing
//===----------------------------------------------------------------------===//

/// The largest magnitude in the block that starts at `p`.
static Value findAmax(ImplicitLocOpBuilder &b, Value values, BlockAttr block,
                      const Position &p) {
  auto findEnd = [&](Int start, int64_t span, Axis axis) {
    Int extent = getExtent(b, values, axis);
    return span == kWholeExtent ? extent : (start + span).min(extent);
  };
  Int lastRow = findEnd(p.row, block.getRows(), Axis::Rows);
  Int lastColumn = findEnd(p.column, block.getK(), Axis::Columns);
  auto scanRow = [&](Int row, ValueRange above) -> SmallVector<Value> {
    return buildLoop(
        b, p.column, lastColumn, above,
        [&](Int column, ValueRange amax) -> SmallVector<Value> {
          Value magnitude =
              math::AbsFOp::create(b, extract(b, values, p.at(row, column)));
          return {arith::MaximumFOp::create(b, amax.front(), magnitude)};
        });
  };
  return buildLoop(b, p.row, lastRow, getFloat(b, 0), scanRow).front();
}

static Value fitScale(ImplicitLocOpBuilder &b, Value amax, Type element,
                      const Scales &scales) {
  Value scale =
      arith::MulFOp::create(b, amax, getFloat(b, 1 / getRange(element).second));
  scale = arith::MaximumFOp::create(
      b, scale, getFloat(b, std::numeric_limits<float>::min()));
  if (scales.arePowersOfTwo())
    scale = fromBits(b, (toBits(b, scale) + kMantissaMask) & kExponentMask,
                     b.getF32Type());
  Int isFinite = toBits(b, amax) < kExponentMask;
  return isFinite.select(scale,
                         getFloat(b, std::numeric_limits<float>::quiet_NaN()));
}

Value fp8gemm::narrow(ImplicitLocOpBuilder &b, Value value, Type element) {
  if (isa<FloatType>(element))
    return arith::TruncFOp::create(b, element, value);
  Value isNumber =
      arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, value, value);
  value = arith::SelectOp::create(b, isNumber, value, getFloat(b, 0));
  return arith::FPToSIOp::create(b, element,
                                 math::RoundEvenOp::create(b, value));
}

static Value divide(ImplicitLocOpBuilder &b, Value value, Value scale) {
  return arith::MulFOp::create(b, value,
                               arith::DivFOp::create(b, getFloat(b, 1), scale));
}

SmallVector<Value> fp8gemm::quantize(ImplicitLocOpBuilder &b, Value values,
                                     Value data, const Scales &scales) {
  Type element = getElementTypeOrSelf(data);
  OpFoldResult rows = buildSize(b, data, getRowDimension(data));
  Scales wide = {
      cast<TypedValue<RankedTensorType>>(buildEmptyScales(
          b, scales, rows, buildSize(b, data, getColumnDimension(data)),
          b.getF32Type())),
      scales.block, ScaleLayout::Plain};
  wide.tensor = cast<TypedValue<RankedTensorType>>(
      writeScales(b, wide, data, [&](const Position &p) {
        return fitScale(b, findAmax(b, values, scales.block, p), element,
                        scales);
      }));

  Value narrowed = generate(b, data, [&](const Position &p, Value) {
    return narrow(b, divide(b, extract(b, values, p), readScale(b, wide, p)),
                  element);
  });
  return {narrowed, writeScales(b, scales, data, [&](const Position &p) {
            return readScale(b, wide, p);
          })};
}

static Scales getGlobalScales(const MatmulOperand &operand) {
  return {operand.globalScale, operand.getGlobalBlock(), ScaleLayout::Plain};
}

/// A matrix of f32 for each element of an operand.
static Value buildEmptyValues(ImplicitLocOpBuilder &b,
                              const MatmulOperand &operand) {
  OpFoldResult rows = buildSize(b, operand.data, getRowDimension(operand.data));
  OpFoldResult sizeK = b.getIndexAttr(operand.getK());
  if (ShapedType::isDynamic(operand.getK()))
    sizeK =
        Value(getExtent(b, operand.data, Axis::Columns) * operand.getPacking());
  return buildEmptyMatrix(b, operand.data, rows, sizeK, b.getF32Type());
}

/// For each of a repacked word's pairs, where its first element's bits lie.
static constexpr int64_t kRepackedPlaces[4][4] = {
    {6, 7, 8, 15}, {9, 10, 11, 18}, {12, 13, 14, 21}, {3, 4, 0, 1}};

/// The four bits of the element at `p`.
static Int readCode(ImplicitLocOpBuilder &b, const MatmulOperand &operand,
                    const Position &p) {
  auto read = [&](Int column, Int bit) {
    return shiftRight(b, extract(b, operand.data, p.at(p.row, column)), bit);
  };
  if (!operand.isRepacked())
    return read(p.column / 2, p.column % 2 * 4).resize(4);
  Int word = p.column / 32 * 4 + p.column % 8 / 2, pair = p.column % 32 / 8;
  Int code(b, 0, b.getI8Type());
  for (int64_t bit : llvm::seq(4)) {
    Int place = getIndex(b, kRepackedPlaces[0][bit]);
    for (int64_t other : {1, 2, 3})
      place = (pair == other)
                  .select(getIndex(b, kRepackedPlaces[other][bit]), place);
    place = (place + p.column % 2 * 16) % 32;
    code = code | (read(word * 4 + place / 8, place % 8) & 1) << bit;
  }
  return code.resize(4);
}

Value fp8gemm::decode(ImplicitLocOpBuilder &b, const MatmulOperand &operand) {
  return generate(
      b, buildEmptyValues(b, operand), [&](const Position &p, Value) {
        Value value =
            widen(b, fromBits(b, readCode(b, operand, p), operand.packed));
        value = arith::MulFOp::create(
            b, value, widen(b, readScale(b, operand.getScales(), p)));
        if (operand.globalScale)
          value = arith::MulFOp::create(
              b, value, readScale(b, getGlobalScales(operand), p));
        return value;
      });
}

/// The bits of the nearest element, in the low half of a byte.
static Int encode(ImplicitLocOpBuilder &b, Value value, Type element) {
  auto [least, most] = getRange(element);
  Value isNumber =
      arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, value, value);
  value = arith::SelectOp::create(b, isNumber, value, getFloat(b, 0));
  value = arith::MaximumFOp::create(b, value, getFloat(b, least));
  value = arith::MinimumFOp::create(b, value, getFloat(b, most));
  return toBits(b, narrow(b, value, element)).resize(8);
}

/// The data, the scales and any global scale of a 4-bit format.
static SmallVector<Value> quantizePacked(ImplicitLocOpBuilder &b, Value values,
                                         MatmulOperand result) {
  Type scaleElement = getElementTypeOrSelf(result.scale);
  auto findUnit = [&](BlockAttr block, const Position &p) -> Value {
    Value amax = findAmax(b, values, block, p);
    return arith::MulFOp::create(
        b, amax, getFloat(b, 1 / getRange(result.packed).second));
  };
  if (result.globalScale) {
    Scales global = getGlobalScales(result);
    result.globalScale = cast<TypedValue<RankedTensorType>>(
        writeScales(b, global, values, [&](const Position &p) {
          return fitScale(b, findUnit(global.block, p), scaleElement, global);
        }));
  }
  auto removeGlobal = [&](Value value, const Position &p) {
    return result.globalScale
               ? divide(b, value, readScale(b, getGlobalScales(result), p))
               : value;
  };
  result.scale = cast<TypedValue<RankedTensorType>>(
      writeScales(b, result.getScales(), values, [&](const Position &p) {
        if (result.globalScale)
          return removeGlobal(findUnit(result.block, p), p);
        return fitScale(b, findAmax(b, values, result.block, p), result.packed,
                        result.getScales());
      }));
  SmallVector<Value> results = {
      generate(b, result.data,
               [&](const Position &pair, Value) {
                 Int byte(b, 0, b.getI8Type());
                 for (int64_t i : {0, 1}) {
                   Position p = pair.at(pair.row, pair.column * 2 + i);
                   Value value = removeGlobal(extract(b, values, p), p);
                   value = divide(
                       b, value, widen(b, readScale(b, result.getScales(), p)));
                   byte = byte | encode(b, value, result.packed) << 4 * i;
                 }
                 return byte;
               }),
      result.scale};
  if (result.globalScale)
    results.push_back(result.globalScale);
  return results;
}

/// An element of the source, times its scale.
static Value readSource(ImplicitLocOpBuilder &b, QuantizeOp op,
                        const Position &p) {
  Value value = extract(b, op.getSources().front(), p);
  for (auto [i, source] : llvm::drop_begin(llvm::enumerate(op.getSources())))
    value = (Int(b, p.matrix) == static_cast<int64_t>(i))
                .select(extract(b, source, p), value);
  value = widen(b, value);
  if (std::optional<Scales> scales = op.getSourceScales())
    value = arith::MulFOp::create(b, value, widen(b, readScale(b, *scales, p)));
  return value;
}

/// Goes through the first `count` groups. `visit` gets the rows of each, where
/// it starts once padded, and what it gave for the one before.
static Value scanGroups(ImplicitLocOpBuilder &b, QuantizeOp op, Int count,
                        Value initial,
                        function_ref<Value(Int, Int, Int, Value)> visit) {
  Int zero = getIndex(b, 0);
  Int rows = getExtent(b, op.getSources().front(), Axis::Rows);
  return buildLoop(b, zero, count, {zero, zero, initial},
                   [&](Int group, ValueRange state) -> SmallVector<Value> {
                     Int begin(b, state[0]), start(b, state[1]);
                     Int end = findGroupEnd(b, *op.getGrouping(),
                                            op.getGroups(), group, begin, rows);
                     Int padded = (end - begin).ceilDiv(kGroupAlignment) *
                                  kGroupAlignment;
                     return {end, start + padded,
                             visit(begin, end, start, state[2])};
                   })
      .back();
}

SmallVector<Value> fp8gemm::lowerToLinalg(ImplicitLocOpBuilder &b,
                                          QuantizeOp op) {
  Value values = generate(
      b, buildEmptyValues(b, op.getResultOperand()),
      [&](const Position &p, Value) {
        if (!op.getGroups())
          return readSource(b, op,
                            op.getTranspose() ? p.at(p.column, p.row) : p);
        Int none = getExtent(b, op.getSources().front(), Axis::Rows);
        Int row(b, scanGroups(b, op, getSize(b, op.getGroups(), 0), none,
                              [&](Int begin, Int end, Int start, Value found) {
                                Int offset = p.column - start;
                                Int isInside = offset < end - begin;
                                return isInside.select(begin + offset, found);
                              }));
        return buildOrZero(b, row < none, b.getF32Type(),
                           [&] { return readSource(b, op, p.at(row, p.row)); });
      });
  if (op.getElement())
    return quantizePacked(b, values, op.getResultOperand());
  SmallVector<Value> results =
      quantize(b, values, op.getData(), op.getResultScales());
  if (op.getGroups())
    results.push_back(generateVector(b, op.getPaddedCounts(), [&](Int group) {
      Value count = scanGroups(
          b, op, group + 1, getIndex(b, 0), [](Int begin, Int end, Int, Value) {
            return (end - begin).ceilDiv(kGroupAlignment) * kGroupAlignment;
          });
      return convert(b, count, b.getI32Type());
    }));
  return results;
}

//===----------------------------------------------------------------------===//
// Sparsity
//===----------------------------------------------------------------------===//

/// A byte of metadata covers two fours, with two bits for each position.
static constexpr int64_t kFoursPerByte = 2, kPositionBits = 2;
static constexpr int64_t kNibbleBits = kSparseKept * kPositionBits;

Value fp8gemm::decompress(ImplicitLocOpBuilder &b, const MatmulOperand &operand,
                          OpFoldResult sizeK) {
  Type element = operand.data.getType().getElementType();
  Value dense = buildEmptyMatrix(
      b, operand.data,
      buildSize(b, operand.data, getRowDimension(operand.data)), sizeK,
      element);
  return generate(b, dense, [&](const Position &p, Value) {
    Int four = p.column / kSparseSpan;
    Int column = p.column / kMetadataK * kMetadataK;
    column = column + p.row % kMetadataRows * kMetadataRowBytes;
    column = column + four / kFoursPerByte % kMetadataRowBytes;
    Value byte =
        extract(b, operand.metadata, p.at(p.row / kMetadataRows, column));
    Int nibble = shiftRight(b, byte, four % kFoursPerByte * kNibbleBits);
    Int own = convert(b, p.column % kSparseSpan, b.getI8Type());
    Value value = getZero(b, element);
    for (int64_t i : llvm::seq(kSparseKept)) {
      Int isHere = nibble / (1 << kPositionBits * i) % kSparseSpan == own;
      value = isHere.select(
          extract(b, operand.data, p.at(p.row, four * kSparseKept + i)), value);
    }
    return value;
  });
}

namespace {
/// Four neighbours along K, as i32.
struct Four {
  /// The one whose number within its row is the column of `p`.
  Four(ImplicitLocOpBuilder &b, Value source, const Position &p);

  /// The positions of the two that are kept, in order.
  std::array<Int, 2> choose(ImplicitLocOpBuilder &b) const;

  SmallVector<Int> bytes, magnitudes;
};
} // namespace

Four::Four(ImplicitLocOpBuilder &b, Value source, const Position &p) {
  for (int64_t i : llvm::seq(kSparseSpan)) {
    Int column = p.column * kSparseSpan + i;
    Int isInside = column < getExtent(b, source, Axis::Columns);
    isInside = isInside & (p.row < getExtent(b, source, Axis::Rows));
    Int byte =
        Int(b, buildOrZero(b, isInside, b.getI8Type(),
                           [&]() -> Value {
                             return toBits(
                                 b, extract(b, source, p.at(p.row, column)));
                           }))
            .resize(32);
    Int magnitude = getElementTypeOrSelf(source).isInteger()
                        ? byte.min(Int(b, 0x100) - byte)
                        : byte & 0x7F;
    magnitudes.push_back(magnitude);
    bytes.push_back((magnitude == 0).select(magnitude, byte));
  }
}

std::array<Int, 2> Four::choose(ImplicitLocOpBuilder &b) const {
  // Below the magnitude, a key holds the position, with the earliest largest.
  constexpr int64_t kLast = kSparseSpan - 1;
  Int best(b, 0), second = best;
  for (int64_t i : llvm::seq(kSparseSpan)) {
    Int key = magnitudes[i] * kSparseSpan + (kLast - i);
    second = second.max(best.min(key));
    best = best.max(key);
  }
  Int x = (best & kLast) ^ kLast, y = (second & kLast) ^ kLast;
  return {x.min(y), x.max(y)};
}

SmallVector<Value> fp8gemm::lowerToLinalg(ImplicitLocOpBuilder &b,
                                          CompressOp op) {
  Value source = op.getSource();
  Value data = generate(b, op.getData(), [&](const Position &p, Value old) {
    Four four(b, source, p.at(p.row, p.column / kSparseKept));
    auto [first, second] = four.choose(b);
    Int position = (p.column % kSparseKept == 0).select(first, second);
    Int byte = four.bytes.front();
    for (int64_t i : llvm::seq<int64_t>(1, kSparseSpan))
      byte = (position == i).select(four.bytes[i], byte);
    return fromBits(b, byte.resize(8), old.getType());
  });
  Value metadata =
      generate(b, op.getMetadata(), [&](const Position &p, Value) -> Value {
        Int row = p.row * kMetadataRows;
        row = row + p.column % kMetadataK / kMetadataRowBytes;
        Int pair = p.column / kMetadataK * kMetadataRowBytes;
        pair = pair + p.column % kMetadataRowBytes;
        Int byte(b, 0);
        for (int64_t i : llvm::seq(kFoursPerByte)) {
          auto [first, second] =
              Four(b, source, p.at(row, pair * kFoursPerByte + i)).choose(b);
          byte = byte | (first | second << kPositionBits) << kNibbleBits * i;
        }
        return byte.resize(8);
      });
  if (!op.getViolations())
    return {data, metadata};

  Int fours = getExtent(b, source, Axis::Columns).ceilDiv(kSparseSpan);
  Value violations =
      generate(b, op.getViolations(), [&](const Position &p, Value) {
        auto check = [&](Int j, ValueRange least) -> SmallVector<Value> {
          Four four(b, source, p.at(p.row, j));
          Int zeros(b, 0);
          for (Int magnitude : four.magnitudes)
            zeros = zeros + (magnitude == 0).resize(32);
          Int column = convert(b, j * kSparseSpan, b.getI32Type());
          // Unsigned, -1 is the largest number.
          Int isDense = zeros < kSparseSpan - kSparseKept;
          return {isDense.select(column.min(least.front()), least.front())};
        };
        Value none = Int(b, -1);
        return buildLoop(b, getIndex(b, 0), fours, none, check).front();
      });
  return {data, metadata, violations};
}
