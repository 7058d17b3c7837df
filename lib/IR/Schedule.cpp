//===- Schedule.cpp - The schedule's syntax -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Schedule.h"

#include "fp8gemm/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
using Member = int64_t Schedule::*;

/// One `name = value` or `name = [value, value]`.
struct Field {
  StringLiteral name;
  int64_t min, max;
  Member first, second = nullptr;

  bool isFlag() const { return max == 1; }
  SmallVector<Member, 2> getMembers() const {
    if (second)
      return {first, second};
    return {first};
  }
};
} // namespace

static constexpr std::array<Field, 21> kFields = {{
    {"tile", 8, 256, &Schedule::tileM, &Schedule::tileN},
    {"tile_k", 64, 256, &Schedule::tileK},
    {"swap", 0, 1, &Schedule::swap},
    {"math_groups", 1, 3, &Schedule::mathGroups},
    {"mma_n", 8, 256, &Schedule::mmaN},
    {"stages", 2, 32, &Schedule::stages},
    {"cluster", 1, 8, &Schedule::clusterM, &Schedule::clusterN},
    {"pivot", 0, 1, &Schedule::pivot},
    {"split_k", 1, 8, &Schedule::splitK},
    {"raster", 1, 64, &Schedule::raster},
    {"unroll", 1, 8, &Schedule::unroll},
    {"overlap", 0, 1, &Schedule::overlap},
    {"store_buffers", 0, 16, &Schedule::storeBuffers},
    {"hold_stores", 0, 1, &Schedule::holdStores},
    {"ctas_per_sm", 1, 4, &Schedule::ctasPerSm},
    {"prefetch", 0, 64, &Schedule::prefetch},
    {"keep_logits", 0, 1, &Schedule::keepLogits},
    {"evict_first", 0, 1, &Schedule::evictA, &Schedule::evictB},
    {"evict_result", 0, 1, &Schedule::evictResult},
    {"dequantize", 0, 1, &Schedule::dequantize},
    {"fuse_quantizer", 0, 1, &Schedule::fuseQuantizer},
}};

static SmallVector<int64_t, 24> getValues(const Schedule &schedule) {
  SmallVector<int64_t, 24> values;
  for (const Field &field : kFields)
    for (Member member : field.getMembers())
      values.push_back(schedule.*member);
  return values;
}

bool Schedule::isComplete() const {
  return !llvm::is_contained(getValues(*this), kAuto);
}

bool fp8gemm::operator==(const Schedule &lhs, const Schedule &rhs) {
  return getValues(lhs) == getValues(rhs);
}

llvm::hash_code fp8gemm::hash_value(const Schedule &schedule) {
  return llvm::hash_combine_range(getValues(schedule));
}

raw_ostream &fp8gemm::operator<<(raw_ostream &os, const Schedule &schedule) {
  llvm::ListSeparator comma;
  os << '<';
  for (const Field &field : kFields) {
    if (schedule.*field.first == Schedule().*field.first)
      continue;
    os << comma << field.name << (field.second ? " = [" : " = ");
    llvm::interleaveComma(field.getMembers(), os, [&](Member member) {
      if (field.isFlag())
        os << (schedule.*member ? "true" : "false");
      else
        os << schedule.*member;
    });
    os << (field.second ? "]" : "");
  }
  return os << '>';
}

static ParseResult parseValue(AsmParser &parser, const Field &field,
                              int64_t &value) {
  SMLoc loc = parser.getCurrentLocation();
  if (field.isFlag()) {
    value = succeeded(parser.parseOptionalKeyword("true"));
    if (value || succeeded(parser.parseOptionalKeyword("false")))
      return success();
    return parser.emitError(loc) << field.name << " must be true or false";
  }
  if (parser.parseInteger(value))
    return failure();
  if (value >= field.min && value <= field.max)
    return success();
  return parser.emitError(loc) << field.name << " must be from " << field.min
                               << " to " << field.max << ", but is " << value;
}

static ParseResult parseField(AsmParser &parser, Schedule &schedule) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name) || parser.parseEqual())
    return failure();

  const Field *field =
      llvm::find_if(kFields, [&](const Field &f) { return f.name == name; });
  if (field == kFields.end()) {
    InFlightDiagnostic error = parser.emitError(loc);
    error << "a schedule has no field '" << name << "'; it has ";
    llvm::interleaveComma(kFields, error,
                          [&](const Field &f) { error << f.name; });
    return error;
  }
  if (schedule.*field->first != Schedule().*field->first)
    return parser.emitError(loc) << name << " is given twice";

  if (!field->second)
    return parseValue(parser, *field, schedule.*field->first);
  return failure(parser.parseLSquare() ||
                 parseValue(parser, *field, schedule.*field->first) ||
                 parser.parseComma() ||
                 parseValue(parser, *field, schedule.*field->second) ||
                 parser.parseRSquare());
}

ParseResult Schedule::parse(AsmParser &parser, Schedule &schedule) {
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        return parseField(parser, schedule);
      }))
    return failure();
  if (schedule.tileM == kAuto)
    return parser.emitError(loc, "a schedule needs `tile = [rows, columns]`");
  return success();
}
