//===- LaunchDescriptionTest.cpp - Tests of the description parser --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/LaunchDescription.h"

#include "Example.h"

using namespace fp8gemm::runtime;
using namespace fp8gemm::runtime::test;

static Status parse(std::string_view json) {
  LaunchDescription description;
  return parseLaunchDescription(json, description);
}

static std::string repeat(std::string_view text, size_t count) {
  std::string result;
  for (size_t i = 0; i < count; ++i)
    result += text;
  return result;
}

TEST(LaunchDescription, ReadsTheExample) {
  LaunchDescription description;
  ASSERT_TRUE(succeeds(parseLaunchDescription(describeExample(), description)));
  EXPECT_EQ(description.target, "sm_90a");
  ASSERT_EQ(description.functions.size(), 1U);
  const Argument &result = description.functions[0].arguments.at(1);
  EXPECT_EQ(result.type, ElementType::F32);
  EXPECT_THAT(result.shape, testing::ElementsAre(std::nullopt, 8));
  EXPECT_EQ(result.layout, Layout::Columns);
  EXPECT_TRUE(result.written);
  EXPECT_EQ(description.kernels.size(), 3U);
}

TEST(LaunchDescription, AKernelGetsTheMostSharedMemoryOfItsLaunches) {
  LaunchDescription description;
  ASSERT_TRUE(succeeds(parseLaunchDescription(
      replaced(describeExample(), "\"copy\"", "\"small\""), description)));
  ASSERT_EQ(description.kernels.size(), 2U);
  EXPECT_EQ(description.kernels[0].sharedBytes, 1024U);
}

TEST(LaunchDescription, ReadsConstantsWhoseValuesFitTheirShapes) {
  auto withValue = [](const std::string &digits) {
    return replaced(
        describeExample(), "\"operations\"",
        R"("constants": [{"type": "bf16", "shape": [2, 1], "value": ")" +
            digits + R"("}], "operations")");
  };
  LaunchDescription description;
  ASSERT_TRUE(
      succeeds(parseLaunchDescription(withValue("803FfF01"), description)));
  EXPECT_EQ(description.functions[0].constants.at(0).bytes, "\x80\x3f\xff\x01");
  for (const char *digits : {"803F", "803FFF010", "803F-101", "803F1G01"})
    EXPECT_TRUE(failsWith(parse(withValue(digits)), "two hexadecimal digits"));
}

TEST(LaunchDescription, HashIsFnv1a) {
  EXPECT_EQ(hashImage(""), "cbf29ce484222325");
  EXPECT_EQ(hashImage(std::string_view("\0", 1)), "af63bd4c8601b7df");
  EXPECT_EQ(hashImage("\xff"), "af64724c8602eb6e");
}

TEST(LaunchDescription, IgnoresOtherFields) {
  EXPECT_TRUE(succeeds(
      parse(replaced(describeExample(), "\"functions\"",
                     R"("functions_hash": "5d1c03f2a97be468", "functions")"))));
}

