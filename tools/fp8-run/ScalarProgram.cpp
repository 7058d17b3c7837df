//===- ScalarProgram.cpp - An epilogue's region in float64 ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ScalarProgram.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace fp8gemm::run {

using Operands = ScalarProgram::Operands;
using Function = ScalarProgram::Function;
using Op = ScalarProgram::Op;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
/// Covers a rounding to f32, and the approximate instructions.
static constexpr double kRelativeError = 4e-6;
/// Of the functions whose approximations are not relatively exact near a zero.
static constexpr double kAbsoluteError = 4e-6;

template <typename Value>
static Value lookup(const std::map<std::string_view, Value> &table,
                    std::string_view name) {
  auto found = table.find(name);
  return found == table.end() ? Value() : found->second;
}

static Function adapt(double (*unary)(double)) {
  if (!unary)
    return nullptr;
  return [unary](const Operands &x) { return unary(x[0]); };
}

static Function findExactFunction(std::string_view name) {
  using X = const Operands &;
  static const std::map<std::string_view, Function> table = {
      {"arith.select", [](X x) { return x[0] != 0 ? x[1] : x[2]; }},
      {"arith.extf", [](X x) { return x[0]; }},
      {"arith.negf", [](X x) { return -x[0]; }},
      {"arith.maxnumf", [](X x) { return std::fmax(x[0], x[1]); }},
      {"arith.minnumf", [](X x) { return std::fmin(x[0], x[1]); }},
      {"arith.maximumf",
       [](X x) {
         return std::isunordered(x[0], x[1]) ? kNaN : std::fmax(x[0], x[1]);
       }},
      {"arith.minimumf",
       [](X x) {
         return std::isunordered(x[0], x[1]) ? kNaN : std::fmin(x[0], x[1]);
       }},
      {"math.copysign", [](X x) { return std::copysign(x[0], x[1]); }},
      {"math.absf", adapt(std::fabs)},
      {"math.floor", adapt(std::floor)},
      {"math.ceil", adapt(std::ceil)},
      {"math.trunc", adapt(std::trunc)},
      {"math.roundeven", adapt(std::nearbyint)}};
  return lookup(table, name);
}

static Function findRoundedFunction(std::string_view name) {
  using X = const Operands &;
  static const std::map<std::string_view, Function> table = {
      {"arith.addf", [](X x) { return x[0] + x[1]; }},
      {"arith.subf", [](X x) { return x[0] - x[1]; }},
      {"arith.mulf", [](X x) { return x[0] * x[1]; }},
      {"arith.divf", [](X x) { return x[0] / x[1]; }},
      {"arith.remf", [](X x) { return std::fmod(x[0], x[1]); }},
      {"math.fma", [](X x) { return std::fma(x[0], x[1], x[2]); }},
      {"math.rsqrt", [](X x) { return 1 / std::sqrt(x[0]); }},
      {"math.sqrt", adapt(std::sqrt)},
      {"math.exp", adapt(std::exp)},
      {"math.exp2", adapt(std::exp2)},
      {"math.atan", adapt(std::atan)}};
  return lookup(table, name);
}

static Function findFunctionWithAbsoluteError(std::string_view name) {
  static const std::map<std::string_view, double (*)(double)> table = {
      {"math.log", std::log},     {"math.log2", std::log2},
      {"math.log1p", std::log1p}, {"math.expm1", std::expm1},
      {"math.tanh", std::tanh},   {"math.erf", std::erf},
      {"math.erfc", std::erfc},   {"math.sin", std::sin},
      {"math.cos", std::cos}};
  return adapt(lookup(table, name));
}

/// The low bits of an integer, which may have strayed from a whole number.
static int64_t toSigned(double value, bool isBit) {
  auto whole =
      static_cast<int64_t>(std::fmin(std::fmax(value, -0x1p62), 0x1p62));
  return isBit ? -(whole & 1) : static_cast<int32_t>(whole);
}

static int64_t toUnsigned(double value, bool isBit) {
  return toSigned(value, isBit) & (isBit ? 1 : UINT32_MAX);
}

