//===- CompilerApiTest.cpp - Tests of the compiler's C API ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Compiler.h"

#include <gmock/gmock.h>

#include <sstream>
#include <string>
#include <vector>

using testing::ElementsAre;
using testing::HasSubstr;

static constexpr std::string_view kSource = R"(
  !a = tensor<8x16xi8>
  !d = tensor<8x8xi32>
  func.func @product(%a: !a, %init: !d) -> !d {
    %d = fp8gemm.matmul %a, %a outs(%init) : !a, !a -> !d
    return %d : !d
  }
  func.func @first() { return }
  func.func @second() { return }
)";

/// A matmul of a dynamic M whose result is of dynamic sizes.
static std::string matmul(const std::string &a, const std::string &b,
                          const std::string &clauses = "",
                          const std::string &region = "") {
  return "!a = tensor<" + a + ">\n!b = tensor<" + b + ">\n" + R"(
    !s = tensor<?x?xf32>
    func.func @f(%a: !a, %s: !s, %b: !b, %init: !s) -> !s {
      %d = fp8gemm.matmul %a scale(%s, block = [1, *]), %b outs(%init) )" +
         clauses + " : !a, !s, !b -> !s " + region + "\nreturn %d : !s }";
}

static std::string gatedMatmul(const std::string &b) {
  return matmul("?x64xi8", b, "gated",
                "epilogue { ^bb0(%x: f32, %y: f32): fp8gemm.yield %x : f32 }");
}

using Ranges = std::vector<std::pair<int64_t, int64_t>>;

namespace {

struct CompilerApi : testing::Test {
  void TearDown() override { fp8gemmArtifactDestroy(artifact); }

  void SetUp() override {
    options.structSize = sizeof(options);
    options.imageKind = FP8GEMM_PTX;
    options.onDiagnostic = [](Fp8gemmSeverity, const char *text, void *test) {
      static_cast<CompilerApi *>(test)->messages.emplace_back(text);
    };
    options.userData = this;
  }

  /// Gives a line for each dimension, such as "2.0 = -1: 1 per 1 of 0.0".
  Fp8gemmStatus infer(std::string_view source) {
    auto visit = [](const Fp8gemmDimension *size, const Fp8gemmSizeRule *rule,
                    void *test) {
      std::ostringstream line;
      line << size->argument << "." << size->index << " = " << size->size;
      if (rule)
        line << ": " << rule->factor << " per " << rule->block << " of "
             << rule->source.argument << "." << rule->source.index;
      static_cast<CompilerApi *>(test)->sizes.push_back(line.str());
    };
    return fp8gemmInferShapes({source.data(), source.size()}, &options, visit,
                              this);
  }

  Ranges listVariants(std::string_view source) {
    Ranges ranges;
    auto visit = [](size_t, int64_t first, int64_t last, void *list) {
      static_cast<Ranges *>(list)->emplace_back(first, last);
    };
    EXPECT_EQ(fp8gemmListVariants({source.data(), source.size()}, &options,
                                  visit, &ranges),
              FP8GEMM_OK);
    return ranges;
  }

  Fp8gemmStatus compile(const std::vector<const char *> &functions) {
    options.functions = functions.data();
    options.numFunctions = functions.size();
    return fp8gemmCompile({kSource.data(), kSource.size()}, &options,
                          &artifact);
  }

  Fp8gemmArtifact *artifact = nullptr;
  Fp8gemmCompileOptions options = {};
  std::vector<std::string> messages, sizes;
};

} // namespace

