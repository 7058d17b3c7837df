//===- Dialect.cpp - The dialect, its types and attributes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/LaunchOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/IR/QuantizeOps.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static ParseResult parseExtent(AsmParser &parser, int64_t &extent) {
  extent = kWholeExtent;
  if (succeeded(parser.parseOptionalStar()))
    return success();
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseInteger(extent))
    return failure();
  if (extent <= 0)
    return parser.emitError(loc, "expected a positive size, or `*` for all");
  return success();
}

static void printExtent(AsmPrinter &printer, int64_t extent) {
  if (extent == kWholeExtent)
    printer << '*';
  else
    printer << extent;
}

static ParseResult parseShape(AsmParser &parser, SmallVector<int64_t> &shape,
                              Type &elementType) {
  return failure(parser.parseDimensionList(shape) ||
                 parser.parseType(elementType));
}

static void printShape(AsmPrinter &printer, ArrayRef<int64_t> shape,
                       Type elementType) {
  printer.printDimensionList(shape);
  printer << 'x' << elementType;
}

/// A generated parser would not know that the layout may be missing.
static ParseResult parseLayout(AsmParser &parser, SharedLayoutAttr &layout) {
  if (*parser.getCurrentLocation().getPointer() != '<')
    return success();
  return parser.parseCustomAttributeWithFallback(layout);
}

static void printLayout(AsmPrinter &printer, SharedLayoutAttr layout) {
  if (layout)
    layout.print(printer);
}

static ParseResult parseOffsets(AsmParser &parser,
                                SmallVector<Offset> &offsets) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    Offset &offset = offsets.emplace_back();
    return failure(parser.parseLSquare() || parser.parseInteger(offset.first) ||
                   parser.parseComma() || parser.parseInteger(offset.second) ||
                   parser.parseRSquare());
  });
}

static void printOffsets(AsmPrinter &printer, ArrayRef<Offset> offsets) {
  printer << '[';
  llvm::interleaveComma(offsets, printer, [&](Offset offset) {
    printer << '[' << offset.first << ", " << offset.second << ']';
  });
  printer << ']';
}

namespace {
/// Prints the long attributes once, at the top of the file.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (auto layout = dyn_cast<RegisterLayoutAttr>(attribute))
      os << (layout.isFragment() ? "fragment" : "layout");
    else if (isa<MmaAttr, PlanAttr>(attribute))
      os << (isa<MmaAttr>(attribute) ? "mma" : "plan");
    else
      return AliasResult::NoAlias;
    return AliasResult::FinalAlias;
  }
};
} // namespace

#include "fp8gemm/IR/Dialect.cpp.inc"
#include "fp8gemm/IR/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "fp8gemm/IR/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "fp8gemm/IR/Types.cpp.inc"

namespace {
/// Bytecode holds an op's properties without their names, so a reader must know
/// which of them the writer had.
struct Versions : BytecodeDialectInterface {
  explicit Versions(Dialect *dialect) : BytecodeDialectInterface(dialect) {}
  static constexpr uint64_t kCurrent = 1;

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kCurrent);
  }
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kCurrent)
      return std::make_unique<DialectVersion>();
    reader.emitError("a newer fp8gemm wrote this bytecode");
    return nullptr;
  }
};
} // namespace

void FP8GemmDialect::initialize() {
  addInterfaces<Aliases, Versions>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "fp8gemm/IR/Attributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "fp8gemm/IR/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "fp8gemm/IR/ProblemOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/MoeOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/LaunchOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/QuantizeOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/CompressOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/HostOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/MatrixOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/TileOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/RegisterOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/AsyncOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/MachineOps.cpp.inc"
      >();
}

Operation *FP8GemmDialect::materializeConstant(OpBuilder &builder,
                                               Attribute value, Type type,
                                               Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

Attribute ScheduleAttr::parse(AsmParser &parser, Type) {
  Schedule schedule;
  if (Schedule::parse(parser, schedule))
    return {};
  return get(parser.getContext(), schedule);
}

void ScheduleAttr::print(AsmPrinter &printer) const {
  printer.getStream() << getValue();
}
