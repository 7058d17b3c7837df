//===- Decoding.cpp - Tiles of 4-bit elements -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Memory delivers about 26 weights to an SM in each cycle, and the SM issues
// 128 threads' instructions. So decoding keeps up only with well under five
// instructions for each weight. It reads the order that checkpoints have, or
// else NVFP4 that has been repacked so that it takes fewer.
//
//===----------------------------------------------------------------------===//

#include "Machine/Codes.h"
#include "Machine/Quantization.h"
#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// A thread holds two rows of an operand, which are so far apart.
static constexpr std::array<int64_t, 2> kOwnRows = {0, 8};

/// How far a scale is from the first one of its tile.
template <typename Index>
static Index getScaleOffset(TileType tile, Index row, Index column) {
  int64_t size = getByteWidth(tile.getElementType());
  if (tile.getLayout().getTransposed())
    return (column * tile.getLayout().getPanelRows() + row) * size;
  return row * kCopyAlignment + column * size;
}

/// The address of the scale for `k` in the thread's first row.
static Value locateScale(ImplicitLocOpBuilder &b, const ThreadLayout &layout,
                         TileType tile, Value address, Value k, int64_t span) {
  Int column = Int(b, k) / span % tile.getDimSize(1);
  return addBytes(b, address, getScaleOffset(tile, layout.getRow(0), column));
}

namespace {
/// Each function gives the registers of one of the thread's rows, along K.
class Decoder {
public:
  Decoder(ImplicitLocOpBuilder &b, DecodeOp op, AdaptorOf<DecodeOp> adaptor)
      : b(b), op(op), adaptor(adaptor), layout(b, op.getType()),
        codes(op.getCodes().getType()), element(op.getType().getElementType()),
        columns(op.getType().getDimSize(1)) {}

  SmallVector<Value> decodeRow(int64_t row);

private:
  SwizzledRows findCodes(Int byteInRow);
  SmallVector<Value> loadWords(int64_t row);
  SmallVector<Int> loadScales(int64_t row, int64_t count);
  SmallVector<Value> loadScalePairs(int64_t row);
  Value repeatHalf(Value pair, int64_t half);
  Value pick(ArrayRef<Value> pairs, int64_t column);
  SmallVector<Value> decodeToFp8(int64_t row);
  SmallVector<Value> decodeFloats(int64_t row);
  SmallVector<Value> decodeIntegers(int64_t row);
  SmallVector<Value> decodeRepacked(int64_t row);
  Value decodeScalePair(Int word, int64_t pair) {
    return packVector(b, decodePair(b, splitWord(b, word, b.getI16Type())[pair],
                                    b.getType<Float8E4M3FNType>(), element));
  }

  bool isTransposed() {
    return op.getScales().getType().getLayout().getTransposed();
  }
  VectorType getPairType() { return VectorType::get(2, element); }
  Value asPair(Value word) {
    return LLVM::BitcastOp::create(b, getPairType(), word);
  }
  Value getPair(double low, double high) {
    return LLVM::ConstantOp::create(
        b, getPairType(),
        DenseElementsAttr::get(
            getPairType(), ArrayRef<Attribute>{b.getFloatAttr(element, low),
                                               b.getFloatAttr(element, high)}));
  }

  ImplicitLocOpBuilder &b;
  DecodeOp op;
  AdaptorOf<DecodeOp> adaptor;
  ThreadLayout layout;
  TileType codes;
  Type element;
  int64_t columns;
};
} // namespace

SwizzledRows Decoder::findCodes(Int byteInRow) {
  return {b, codes, adaptor.getCodes().front(),
          layout.getRow(0) * codes.getLayout().getSwizzle() + byteInRow};
}

/// The four lanes of a row each need one byte of every word. They all load the
/// same 16 bytes, which takes fewer instructions than loading their own.
SmallVector<Value> Decoder::loadWords(int64_t row) {
  SwizzledRows rows = findCodes(Int(b, 0));
  SmallVector<Value> words;
  for (int64_t byte = 0; byte < codes.getRowBytes(columns);
       byte += kCopyAlignment)
    words.append(loadScalars(
        b, b.getI32Type(),
        rows.locate(row, codes.getRowBytes(op.getColumn()) + byte), 4));
  return words;
}

