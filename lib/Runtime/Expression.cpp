//===- Expression.cpp - Arithmetic on the sizes of a call -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Expression.h"

#include "fp8gemm/Runtime/Failure.h"

#include <algorithm>
#include <charconv>
#include <limits>

namespace fp8gemm::runtime {

static bool consumePrefix(std::string_view &text, std::string_view prefix) {
  if (text.substr(0, prefix.size()) != prefix)
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <typename Integer>
static bool consumeInteger(std::string_view &text, Integer &value) {
  auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

class Expression::Parser {
public:
  Parser(std::string_view text, ExpressionScope &scope,
         std::vector<Call> &calls)
      : rest(text), scope(scope), calls(calls) {}

  Status parseWhole(Term &term) {
    FP8GEMM_TRY(parseTerm(term, /*depth=*/0));
    skipSpaces();
    return rest.empty() ? Status() : expected("the end");
  }

private:
  Status parseTerm(Term &term, int depth) {
    std::string_view word = takeWord();
    if (word.empty())
      return expected("a number, a variable or a call");
    if (consume("("))
      return parseCall(word, term, depth + 1);
    if (word[0] == '-' || (word[0] >= '0' && word[0] <= '9'))
      return parseConstant(word, term);
    return parseVariable(word, term);
  }

  static Status parseConstant(std::string_view word, Term &term) {
    std::string_view digits = word;
    if (!consumeInteger(digits, term.value) || !digits.empty())
      return invalidArgument("'", abridge(word), "' is not a 64-bit integer");
    term.kind = Kind::Constant;
    return {};
  }

  Status parseVariable(std::string_view word, Term &term) const {
    if (word == "sm_count") {
      term.kind = Kind::SmCount;
      return {};
    }
    if (word == "workspace") {
      term.kind = Kind::Workspace;
      return scope.hasWorkspace
                 ? Status()
                 : invalidArgument("'workspace' is known only within a launch");
    }

    std::string_view tail = word;
    size_t argument = 0, dimension = 0;
    bool known = consumePrefix(tail, "arg") && consumeInteger(tail, argument);
    if (consumePrefix(tail, ".address"))
      term.kind = Kind::Address;
    else if (consumePrefix(tail, ".size"))
      term.kind = Kind::Size;
    else if (consumePrefix(tail, ".stride"))
      term.kind = Kind::Stride;
    else
      known = false;
    bool hasDimension = term.kind != Kind::Address;
    if (!known || (hasDimension && !consumeInteger(tail, dimension)) ||
        !tail.empty())
      return invalidArgument("unknown variable '", abridge(word), "'");

    if (argument >= scope.argumentRanks.size())
      return invalidArgument("'", abridge(word),
                             "' is out of range: the function has ",
                             scope.argumentRanks.size(), " arguments");
    size_t rank = scope.argumentRanks[argument];
    if (hasDimension && dimension >= rank)
      return invalidArgument("'", abridge(word),
                             "' is out of range: the argument has rank ", rank);
    term.argument = static_cast<uint8_t>(argument);
    term.value = static_cast<int64_t>(dimension);
    return {};
  }

  Status parseCall(std::string_view name, Term &term, int depth) {
    if (depth > kMaxDepth)
      return invalidArgument("calls are nested more than ", kMaxDepth, " deep");
    std::optional<Operator> op = lookUpOperator(name);
    if (!op)
      return invalidArgument("unknown function '", abridge(name), "'");

    Call call;
    call.op = *op;
    int numOperands = *op == Operator::Select ? 3 : 2;
    for (int i = 0; i < numOperands; ++i) {
      if (i > 0 && !consume(","))
        return expected("','");
      FP8GEMM_TRY(parseTerm(call.operands[i], depth));
    }
    if (!consume(")"))
      return expected("')'");

    call.id = identify(call);
    term.kind = Kind::Call;
    term.value = static_cast<int64_t>(calls.size());
    calls.push_back(call);
    return {};
  }

  uint32_t identify(const Call &call) {
    // The operator and the operands' kinds, then each operand's value.
    std::array<int64_t, 4> key = {static_cast<int64_t>(call.op)};
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const Term &term = call.operands[i];
      key[0] = key[0] << 16 | static_cast<int>(term.kind) << 8 | term.argument;
      key[i + 1] = term.kind == Kind::Call ? calls[term.value].id : term.value;
    }
    return scope.callIds.try_emplace(key, scope.callIds.size() + 1)
        .first->second;
  }

  static std::optional<Operator> lookUpOperator(std::string_view name) {
    static constexpr std::pair<std::string_view, Operator> kOperators[] = {
        {"add", Operator::Add},         {"sub", Operator::Sub},
        {"mul", Operator::Mul},         {"div", Operator::Div},
        {"ceildiv", Operator::CeilDiv}, {"mod", Operator::Mod},
        {"min", Operator::Min},         {"max", Operator::Max},
        {"eq", Operator::Eq},           {"ne", Operator::Ne},
        {"lt", Operator::Lt},           {"le", Operator::Le},
        {"and", Operator::And},         {"or", Operator::Or},
        {"select", Operator::Select}};
    for (auto [spelling, op] : kOperators)
      if (spelling == name)
        return op;
    return std::nullopt;
  }

  void skipSpaces() {
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  }

  bool consume(std::string_view punctuation) {
    skipSpaces();
    return consumePrefix(rest, punctuation);
  }

  std::string_view takeWord() {
    skipSpaces();
    std::string_view word = rest.substr(0, rest.find_first_of(" (),"));
    rest.remove_prefix(word.size());
    return word;
  }

  static std::string_view abridge(std::string_view text) {
    return text.substr(0, 40);
  }

  Status expected(const char *what) const {
    if (rest.empty())
      return invalidArgument("expected ", what, " at the end");
    return invalidArgument("expected ", what, " before '", abridge(rest), "'");
  }

  std::string_view rest;
  ExpressionScope &scope;
  std::vector<Call> &calls;
};

Status Expression::parse(std::string_view text, ExpressionScope &scope,
                         Expression &expression) {
  Expression parsed;
  FP8GEMM_TRY(Parser(text, scope, parsed.calls).parseWhole(parsed.root));
  parsed.source = text;
  expression = std::move(parsed);
  return {};
}

static bool canDivide(int64_t dividend, int64_t divisor) {
  return divisor != 0 &&
         (divisor != -1 || dividend != std::numeric_limits<int64_t>::min());
}

static int64_t divideRoundingUp(int64_t dividend, int64_t divisor) {
  int64_t remainder = dividend % divisor;
  bool truncatedDown = remainder != 0 && (remainder < 0) == (divisor < 0);
  return dividend / divisor + truncatedDown;
}

int64_t Expression::evaluate(const Call &call, Bindings &bindings,
                             bool &undefined) const {
  uint32_t slot = call.id % Bindings::kNumSlots;
  if (bindings.knownIds[slot] == call.id)
    return bindings.knownValues[slot];
  int64_t value = compute(call, bindings, undefined);
  if (!undefined) {
    bindings.knownIds[slot] = call.id;
    bindings.knownValues[slot] = value;
  }
  return value;
}

[[gnu::always_inline]] inline int64_t
Expression::compute(const Call &call, Bindings &bindings,
                    bool &undefined) const {
  int64_t lhs = evaluate(call.operands[0], bindings, undefined);
  // These are lazy, so that a condition can guard a division.
  if (call.op == Operator::Select)
    return evaluate(call.operands[lhs ? 1 : 2], bindings, undefined);
  if ((call.op == Operator::And && !lhs) || (call.op == Operator::Or && lhs))
    return lhs != 0;

  int64_t rhs = evaluate(call.operands[1], bindings, undefined);
  int64_t result = 0;
  switch (call.op) {
  case Operator::Add:
    undefined |= __builtin_add_overflow(lhs, rhs, &result);
    return result;
  case Operator::Sub:
    undefined |= __builtin_sub_overflow(lhs, rhs, &result);
    return result;
  case Operator::Mul:
    undefined |= __builtin_mul_overflow(lhs, rhs, &result);
    return result;
  case Operator::Div:
  case Operator::CeilDiv:
  case Operator::Mod:
    if (!canDivide(lhs, rhs)) {
      undefined = true;
      return 0;
    }
    if (call.op == Operator::CeilDiv)
      return divideRoundingUp(lhs, rhs);
    return call.op == Operator::Div ? lhs / rhs : lhs % rhs;
  case Operator::Min:
    return std::min(lhs, rhs);
  case Operator::Max:
    return std::max(lhs, rhs);
  case Operator::Eq:
    return lhs == rhs;
  case Operator::Ne:
    return lhs != rhs;
  case Operator::Lt:
    return lhs < rhs;
  case Operator::Le:
    return lhs <= rhs;
  case Operator::And:
  case Operator::Or:
  case Operator::Select:
    break;
  }
  return rhs != 0;
}

bool Expression::isAlwaysDefined(const Term &term,
                                 const std::vector<Call> &calls) {
  if (term.kind != Kind::Call)
    return true;
  const Call &call = calls[term.value];
  return call.op >= Operator::Min &&
         std::all_of(call.operands.begin(), call.operands.end(),
                     [&](const Term &t) { return isAlwaysDefined(t, calls); });
}

Expression::Term Expression::fold(const Term &term, Bindings &bindings,
                                  std::vector<Call> &kept) const {
  if (term.kind == Kind::Address || term.kind == Kind::Workspace)
    return term;
  bool undefined = false;
  if (term.kind != Kind::Call) {
    int64_t value = evaluate(term, bindings, undefined);
    return value == kVaries ? term : Term{Kind::Constant, 0, value};
  }

  Call call = calls[term.value];
  for (Term &operand : call.operands)
    operand = fold(operand, bindings, kept);
  auto isConstant = [](const Term &t) { return t.kind == Kind::Constant; };
  const auto &[lhs, rhs, third] = call.operands;
  if (call.op == Operator::Select && isConstant(lhs))
    return lhs.value ? rhs : third;
  // These drop `lhs`, such as a test of whether M is 1.
  if (isAlwaysDefined(lhs, kept) && isConstant(rhs)) {
    if (call.op == (rhs.value ? Operator::Or : Operator::And))
      return {Kind::Constant, 0, rhs.value != 0};
    if (call.op == Operator::Select && isConstant(third) &&
        rhs.value == third.value)
      return rhs;
  }
  bool testsAlignment = call.op == Operator::Mod && lhs.kind == Kind::Address &&
                        isConstant(rhs) && rhs.value > 0 &&
                        kKnownAlignment % rhs.value == 0;
  bool ignoresRhs = call.op == (lhs.value ? Operator::Or : Operator::And);
  if (testsAlignment || (isConstant(lhs) && (ignoresRhs || isConstant(rhs)))) {
    int64_t value = evaluate(term, bindings, undefined);
    if (!undefined)
      return {Kind::Constant, 0, value};
  }
  kept.push_back(call);
  return {Kind::Call, 0, static_cast<int64_t>(kept.size() - 1)};
}

bool Expression::readsSmCount() const {
  auto isSmCount = [](const Term &term) { return term.kind == Kind::SmCount; };
  return isSmCount(root) ||
         std::any_of(calls.begin(), calls.end(), [&](const Call &call) {
           return std::any_of(call.operands.begin(), call.operands.end(),
                              isSmCount);
         });
}

void Expression::specialize(Bindings &bindings) {
  std::vector<Call> kept;
  root = fold(root, bindings, kept);
  calls = std::move(kept);
}

} // namespace fp8gemm::runtime
