//===- LaunchDescription.cpp - Parse and check a launch description -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/LaunchDescription.h"

#include "JsonReader.h"
#include "fp8gemm/Runtime/Failure.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <unordered_map>
#include <unordered_set>

namespace fp8gemm::runtime {

static constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();
static constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();
static constexpr int kMaxBoxSide = 256;
static constexpr size_t kMaxFunctions = 65536;
static constexpr size_t kMaxVariants = 1024;

static std::string readName(const JsonReader &json) {
  std::string name = json.asString();
  if (name.empty())
    json.reject("must not be empty");
  return name;
}

static Expression readExpression(const JsonReader &json,
                                 ExpressionScope &scope) {
  Expression expression;
  Status status = Expression::parse(json.asString(), scope, expression);
  if (!status.ok())
    json.reject("is a bad expression: " + status.message());
  return expression;
}

static ElementType readElementType(const JsonReader &json) {
  std::optional<ElementType> type = parseElementType(json.asString());
  if (!type)
    json.reject("is the unknown type '" + json.asString() + "'");
  return type.value_or(ElementType::F32);
}

static Constant readConstant(const JsonReader &json) {
  Constant constant;
  constant.elementBytes = getElementBytes(readElementType(json["type"]));
  Tensor &tensor = constant.tensor;
  for (const JsonReader &size : json["shape"].asArray(kMaxTensorRank))
    tensor.sizes[tensor.rank++] = size.asInteger(0, kInt32Max);
  int64_t count = 1;
  for (int64_t d = tensor.rank - 1; d >= 0; --d) {
    tensor.strides[d] = count;
    count = std::min(count * tensor.sizes[d], kInt32Max);
  }

  std::string digits = json["value"].asString();
  bool isValid =
      digits.size() == static_cast<size_t>(2 * count * constant.elementBytes);
  for (size_t i = 0; isValid && i < digits.size(); i += 2) {
    const char *first = digits.data() + i;
    uint8_t byte = 0;
    isValid = std::from_chars(first, first + 2, byte, 16).ptr == first + 2;
    constant.bytes.push_back(static_cast<char>(byte));
  }
  if (!isValid)
    json["value"].reject("must have two hexadecimal digits for each byte");
  return constant;
}

static Argument readArgument(const JsonReader &json) {
  Argument argument;
  argument.isNumber = json["type"].asString() == "number";
  if (argument.isNumber)
    return argument;
  argument.type = readElementType(json["type"]);

  for (const JsonReader &size : json["shape"].asArray(kMaxTensorRank)) {
    argument.shape.emplace_back();
    if (!size.isNull())
      argument.shape.back() = size.asInteger(0, kInt64Max);
  }

  std::string layout = json["layout"].asString();
  if (layout != "rows" && layout != "columns")
    json["layout"].reject("must be 'rows' or 'columns'");
  argument.layout = layout == "rows" ? Layout::Rows : Layout::Columns;
  argument.written = json["written"].asBool();
  argument.constant =
      json.has("constant") ? json["constant"].asBool() : !argument.written;
  return argument;
}

static TensorMapElement readTensorMapElement(const JsonReader &json) {
  static constexpr std::pair<std::string_view, TensorMapElement> kElements[] = {
      {"u8", TensorMapElement::U8},
      {"f16", TensorMapElement::F16},
      {"bf16", TensorMapElement::BF16},
      {"f32", TensorMapElement::F32},
      {"i32", TensorMapElement::I32}};
  std::string name = json.asString();
  for (auto [spelling, element] : kElements)
    if (spelling == name)
      return element;
  json.reject("is the unknown type '" + name + "'");
  return TensorMapElement::U8;
}

static TensorMapParameter readTensorMap(const JsonReader &json,
                                        ExpressionScope &scope) {
  TensorMapParameter map;
  map.when = readExpression(json["when"], scope);
  map.spec.element = readTensorMapElement(json["element"]);
  map.address = readExpression(json["address"], scope);
  for (const JsonReader &size : json["sizes"].asArray(kMaxRank))
    map.sizes.push_back(readExpression(size, scope));
  for (const JsonReader &stride : json["byte_strides"].asArray(kMaxRank - 1))
    map.byteStrides.push_back(readExpression(stride, scope));
  for (const JsonReader &side : json["box"].asArray(kMaxRank))
    map.spec.box[map.spec.rank++] = side.asInteger(1, kMaxBoxSide);
  map.spec.swizzleBytes = json["swizzle_bytes"].asOneOf({0, 32, 64, 128});
  map.spec.l2PromotionBytes =
      json["l2_promotion_bytes"].asOneOf({0, 64, 128, 256});

  size_t rank = map.spec.rank;
  if (map.sizes.size() != rank || map.byteStrides.size() + 1 != rank)
    json.reject("must have as many sizes as box sides, and one stride fewer");
  return map;
}

static NumberParameter readNumber(const JsonReader &json,
                                  const std::vector<Argument> &arguments) {
  auto index = static_cast<size_t>(json["argument"].asInteger(0, kInt32Max));
  if (index >= arguments.size() || !arguments[index].isNumber)
    json["argument"].reject(
        "must be the index of an argument that is a number");
  return {index};
}

static Parameter readParameter(const JsonReader &json, ExpressionScope &scope,
                               const std::vector<Argument> &arguments) {
  std::string type = json["type"].asString();
  if (type == "number")
    return readNumber(json, arguments);
  if (type == "report")
    return ReportParameter();
  if (type == "tensor_map")
    return readTensorMap(json, scope);
  if (type != "i32" && type != "i64" && type != "pointer")
    json["type"].reject("is the unknown type '" + type + "'");
  return ScalarParameter{type == "i32" ? 4U : 8U,
                         readExpression(json["value"], scope)};
}

static size_t getParameterBytes(const Launch &launch) {
  size_t offset = 0;
  for (const Parameter &parameter : launch.parameters) {
    size_t bytes = sizeof(TensorMap);
    if (const auto *scalar = std::get_if<ScalarParameter>(&parameter))
      bytes = scalar->bytes;
    else if (std::holds_alternative<NumberParameter>(parameter))
      bytes = sizeof(float);
    else if (std::holds_alternative<ReportParameter>(parameter))
      bytes = sizeof(uint64_t);
    size_t alignment = std::min(bytes, alignof(TensorMap));
    offset = (offset + alignment - 1) / alignment * alignment + bytes;
  }
  return offset;
}

static void checkLimit(const JsonReader &json, size_t count, size_t limit,
                       const char *what) {
  if (count > limit)
    json.reject("has " + std::to_string(count) + " " + what +
                "; the limit is " + std::to_string(limit));
}

namespace {

/// Reads functions, and lists the kernels that they launch.
class FunctionReader {
public:
  explicit FunctionReader(std::vector<KernelDescription> &kernels)
      : kernels(kernels) {}