/// The scales of the result's columns as they are stored, `count` to a
/// register.
SmallVector<Int> Decoder::loadScales(int64_t row, int64_t count) {
  TileType tile = op.getScales().getType();
  int64_t span = *op.getSpan(), bits = tile.getElementTypeBitWidth();
  int64_t total = llvm::divideCeilSigned(columns, span);
  // One load takes all that lie side by side.
  int64_t run = isTransposed() ? 1 : std::min(total, 32 / bits);
  Value first = locateScale(b, layout, tile, adaptor.getScales().front(),
                            op.getK(), span);
  auto load = [&](int64_t i) {
    Int offset(b, getScaleOffset(tile, row, op.getColumn() / span + i));
    return Int(b, LLVM::LoadOp::create(b, b.getIntegerType(run * bits),
                                       addBytes(b, first, offset)))
        .resize(32);
  };
  SmallVector<Int> words;
  for (int64_t i = 0; i < total; i += run) {
    if (i % count == 0)
      words.push_back(load(i));
    else
      words.back() = words.back() + (load(i) << i % count * bits);
  }
  return words;
}

/// The same in pairs of the result's type, or a pair of ones.
SmallVector<Value> Decoder::loadScalePairs(int64_t row) {
  if (!op.getScales())
    return {getPair(1, 1)};
  Type scale = op.getScales().getType().getElementType();
  SmallVector<Value> pairs;
  int64_t count = scale == element || isTransposed() ? 2 : 4;
  for (Int word : loadScales(row, count)) {
    if (scale == element) {
      pairs.push_back(asPair(word));
      continue;
    }
    for (int64_t pair = 0; pair < count / 2; ++pair) {
      if (isa<Float8E4M3FNType>(scale)) {
        pairs.push_back(decodeScalePair(word, pair));
        continue;
      }
      // The byte is bf16's exponent, but 0 stands for 2^-127. The NaN becomes
      // an infinity, which `decodeFloats` subtracts from itself.
      Int selector(b, 0x4140 + 0x0202 * pair);
      pairs.push_back(LLVM::MaxNumOp::create(
          b, asPair(permuteBytes(b, word, Int(b, 0), selector) << 7),
          getPair(0x1p-127, 0x1p-127)));
    }
  }
  return pairs;
}

Value Decoder::repeatHalf(Value pair, int64_t half) {
  auto index = static_cast<int32_t>(half);
  return LLVM::ShuffleVectorOp::create(b, pair, pair, ArrayRef{index, index});
}

/// The half of one of `pairs` that belongs to a column, twice.
Value Decoder::pick(ArrayRef<Value> pairs, int64_t column) {
  int64_t index = op.getScales() ? column / *op.getSpan() : 0;
  return repeatHalf(pairs[index / 2], index % 2);
}

SmallVector<Value> Decoder::decodeToFp8(int64_t row) {
  constexpr int64_t kColumnsPerRegister = 16;
  SwizzledRows rows = findCodes(layout.getColumn(0) / 2);
  CodeTable plain = CodeTable::toFp8(b, codes.getElementType(), element),
            table = plain;
  SmallVector<Int> scales = op.getScales()
                                ? loadScales(row, isTransposed() ? 1 : 4)
                                : SmallVector<Int>();
  SmallVector<Value> registers;
  for (int64_t column = 0; column < columns; column += kColumnsPerRegister) {
    if (op.getScales() && column % *op.getSpan() == 0) {
      int64_t index = column / *op.getSpan();
      table = plain.scale(isTransposed()
                              ? scales[index]
                              : permuteBytes(b, scales[index / 4], Int(b, 0),
                                             Int(b, 0x4440 + index % 4)));
    }
    Value address =
        rows.locate(row, codes.getRowBytes(op.getColumn() + column));
    registers.push_back(table.lookUp(
        Int(b, LLVM::LoadOp::create(b, b.getI16Type(), address)).resize(32)));
  }
  return registers;
}

