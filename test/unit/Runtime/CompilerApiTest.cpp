//===- CompilerApiTest.cpp - Tests of the compiler's C API ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Compiler.h"

#include <gmock/gmock.h>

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

namespace {

struct CompilerApi : testing::Test {
  void TearDown() override { fp8gemmArtifactDestroy(artifact); }

  Fp8gemmStatus compile(const std::vector<const char *> &functions) {
    Fp8gemmCompileOptions options = {};
    options.structSize = sizeof(options);
    options.imageKind = FP8GEMM_PTX;
    options.onDiagnostic = [](Fp8gemmSeverity, const char *text, void *test) {
      static_cast<CompilerApi *>(test)->messages.emplace_back(text);
    };
    options.userData = this;
    options.functions = functions.data();
    options.numFunctions = functions.size();
    return fp8gemmCompile({kSource.data(), kSource.size()}, &options,
                          &artifact);
  }

  Fp8gemmArtifact *artifact = nullptr;
  std::vector<std::string> messages;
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