  FunctionDescription readFunction(const JsonReader &json) {
    FunctionDescription function;
    ExpressionScope scope;
    function.name = readName(json["name"]);
    if (!functionNames.insert(function.name).second)
      json["name"].reject("repeats '" + function.name + "'");
    for (const JsonReader &entry : json["arguments"].asArray(kMaxArguments)) {
      function.arguments.push_back(readArgument(entry));
      scope.argumentRanks.push_back(
          static_cast<int>(function.arguments.back().shape.size()));
    }
    if (json.has("constants")) {
      for (const JsonReader &entry : json["constants"].asArray(
               kMaxArguments - function.arguments.size())) {
        function.constants.push_back(readConstant(entry));
        scope.argumentRanks.push_back(
            static_cast<int>(function.constants.back().tensor.rank));
      }
    }
    function.operations = readExpression(json["operations"], scope);
    for (const JsonReader &entry :
         json["preconditions"].asArray(kMaxPreconditions))
      function.preconditions.push_back(
          {readExpression(entry["holds"], scope), entry["message"].asString()});
    for (const JsonReader &entry : json["variants"].asArray(kMaxVariants))
      function.variants.push_back(
          readVariant(entry, scope, function.arguments));
    return function;
  }

private:
  Variant readVariant(const JsonReader &json, ExpressionScope &scope,
                      const std::vector<Argument> &arguments) {
    Variant variant;
    scope.hasWorkspace = false;
    variant.when = readExpression(json["when"], scope);
    variant.workspaceBytes = readExpression(json["workspace_bytes"], scope);
    variant.neededWorkspaceBytes =
        json.has("needed_workspace_bytes")
            ? readExpression(json["needed_workspace_bytes"], scope)
            : variant.workspaceBytes;
    scope.hasWorkspace = true;
    for (const JsonReader &entry : json["launches"].asArray(kMaxLaunches))
      variant.launches.push_back(readLaunch(entry, scope, arguments));

    return variant;
  }