TEST_F(CompilerApi, ReportsEachFunctionThatItCannotCompile) {
  EXPECT_EQ(compile({}), FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(messages, ElementsAre(HasSubstr("@first cannot be compiled"),
                                    HasSubstr("@second cannot be compiled")));
}

TEST_F(CompilerApi, CompilesTheFunctionsThatAreNamed) {
  ASSERT_EQ(compile({"product"}), FP8GEMM_OK);
  Fp8gemmBytes description = fp8gemmArtifactDescription(artifact);
  EXPECT_THAT(std::string(description.data, description.size),
              HasSubstr("\"product\""));
}

TEST_F(CompilerApi, RefusesANullName) {
  EXPECT_EQ(compile({nullptr}), FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(messages, ElementsAre(HasSubstr("there is no function ''")));
}

TEST_F(CompilerApi, VerifiesWithoutCompiling) {
  EXPECT_EQ(fp8gemmVerify({kSource.data(), kSource.size()}, &options),
            FP8GEMM_OK);
  std::string source = matmul("?x64xi8", "8x32xi8");
  EXPECT_EQ(fp8gemmVerify({source.data(), source.size()}, &options),
            FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(messages, ElementsAre(HasSubstr("must have the same K")));
}

TEST_F(CompilerApi, InfersStaticSizesAndGivesRulesForTheRest) {
  ASSERT_EQ(infer(matmul("?x64xi8", "24x?xi8")), FP8GEMM_OK);
  EXPECT_THAT(
      sizes, ElementsAre("0.0 = -1", "0.1 = 64", "1.0 = -1: 1 per 1 of 0.0",
                         "1.1 = 1: 1 per 0 of 0.1", "2.0 = 24",
                         "2.1 = 64: 1 per 1 of 0.1", "3.0 = -1: 1 per 1 of 0.0",
                         "3.1 = 24: 1 per 1 of 2.0"));
}

TEST_F(CompilerApi, AGatedResultFollowsFromItsWeights) {
  ASSERT_EQ(infer(gatedMatmul("24x64xi8")), FP8GEMM_OK);
  EXPECT_EQ(sizes.back(), "3.1 = 12: 1 per 2 of 2.0");
}

TEST_F(CompilerApi, VerifiesTheSizesThatItInferred) {
  EXPECT_EQ(infer(gatedMatmul("7x64xi8")), FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(messages, ElementsAre(HasSubstr("B is gated")));
  EXPECT_TRUE(sizes.empty());
}

TEST_F(CompilerApi, InfersShapesOnlyForOneOp) {
  for (std::string_view source :
       {kSource, std::string_view(), std::string_view("func.func private @f()"),
        std::string_view("func.func @f() { return }")})
    EXPECT_EQ(infer(source), FP8GEMM_INVALID_ARGUMENT) << source;
  EXPECT_THAT(messages, testing::Each(HasSubstr(" one ")));
  EXPECT_EQ(messages.size(), 4U);
}

TEST_F(CompilerApi, VariantsCoverEveryMOnce) {
  Ranges ranges = listVariants(matmul("?x4096xi8", "4096x4096xi8"));
  ASSERT_GT(ranges.size(), 1U);
  std::sort(ranges.begin(), ranges.end());
  int64_t next = 0;
  for (auto [first, last] : ranges) {
    EXPECT_EQ(first, next);
    next = last + 1;
  }
  EXPECT_EQ(next, (1 << 30) + 1);
}

TEST_F(CompilerApi, AGivenScheduleIsTheOnlyVariant) {
  EXPECT_THAT(
      listVariants(matmul("?x4096xi8", "4096x4096xi8",
                          "schedule(#fp8gemm.schedule<tile = [128, 128]>)")),
      ElementsAre(testing::Pair(0, 1 << 30)));
}

TEST_F(CompilerApi, RefusesANullVisitor) {
  EXPECT_EQ(fp8gemmInferShapes({}, &options, nullptr, nullptr),
            FP8GEMM_INVALID_ARGUMENT);
  EXPECT_EQ(fp8gemmListVariants({}, &options, nullptr, nullptr),
            FP8GEMM_INVALID_ARGUMENT);
  EXPECT_THAT(messages,
              ElementsAre("the visitor is null", "the visitor is null"));
}
