//===- Dialect.cpp - The dialect, its types and attributes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/Ops.h"
#include "fp8gemm/IR/QuantizeOps.h"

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

static ParseResult parseForm(AsmParser &parser, bool &sparse, bool &paired) {
  sparse = paired = false;
  if (failed(parser.parseOptionalComma()))
    return success();
  paired = succeeded(parser.parseOptionalKeyword("paired"));
  sparse = !paired;
  return sparse ? parser.parseKeyword("sparse") : ParseResult(success());
}

static void printForm(AsmPrinter &printer, bool sparse, bool paired) {
  printer << (sparse ? ", sparse" : paired ? ", paired" : "");
}

#include "fp8gemm/IR/Dialect.cpp.inc"
#include "fp8gemm/IR/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "fp8gemm/IR/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "fp8gemm/IR/Types.cpp.inc"

void FP8GemmDialect::initialize() {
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
#include "fp8gemm/IR/QuantizeOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/CompressOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/HostOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "fp8gemm/IR/TileOps.cpp.inc"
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

LogicalResult BlockAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                int64_t rows, int64_t k) {
  if (!llvm::is_contained<int64_t>({1, 32, 64, 128, kWholeExtent}, rows))
    return emitError() << "a scale block must have 1, 32, 64, 128 or * rows, "
                       << "but has " << rows;
  if (!llvm::is_contained<int64_t>({32, 64, 128, kWholeExtent}, k))
    return emitError() << "a scale block must span 32, 64, 128 or * of K, "
                       << "but spans " << k;
  return success();
}

LogicalResult MatrixType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<int64_t> shape, Type elementType) {
  if (shape.empty() || shape.size() > 3 || !isMatrixElement(elementType))
    return emitError()
           << "a matrix has rank 1 to 3, and the element type of an "
              "operand, a scale, a result or an index";
  return success();
}

LogicalResult TileType::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<int64_t> shape, Type elementType,
                               bool sparse, bool paired) {
  int64_t limit = shape.size() == 1 ? 512 : 256;
  if (llvm::any_of(shape,
                   [&](int64_t size) { return size < 1 || size > limit; }))
    return emitError() << "a tile's sizes must be from 1 to " << limit;
  if (sparse && (shape.size() != 2 || shape[0] % kMmaRows != 0 ||
                 shape[1] % kSparseMmaK != 0))
    return emitError() << "a sparse tile's sizes must be multiples of 64";
  bool isOperand = shape.size() == 2 && isOperandElement(elementType);
  if (paired && (!isOperand || sparse || shape[0] % 16 != 0))
    return emitError() << "a pair shares only a dense operand, in halves of a "
                          "multiple of 8 rows";
  bool isWide = elementType.isF32() || elementType.isSignlessInteger(32);
  if (shape.size() == 1 && isWide)
    return success();
  if (shape.size() == 2 && isWide && !sparse && shape[0] == kTensorLanes &&
      shape[1] % 16 == 0)
    return success();
  if (isOperand && shape[0] % 8 == 0 && shape[1] % kMmaK == 0 &&
      shape[1] <= kTileK)
    return success();
  return emitError() << "a tile holds f32 scales, or a multiple of 8 rows of "
                        "32, 64, 96 or 128 FP8 or int8 elements, or packed "
                        "scales, or 128 rows of accumulators";
}

bool TileType::isOperand() const {
  return getShape().size() == 2 && isOperandElement(getElementType());
}

int64_t TileType::getBytes() const {
  if (isScaleWords())
    return getScaleWordBytes(getShape()[0]);
  int64_t bytes =
      ShapedType::getNumElements(getShape()) * getByteWidth(getElementType());
  if (getSparse())
    return bytes / kTileK * (kSparseValueBytes + kMetadataBytes);
  return getPaired() ? bytes / 2 : bytes;
}

TileType TileType::resize(int64_t rows, int64_t sizeK) const {
  return get(getContext(), {rows, sizeK}, getElementType(), getSparse(),
             getPaired());
}