  Launch readLaunch(const JsonReader &json, ExpressionScope &scope,
                    const std::vector<Argument> &arguments) {
    Launch launch;
    std::string symbol = readName(json["symbol"]);
    launch.when = readExpression(json["when"], scope);
    launch.grid = readExpression(json["grid"], scope);
    launch.block = json["block"].asInteger(1, kMaxBlockThreads);
    launch.cluster = json["cluster"].asInteger(1, kMaxClusterSize);
    launch.sharedBytes = json["shared_bytes"].asInteger(0, kInt32Max);
    launch.dependent = json["dependent"].asBool();
    for (const JsonReader &entry :
         json["parameters"].asArray(kMaxParameterBytes))
      launch.parameters.push_back(readParameter(entry, scope, arguments));
    checkLimit(json, getParameterBytes(launch), kMaxParameterBytes,
               "bytes of parameters");
    launch.kernel = addKernel(symbol, launch.sharedBytes);
    return launch;
  }

  size_t addKernel(const std::string &symbol, uint32_t sharedBytes) {
    auto [entry, isNew] = kernelIndices.try_emplace(symbol, kernels.size());
    if (isNew)
      kernels.push_back({symbol, 0});
    KernelDescription &kernel = kernels[entry->second];
    kernel.sharedBytes = std::max(kernel.sharedBytes, sharedBytes);
    return entry->second;
  }

  std::vector<KernelDescription> &kernels;
  std::unordered_map<std::string, size_t> kernelIndices;
  std::unordered_set<std::string> functionNames;
};

} // namespace

static LaunchDescription readDescription(const JsonReader &json) {
  // These two come first: in another format, nothing else has a meaning.
  if (json["format"].asString() != "fp8gemm-launch")
    json["format"].reject("must be 'fp8gemm-launch'");
  int64_t version = json["version"].asInteger(1, kInt32Max);
  if (version > kLaunchDescriptionVersion)
    json["version"].reject("is " + std::to_string(version) +
                           ", but this runtime reads only up to " +
                           std::to_string(kLaunchDescriptionVersion) +
                           "; update the runtime or compile again");

  LaunchDescription description;
  description.target = readName(json["target"]);
  description.computeCapability =
      static_cast<int>(json["compute_capability"].asInteger(1, kInt32Max));
  description.imageHash = json["image_hash"].asString();
  if (description.imageHash.size() != 16 ||
      description.imageHash.find_first_not_of("0123456789abcdef") !=
          std::string::npos)
    json["image_hash"].reject("must be 16 lower-case hexadecimal digits");

  FunctionReader reader(description.kernels);
  for (const JsonReader &entry : json["functions"].asArray(kMaxFunctions))
    description.functions.push_back(reader.readFunction(entry));
  return description;
}

Status parseLaunchDescription(std::string_view json,
                              LaunchDescription &description) {
  if (json.size() > kMaxDescriptionBytes)
    return invalidArgument("the launch description has ", json.size(),
                           " bytes; the limit is ", kMaxDescriptionBytes);
  Status status = JsonReader::parse(json, [&](const JsonReader &root) {
    description = readDescription(root);
  });
  if (status.ok())
    return status;
  description = {};
  return invalidArgument("cannot read the launch description: ",
                         status.message());
}

std::string hashImage(std::string_view image) {
  constexpr uint64_t kFnvOffsetBasis = 0xcbf29ce484222325;
  constexpr uint64_t kFnvPrime = 0x100000001b3;
  uint64_t hash = kFnvOffsetBasis;
  for (char byte : image)
    hash = (hash ^ static_cast<uint8_t>(byte)) * kFnvPrime;

  std::string digits;
  for (int shift = 60; shift >= 0; shift -= 4)
    digits += "0123456789abcdef"[(hash >> shift) & 15];
  return digits;
}

} // namespace fp8gemm::runtime