/// A byte from the table goes into the mantissa of 0.5. One FMA then takes away
/// what a zero would give and applies the scale, with no rounding in between.
SmallVector<Value> Decoder::decodeFloats(int64_t row) {
  constexpr int64_t kOffset = 64, kStep = 8;
  CodeTable table =
      CodeTable::toIntegers(b, codes.getElementType(), kOffset, kStep);
  double zero = 0.5 + static_cast<double>(kOffset) / kStep / op.getDivisor();
  Int half(
      b,
      b.getFloatAttr(element, 0.5).getValue().bitcastToAPInt().getSExtValue() >>
          8);
  SmallVector<Value> scales = loadScalePairs(row), words = loadWords(row);
  auto offsets = llvm::map_to_vector(scales, [&](Value scale) -> Value {
    return LLVM::FMulOp::create(b, scale, getPair(-zero, -zero));
  });
  Int ownBytes = layout.lane % 4 * 0x11 + 0x40;
  SmallVector<Value> registers;
  for (int64_t i = 0; i < llvm::size(words); i += 2) {
    Int bytes = table.lookUp(permuteBytes(b, words[i], words[i + 1], ownBytes));
    Value scale = pick(scales, 8 * i), offset = pick(offsets, 8 * i);
    for (int64_t selector : {0x4140, 0x4342})
      registers.push_back(LLVM::FMAOp::create(
          b, asPair(permuteBytes(b, bytes, half, Int(b, selector))), scale,
          offset));
  }
  return registers;
}

/// A code plus 8 is read as a subnormal number, in the place that it has in its
/// byte. One FMA makes both of a pair as large, and takes the 8 away.
SmallVector<Value> Decoder::decodeIntegers(int64_t row) {
  double unit = 1.0 / op.getDivisor();
  double factor =
      unit / APFloat::getSmallest(cast<FloatType>(element).getFloatSemantics())
                 .convertToDouble();
  SmallVector<Value> scales = loadScalePairs(row), registers;
  Int ownByte = layout.lane % 4 * 0x1111,
      signs = holdConstant(b, Int(b, 0x00800008));
  Value factors = asPair(
      holdConstant(b, LLVM::BitcastOp::create(b, b.getI32Type(),
                                              getPair(factor, factor / 16))));
  for (auto [i, word] : llvm::enumerate(loadWords(row))) {
    Int biased = (permuteBytes(b, word, word, ownByte) & 0x00F0000F) ^ signs;
    Value pair = LLVM::FMAOp::create(b, asPair(biased), factors,
                                     getPair(-8 * unit, -8 * unit));
    registers.push_back(op.getScales()
                            ? LLVM::FMulOp::create(b, pair, pick(scales, 8 * i))
                            : pair);
  }
  return registers;
}

/// A code whose bits lie at bf16's sign, lowest two exponent bits and highest
/// mantissa bit is its value times 2^-126, which the scale undoes. Rotations by
/// 0, 3 and 6 bring three pairs of a repacked word there. One multiplication
/// spreads the fourth pair from the bits that are left.
SmallVector<Value> Decoder::decodeRepacked(int64_t row) {
  constexpr int64_t kWordColumns = 32, kSigns = 0x80008000,
                    kMagnitudes = 0x01C001C0;
  constexpr int64_t kLastPair = 0x001B001B, kSpread = 1 << 14 | 1 << 8 | 1 << 3;
  // The mantissa of f16 starts so much higher.
  int64_t rise = element.isF16() ? 3 : 0;
  double factor = 1.0 / op.getDivisor() /
                  APFloat::getSmallestNormalized(
                      cast<FloatType>(element).getFloatSemantics())
                      .convertToDouble();
  SwizzledRows rows = findCodes(layout.lane % 4 * 4);
  SmallVector<Int> scaleWords =
      op.getScales() ? loadScales(row, 1) : SmallVector<Int>();
  SmallVector<Value> registers;
  for (int64_t column = 0; column < columns; column += kWordColumns) {
    int64_t first = op.getColumn() + column;
    Value scales =
        op.getScales()
            ? decodeScalePair(scaleWords[column / (2 * kWordColumns)],
                              first / kWordColumns % 2)
            : getPair(1, 1);
    scales = LLVM::FMulOp::create(b, scales, getPair(factor, factor));
    Int word(b,
             LLVM::LoadOp::create(b, b.getI32Type(),
                                  rows.locate(row, codes.getRowBytes(first))));
    for (int64_t pair = 0; pair < 4; ++pair) {
      auto move = [&](int64_t up) -> Int {
        if (pair == 3)
          return (word & kLastPair) * (kSpread << up);
        return {b, LLVM::FshlOp::create(b, word, word,
                                        Int(b, (32 + up - 3 * pair) % 32))};
      };
      Int bits = (move(0) & static_cast<int32_t>(kSigns)) |
                 (move(rise) & kMagnitudes << rise);
      registers.push_back(
          LLVM::FMulOp::create(b, asPair(bits), repeatHalf(scales, pair / 2)));
    }
  }
  return registers;
}

