//===- ExpressionTest.cpp - Tests of expressions --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Expression.h"

#include "Example.h"

using namespace fp8gemm::runtime;
using namespace fp8gemm::runtime::test;

static Status parse(std::string_view text, Expression &expression) {
  ExpressionScope scope = {{2, 1}, /*hasWorkspace=*/true};
  return Expression::parse(text, scope, expression);
}

static Status parse(std::string_view text) {
  Expression expression;
  return parse(text, expression);
}

static std::optional<int64_t> evaluate(std::string_view text) {
  Expression expression;
  EXPECT_TRUE(succeeds(parse(text, expression))) << text;
  Tensor arguments[] = {{at(4096), 2, {3, 5}, {7, 1}},
                        {at(8192), 1, {11}, {13}}};
  bool undefined = false;
  Bindings bindings(arguments, 132, 64);
  int64_t value = expression.evaluate(bindings, undefined);
  return undefined ? std::nullopt : std::optional(value);
}

TEST(Expression, ReadsVariables) {
  EXPECT_EQ(evaluate("arg0.address"), 4096);
  EXPECT_EQ(evaluate("arg0.size1"), 5);
  EXPECT_EQ(evaluate("arg0.stride0"), 7);
  EXPECT_EQ(evaluate("arg1.address"), 8192);
  EXPECT_EQ(evaluate("arg1.size0"), 11);
  EXPECT_EQ(evaluate("arg1.stride0"), 13);
  EXPECT_EQ(evaluate("sm_count"), 132);
  EXPECT_EQ(evaluate("workspace"), 64);
}

TEST(Expression, Computes) {
  const std::pair<const char *, int64_t> cases[] = {
      {"-9223372036854775808", INT64_MIN},
      {" add( 2 ,mul(3, 4) ) ", 14},
      {"sub(2, 5)", -3},
      {"div(7, 2)", 3},
      {"div(-7, 2)", -3},
      {"mod(-7, 4)", -3},
      {"ceildiv(0, 4)", 0},
      {"ceildiv(8, 4)", 2},
      {"ceildiv(9, 4)", 3},
      {"ceildiv(-9, 4)", -2},
      {"ceildiv(-9, -4)", 3},
      {"ceildiv(9223372036854775807, 2)", int64_t(1) << 62},
      {"min(2, -3)", -3},
      {"max(2, -3)", 2},
      {"eq(2, 2)", 1},
      {"eq(2, 3)", 0},
      {"ne(2, 2)", 0},
      {"ne(2, 3)", 1},
      {"lt(2, 2)", 0},
      {"lt(2, 3)", 1},
      {"le(2, 2)", 1},
      {"le(3, 2)", 0},
      {"and(2, 4)", 1},
      {"and(2, 0)", 0},
      {"or(0, 4)", 1},
      {"or(4, 0)", 1},
      {"or(0, 0)", 0},
      {"select(5, 6, 7)", 6},
      {"select(0, 6, 7)", 7}};
  for (auto [text, value] : cases)
    EXPECT_EQ(evaluate(text), value) << text;
}

TEST(Expression, HasNoValueOnOverflowOrDivisionByZero) {
  for (const char *text :
       {"add(9223372036854775807, 1)", "sub(-9223372036854775808, 1)",
        "mul(4294967296, 2147483648)", "div(1, 0)", "ceildiv(1, 0)",
        "mod(1, 0)", "div(-9223372036854775808, -1)",
        "mod(-9223372036854775808, -1)", "min(0, add(div(1, 0), 1))"})
    EXPECT_EQ(evaluate(text), std::nullopt) << text;
}

TEST(Expression, ConditionsGuardTheirOperands) {
  EXPECT_EQ(evaluate("select(0, div(1, 0), 2)"), 2);
  EXPECT_EQ(evaluate("select(1, 2, div(1, 0))"), 2);
  EXPECT_EQ(evaluate("and(0, div(1, 0))"), 0);
  EXPECT_EQ(evaluate("or(1, div(1, 0))"), 1);
}

TEST(Expression, ReusesOnlyTheValuesOfEqualCalls) {
  EXPECT_EQ(evaluate("sub(add(arg0.size0, 0), add(arg0.size0, 0))"), 0);
  EXPECT_EQ(evaluate("sub(add(arg0.size0, 0), add(arg1.size0, 0))"), 3 - 11);
  EXPECT_EQ(evaluate("sub(add(arg0.size0, 0), add(arg0.stride0, 0))"), 3 - 7);
  EXPECT_EQ(evaluate("sub(add(arg0.size0, 0), mul(arg0.size0, 0))"), 3);

  // More calls than there is room to remember, each of them twice.
  ExpressionScope scope;
  Bindings bindings(nullptr, 132);
  for (int i = 0; i < 1000; ++i) {
    Expression expression;
    int term = i % 500;
    ASSERT_TRUE(succeeds(
        Expression::parse("mul(add(sm_count, " + std::to_string(term) + "), 2)",
                          scope, expression)));
    bool undefined = false;
    ASSERT_EQ(expression.evaluate(bindings, undefined), (132 + term) * 2);
  }
}

TEST(Expression, RefusesBadText) {
  const std::pair<const char *, const char *> cases[] = {
      {"", "expected a number, a variable or a call at the end"},
      {"1 2", "expected the end before '2'"},
      {"add(1)", "expected ','"},
      {"add(1, 2, 3)", "expected ')'"},
      {"select(1, 2)", "expected ','"},
      {"pow(1, 2)", "unknown function 'pow'"},
      {"9223372036854775808", "not a 64-bit integer"},
      {"1.5", "not a 64-bit integer"},
      {"-", "not a 64-bit integer"},
      {"m", "unknown variable 'm'"},
      {"arg0", "unknown variable"},
      {"arg0.size", "unknown variable"},
      {"arg-1.size0", "unknown variable"},
      {"arg0.address0", "unknown variable"},
      {"arg2.size0", "the function has 2 arguments"},
      {"arg256.size0", "the function has 2 arguments"},
      {"arg1.stride1", "the argument has rank 1"}};
  for (auto [text, words] : cases)
    EXPECT_TRUE(failsWith(parse(text), words)) << text;
}

TEST(Expression, BoundsItsDepth) {
  auto nest = [](int depth) {
    std::string text;
    for (int i = 0; i < depth; ++i)
      text += "add(1, ";
    return text + "0" + std::string(depth, ')');
  };
  EXPECT_EQ(evaluate(nest(Expression::kMaxDepth)), Expression::kMaxDepth);
  EXPECT_TRUE(failsWith(parse(nest(Expression::kMaxDepth + 1)), "nested"));
  EXPECT_TRUE(failsWith(parse(nest(1000000)), "nested"));
}