static int64_t divideDown(int64_t a, int64_t b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/// What MLIR leaves undefined, such as dividing by zero, gives any value.
static Function findIntegerFunction(const Op &op) {
  using I = int64_t;
  using Binary = I (*)(I, I);
  // By the name without its "i", "si" or "ui".
  static const std::map<std::string_view, Binary> table = {
      {"arith.add", [](I a, I b) { return a + b; }},
      {"arith.sub", [](I a, I b) { return a - b; }},
      {"arith.mul", [](I a, I b) { return a * b; }},
      {"arith.and", [](I a, I b) { return a & b; }},
      {"arith.or", [](I a, I b) { return a | b; }},
      {"arith.xor", [](I a, I b) { return a ^ b; }},
      {"arith.shl", [](I a, I b) { return a * (I{1} << (b & 31)); }},
      {"arith.shr", [](I a, I b) { return a >> (b & 31); }},
      {"arith.max", [](I a, I b) { return std::max(a, b); }},
      {"arith.min", [](I a, I b) { return std::min(a, b); }},
      {"arith.div", [](I a, I b) { return b == 0 ? 0 : a / b; }},
      {"arith.rem", [](I a, I b) { return b == 0 ? 0 : a % b; }},
      {"arith.floordiv", divideDown},
      {"arith.ceildiv", [](I a, I b) { return -divideDown(-a, b); }},
      {"arith.ext", [](I a, I) { return a; }},
      {"arith.trunc", [](I a, I) { return a; }},
      {"arith.fpto", [](I a, I) { return a; }}};
  for (std::string_view suffix : {"i", "si", "ui"}) {
    size_t stem = op.name.size() - std::min(suffix.size(), op.name.size());
    Binary binary = lookup(table, op.name.substr(0, stem));
    if (!binary || op.name.substr(stem) != suffix)
      continue;
    auto read = suffix == "ui" ? toUnsigned : toSigned;
    return [binary, read, from = op.operandIsBit,
            to = op.resultIsBit](const Operands &x) {
      auto low =
          static_cast<int32_t>(binary(read(x[0], from), read(x[1], from)));
      return static_cast<double>(toSigned(low, to));
    };
  }
  return nullptr;
}

static Function findComparison(const Op &op) {
  enum : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
  static const std::map<std::string_view, unsigned> relations = {
      {"lt", Less},
      {"le", Less | Equal},
      {"eq", Equal},
      {"gt", Greater},
      {"ge", Greater | Equal},
      {"ne", Less | Greater},
      {"rd", Less | Equal | Greater},
      {"ue", Less | Equal | Greater | Unordered}};
  size_t space = op.name.find(' ');
  if (space == std::string_view::npos)
    return nullptr;
  // Its last two letters tell each predicate apart, "ord" and "true" too.
  std::string_view predicate = op.name.substr(space + 1);
  unsigned holds = lookup(relations, predicate.substr(predicate.size() - 2));
  bool isInteger = op.operandType == ElementType::I32;
  bool hasU = predicate.front() == 'u';
  if (hasU)
    holds |= Unordered;
  return [=, isBit = op.operandIsBit](Operands x) {
    if (isInteger && hasU)
      for (double &value : x)
        value = static_cast<double>(toUnsigned(value, isBit));
    unsigned relation = x[0] < x[1]    ? Less
                        : x[0] > x[1]  ? Greater
                        : x[0] == x[1] ? Equal
                                       : Unordered;
    return (holds & relation) != 0 ? -1.0 : 0.0;
  };
}

static Function findConversion(const Op &op) {
  ElementType from = op.operandType, to = op.resultType;
  if (op.name == "arith.truncf")
    return [to](const Operands &x) { return roundOrOverflow(to, x[0]); };
  if (op.name == "arith.bitcast")
    return [from, to](const Operands &x) {
      return decode(to, encode(from, x[0]));
    };
  if (op.name != "arith.sitofp" && op.name != "arith.uitofp")
    return nullptr;
  auto read = op.name == "arith.sitofp" ? toSigned : toUnsigned;
  return [read, to, isBit = op.operandIsBit](const Operands &x) {
    return roundOrOverflow(to, static_cast<double>(read(x[0], isBit)));
  };
}

bool ScalarProgram::append(const Op &op) {
  // The reference does not round between ops, so they must be wide.
  bool isWide = op.resultType == ElementType::F32;
  if (Function rounded = findRoundedFunction(op.name); rounded && isWide) {
    steps.push_back({rounded, op.operands, kRelativeError});
    return true;
  }
  if (Function rough = findFunctionWithAbsoluteError(op.name);
      rough && isWide) {
    steps.push_back({rough, op.operands, kRelativeError, kAbsoluteError});
    return true;
  }
  for (const Function &exact :
       {findExactFunction(op.name), findIntegerFunction(op), findComparison(op),
        findConversion(op)}) {
    if (exact) {
      steps.push_back({exact, op.operands});
      return true;
    }
  }
  return false;
}

void ScalarProgram::appendConstant(double value) {
  steps.push_back({[value](const Operands &) { return value; }, {}});
}

/// How much `function` changes from `value` if one operand is off by `error`.
static double findChange(const Function &function, Operands operands,
                         size_t index, double error, double value) {
  if (error == 0 || std::isinf(error))
    return error;
  double change = 0, exact = operands[index];
  for (double moved : {exact - error, exact + error}) {
    operands[index] = moved;
    double other = function(operands);
    if (std::isnan(other) != std::isnan(value))
      return kInfinity;
    change = std::fmax(change, std::abs(other - value));
  }
  return change;
}

Estimate ScalarProgram::evaluate(std::vector<Estimate> &values) const {
  values.resize(numArguments);
  for (const Step &step : steps) {
    Operands operands = {};
    for (size_t i = 0; i < step.operands.size(); ++i)
      operands[i] = values[step.operands[i]].value;
    double value = step.function(operands), error = 0;
    for (size_t i = 0; i < step.operands.size(); ++i)
      error += findChange(step.function, operands, i,
                          values[step.operands[i]].error, value);
    if (std::abs(value) > std::numeric_limits<float>::max())
      values.push_back({value * kInfinity, std::isinf(error) ? error : 0});
    else if (std::isnan(value))
      values.push_back({value, error});
    else
      values.push_back({value, error + step.relativeError * std::abs(value) +
                                   step.absoluteError});
  }
  return values[result];
}

} // namespace fp8gemm::run