SmallVector<Value> Decoder::decodeRow(int64_t row) {
  if (op.getRepacked())
    return decodeRepacked(row);
  if (element.isFloat(8))
    return decodeToFp8(row);
  return codes.getElementType().isInteger() ? decodeIntegers(row)
                                            : decodeFloats(row);
}

static SmallVector<Value> lowerDecode(ImplicitLocOpBuilder &b, DecodeOp op,
                                      AdaptorOf<DecodeOp> adaptor) {
  Decoder decoder(b, op, adaptor);
  SmallVector<Value> upper = decoder.decodeRow(kOwnRows[0]),
                     lower = decoder.decodeRow(kOwnRows[1]), elements;
  for (auto [first, second] : llvm::zip(upper, lower))
    for (Value each : {first, second})
      elements.append(splitWord(b, each, op.getType().getElementType()));
  return elements;
}

static SmallVector<Value> lowerRowScales(ImplicitLocOpBuilder &b,
                                         RowScalesOp op,
                                         AdaptorOf<RowScalesOp> adaptor) {
  ThreadLayout layout(b, op.getType());
  TileType tile = op.getScales().getType();
  Value first = locateScale(b, layout, tile, adaptor.getScales().front(),
                            op.getK(), op.getSpan());
  auto scales = llvm::map_to_vector(kOwnRows, [&](int64_t row) {
    return loadScale(
        b, tile.getElementType(),
        addBytes(b, first, Int(b, getScaleOffset<int64_t>(tile, row, 0))));
  });
  return llvm::map_to_vector(llvm::seq(layout.size), [&](int64_t i) {
    return scales[layout.getOffset(i).first != 0];
  });
}

static SmallVector<Value> lowerPack(ImplicitLocOpBuilder &b, PackTileOp op,
                                    AdaptorOf<PackTileOp> adaptor) {
  SmallVector<Value> bytes;
  for (size_t i = 0; i < adaptor.getSource().size(); i += 2) {
    Int low = encodeCode(b, adaptor.getSource()[i], op.getElement());
    Int high = encodeCode(b, adaptor.getSource()[i + 1], op.getElement());
    bytes.push_back((low | high << 4).resize(8));
  }
  return bytes;
}

static SmallVector<Value> lowerUnpack(ImplicitLocOpBuilder &b, UnpackTileOp op,
                                      AdaptorOf<UnpackTileOp> adaptor) {
  CodeTable table =
      CodeTable::toFp8(b, op.getElement(), op.getType().getElementType());
  ValueRange bytes = adaptor.getSource();
  SmallVector<Value> values;
  for (size_t i = 0; i < bytes.size(); i += 2) {
    Int four =
        table.lookUp(Int(b, joinBytes(b, bytes[i], bytes[i + 1])).resize(32));
    for (Value pair : splitWord(b, four, b.getI16Type()))
      llvm::append_range(values, splitBytes(b, pair));
  }
  return values;
}

void fp8gemm::addDecodePatterns(TilePatterns &patterns) {
  patterns.add(lowerDecode);
  patterns.add(lowerRowScales);
  patterns.add(lowerPack);
  patterns.add(lowerUnpack);
}