TEST(LaunchDescription, NamesTheFieldThatIsWrong) {
  const struct {
    const char *from, *to, *words;
  } cases[] = {
      {"fp8gemm-launch", "other", "format must be 'fp8gemm-launch'"},
      {"\"version\": 1", "\"version\": 3",
       "version is 3, but this runtime reads only up to 2"},
      {"\"type\": \"i32\"", R"("type": "number", "argument": 1)",
       "argument must be the index of an argument that is a number"},
      {"\"type\": \"i32\"", R"("type": "number", "argument": 2)",
       "argument must be the index of an argument that is a number"},
      {"\"version\": 1", "\"version\": \"1\"", "version must be an integer"},
      {"\"sm_90a\"", "\"\"", "target must not be empty"},
      {"\"image_hash\": \"", "\"image_hash\": \"0", "16 lower-case"},
      {"\"f8E4M3FN\"", "\"f64\"",
       "functions[0].arguments[0].type is the unknown type 'f64'"},
      {"[null, 64]", "[null, -1]", "shape[1] must be from 0 to"},
      {"[null, 64]", "[null, 18446744073709551615]", "shape[1] must be from"},
      {"[null, 64]", "[1, 1, 1, 1, 1, 1]",
       "shape has 6 entries; the limit is 5"},
      {"[null, 64]", "64", "shape must be an array"},
      {"\"rows\"", "\"tiles\"", "layout must be 'rows' or 'columns'"},
      {"\"written\": true", "\"written\": 1", "must be true or false"},
      {"\"operations\"", "\"operation\"", "functions[0].operations is missing"},
      {"\"preconditions\": [", "\"preconditions\": [1, ", "must be an object"},
      {"eq(arg1.size0", "eq(arg2.size0", "holds is a bad expression"},
      {"le(arg0.size0, 16)", "workspace", "known only within a launch"},
      {"\"small\"", "\"sm\\u0000all\"", "must not hold a zero byte"},
      {"\"block\": 128", "\"block\": 1025", "block must be from 1 to 1024"},
      {"\"cluster\": 2", "\"cluster\": 0", "cluster must be from 1 to 8"},
      {"200000", "2e5", "shared_bytes must be an integer"},
      {"\"i32\"", "\"i16\"", "parameters[0].type is the unknown type 'i16'"},
      {"\"u8\"", "\"u4\"", "element is the unknown type 'u4'"},
      {"[64, 32]", "[64, 257]", "box[1] must be from 1 to 256"},
      {"[64, 32]", "[64]", "as many sizes as box sides"},
      {"[64, 32]", "[1, 1, 1, 1, 1, 1]", "box has 6 entries"},
      {"\"swizzle_bytes\": 64", "\"swizzle_bytes\": 16",
       "must be one of 0, 32, 64, 128, but is 16"}};
  for (auto [from, to, words] : cases)
    EXPECT_TRUE(failsWith(parse(replaced(describeExample(), from, to)), words))
        << to;
}

TEST(LaunchDescription, RefusesTwoFunctionsOfOneName) {
  EXPECT_TRUE(failsWith(
      parse(replaced(
          describeExample(), "\"functions\": [",
          R"("functions": [{"name": "f", "arguments": [], "operations": "0",
                                       "preconditions": [], "variants": []},)")),
      "functions[1].name repeats 'f'"));
}

TEST(LaunchDescription, LimitsParameters) {
  auto parseWithLaunches = [](size_t numLaunches, const std::string &parameter,
                              size_t count) {
    std::string launch =
        R"({"symbol": "k", "when": "1", "grid": "1", "block": 1,
        "cluster": 1, "shared_bytes": 0, "dependent": false, "parameters": [)" +
        repeat(parameter + ",", count - 1) + parameter + "]},";
    return parse(replaced(describeExample(), "\"launches\": [",
                          "\"launches\": [" + repeat(launch, numLaunches)));
  };
  std::string scalar = R"({"type": "i32", "value": "0"})";
  std::string map = R"({"type": "tensor_map", "when": "1", "element": "u8",
      "address": "0", "sizes": ["1"], "byte_strides": [], "box": [16],
      "swizzle_bytes": 0, "l2_promotion_bytes": 0})";
  EXPECT_TRUE(succeeds(parseWithLaunches(100, scalar, 256)));
  EXPECT_TRUE(
      failsWith(parseWithLaunches(kMaxLaunches, scalar, 1), "65537 entries"));
  EXPECT_TRUE(succeeds(parseWithLaunches(1, map, 32)));
  EXPECT_TRUE(
      failsWith(parseWithLaunches(1, map, 33), "4224 bytes of parameters"));
}

TEST(LaunchDescription, RefusesEveryTruncation) {
  std::string json = describeExample();
  for (size_t size = 0; size < json.size(); ++size)
    ASSERT_TRUE(failsWith(parse(json.substr(0, size)), "not valid JSON"))
        << size;
}

TEST(LaunchDescription, RefusesEveryDamagedKey) {
  std::string json = describeExample();
  for (size_t end = json.find("\":"); end != std::string::npos;
       end = json.find("\":", end + 1)) {
    std::string damaged = json;
    damaged[end - 1] = '#';
    ASSERT_TRUE(failsWith(parse(damaged), "is missing")) << damaged;
  }
}

TEST(LaunchDescription, RefusesHugeInput) {
  EXPECT_TRUE(failsWith(parse(std::string(1000000, '[')), "nested"));
  EXPECT_TRUE(failsWith(parse(std::string(kMaxDescriptionBytes + 1, ' ')),
                        "the limit is"));
  EXPECT_TRUE(failsWith(parse(std::string(3000000, ',')), "values"));
  // Brackets in a string are not nesting.
  EXPECT_TRUE(succeeds(parse(
      replaced(describeExample(), "differ", "\\\"" + std::string(100, '[')))));
}
