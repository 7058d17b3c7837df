//===- KernelOutlining.cpp - From a kernel op to a function ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostToLaunch/KernelOutlining.h"

#include "Machine/Machine.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr StringLiteral kSharedMemoryName = "fp8gemm_shared";

namespace {
/// Gives the function one parameter for each distinct question about a matrix,
/// and for each number.
class Parameters {
public:
  Parameters(Block &entry, ArrayRef<SymbolicTensor> matrices,
             int64_t promotionBytes)
      : entry(entry), matrices(matrices), promotionBytes(promotionBytes),
        b(entry.getParent()->getContext()) {}

  /// Replaces `op` if it is such a question, or reads a number.
  void answer(Operation *op);

  /// Their entries in the launch description.
  SmallVector<Attribute> descriptions;
  SmallVector<BlockArgument> tensorMaps;

private:
  DictionaryAttr describeScalar(StringRef type, const Expression &value);
  DictionaryAttr describeTensorMap(TensorMapOp op,
                                   const SymbolicTensor &matrix);
  Value getOrAdd(DictionaryAttr description, Type type, Location loc);
  void passNumber(FillOp op);

  Block &entry;
  ArrayRef<SymbolicTensor> matrices;
  int64_t promotionBytes;
  Builder b;
};
} // namespace

DictionaryAttr Parameters::describeScalar(StringRef type,
                                          const Expression &value) {
  return b.getDictionaryAttr({{"type", b.getStringAttr(type)},
                              {"value", b.getStringAttr(value.str())}});
}

DictionaryAttr Parameters::describeTensorMap(TensorMapOp op,
                                             const SymbolicTensor &matrix) {
  StringRef element =
      TypeSwitch<Type, StringRef>(
          cast<MatrixType>(op.getMatrix().getType()).getElementType())
          .Case([](Float32Type) { return "f32"; })
          .Case([](Float16Type) { return "f16"; })
          .Case([](BFloat16Type) { return "bf16"; })
          .Default(StringRef(matrix.elementBytes == 4 ? "i32" : "u8"));
  // The driver checks a stride even if its dimension has one element.
  Expression anyStride =
      (matrix.sizes.back() * matrix.elementBytes).roundUp(kCopyAlignment);
  Expression isUsed = matrix.isAligned();
  SmallVector<Attribute> sizes, strides;
  for (auto [size, stride] :
       llvm::reverse(llvm::zip(matrix.sizes, matrix.strides))) {
    if (!sizes.empty())
      strides.push_back(b.getStringAttr(
          Expression::select(size <= 1, anyStride, stride * matrix.elementBytes)
              .str()));
    sizes.push_back(b.getStringAttr(size.str()));
    isUsed = isUsed & (0 < size);
  }
  SmallVector<int64_t> box = {op.getBoxColumns(), op.getBoxRows()};
  box.resize(sizes.size(), 1);
  int64_t boxBytes = op.getBoxColumns() * matrix.elementBytes;
  return b.getDictionaryAttr({
      {"type", b.getStringAttr("tensor_map")},
      {"when", b.getStringAttr(isUsed.str())},
      {"element", b.getStringAttr(element)},
      {"address", b.getStringAttr(matrix.address.str())},
      {"sizes", b.getArrayAttr(sizes)},
      {"byte_strides", b.getArrayAttr(strides)},
      {"box", b.getI64ArrayAttr(box)},
      {"swizzle_bytes",
       b.getI64IntegerAttr(
           boxBytes > kCopyAlignment && !op.getUnswizzled() ? boxBytes : 0)},
      {"l2_promotion_bytes", b.getI64IntegerAttr(promotionBytes)},
  });
}

Value Parameters::getOrAdd(DictionaryAttr description, Type type,
                           Location loc) {
  size_t position =
      llvm::find(descriptions, description) - descriptions.begin();
  if (position == descriptions.size()) {
    descriptions.push_back(description);
    BlockArgument parameter = entry.addArgument(type, loc);
    if (description.contains("box"))
      tensorMaps.push_back(parameter);
  }
  return entry.getArgument(matrices.size() + position);
}

void Parameters::passNumber(FillOp op) {
  auto number = dyn_cast<BlockArgument>(op.getNumber());
  if (!number || number.getOwner() != &entry || !isNumber(op.getResult()))
    return;
  unsigned argument = *matrices[number.getArgNumber()].argumentNumber;
  DictionaryAttr description =
      b.getDictionaryAttr({{"type", b.getStringAttr("number")},
                           {"argument", b.getI64IntegerAttr(argument)}});
  op.replaceAllUsesWith(getOrAdd(description, number.getType(), op.getLoc()));
  op.erase();
}

void Parameters::answer(Operation *op) {
  if (auto fill = dyn_cast<FillOp>(op))
    return passNumber(fill);
  if (auto report = dyn_cast<ReportOp>(op)) {
    report.replaceAllUsesWith(
        getOrAdd(b.getDictionaryAttr({{"type", b.getStringAttr("report")}}),
                 report.getType(), op->getLoc()));
    return op->erase();
  }
  if (!isa<SizeOp, StrideOp, AddressOp, TensorMapOp, IsAlignedOp, IsUnwrittenOp,
           IsSettledOp>(op))
    return;
  auto argument = dyn_cast<BlockArgument>(op->getOperand(0));
  if (!argument || argument.getOwner() != &entry)
    return;
  const SymbolicTensor &matrix = matrices[argument.getArgNumber()];
  DictionaryAttr description =
      TypeSwitch<Operation *, DictionaryAttr>(op)
          .Case([&](SizeOp size) {
            return describeScalar("i32", matrix.sizes[size.getDimension()]);
          })
          .Case([&](StrideOp stride) {
            return describeScalar("i64", matrix.strides[stride.getDimension()]);
          })
          .Case([&](AddressOp) {
            return describeScalar("pointer", matrix.address);
          })
          .Case([&](IsAlignedOp) {
            return describeScalar("i32", matrix.isAligned());
          })
          .Case([&](IsSettledOp) {
            return describeScalar("i32", matrix.isSettled);
          })
          .Case([&](IsUnwrittenOp) {
            return describeScalar("i32", matrix.isUnwritten());
          })
          .Case(
              [&](TensorMapOp map) { return describeTensorMap(map, matrix); });

  Value result = op->getResult(0);
  ImplicitLocOpBuilder here(op->getLoc(), op);
  if (result.getType().isInteger(1))
    result.replaceAllUsesWith(
        Int(here, getOrAdd(description, b.getI32Type(), op->getLoc())) != 0);
  else
    result.replaceAllUsesWith(
        getOrAdd(description, result.getType(), op->getLoc()));
  op->erase();
}

/// All kernels address their dynamic shared memory through one symbol.
static void bindSharedMemory(SharedBaseOp base, SymbolTable &kernels) {
  ImplicitLocOpBuilder b(base.getLoc(), base.getContext());
  auto memory = kernels.lookup<LLVM::GlobalOp>(kSharedMemoryName);
  if (!memory) {
    memory = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), 0), /*isConstant=*/false,
        LLVM::Linkage::External, kSharedMemoryName, /*value=*/Attribute(),
        kSwizzlePeriod, static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
    kernels.insert(memory, cast<ModuleOp>(kernels.getOp()).begin());
  }
  b.setInsertionPoint(base);
  base.replaceAllUsesWith(LLVM::AddressOfOp::create(b, memory).getResult());
  base.erase();
}

/// A tensor map is passed by value, and read by TMA where it lies.
static void passTensorMaps(LLVM::LLVMFuncOp function,
                           ArrayRef<BlockArgument> maps) {
  if (maps.empty())
    return;
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  for (BlockArgument map : maps)
    function.setArgAttrs(
        map.getArgNumber(),
        {NamedAttribute(
             LLVM::LLVMDialect::getByValAttrName(),
             TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128))),
         NamedAttribute(LLVM::LLVMDialect::getAlignAttrName(),
                        b.getI64IntegerAttr(64)),
         NamedAttribute(NVVM::NVVMDialect::getGridConstantAttrName(),
                        b.getUnitAttr())});

  // The first warp is busy with the barriers.
  Block &entry = function.front();
  b.setInsertionPoint(&*llvm::find_if(entry, [](Operation &op) {
    return op.getNumRegions() != 0 || isa<NVVM::GriddepcontrolOp>(op) ||
           op.hasTrait<OpTrait::IsTerminator>();
  }));
  emitIf(b, getThreadId(b) == kWarpSize, [&] {
    for (BlockArgument map : maps)
      NVVM::PrefetchOp::create(b, /*cacheLevel=*/nullptr,
                               /*evictPriority=*/nullptr, map,
                               /*predicate=*/Value(), /*tensormap=*/true);
  });
}

static void markAsKernel(LLVM::LLVMFuncOp function, KernelOp kernel) {
  Builder b(function);
  auto narrow = [](int64_t value) { return static_cast<int32_t>(value); };
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    b.getUnitAttr());
  // ptxas derives its limit on registers from these two, and without them
  // ignores setmaxnreg.
  function->setAttr(
      NVVM::NVVMDialect::getReqntidAttrName(),
      b.getDenseI32ArrayAttr(narrow(kernel.getThreadsAttr().getInt())));
  std::optional<int64_t> ctas = kernel.getResidentCtas();
  if (std::optional<Schedule> schedule = kernel.getSchedule()) {
    ctas = schedule->ctasPerSm;
    FP8GemmDialect::ScheduleAttrHelper(b.getContext())
        .setAttr(function, kernel.getScheduleAttr());
  }
  if (ctas)
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                      b.getI32IntegerAttr(narrow(*ctas)));
  if (kernel.getClusterSize() > 1)
    function->setAttr(
        NVVM::NVVMDialect::getClusterDimAttrName(),
        b.getDenseI32ArrayAttr({narrow(kernel.getClusterSize()), 1, 1}));
}

/// A name that PTX accepts, whatever the user's function is called.
static std::string makeSymbol(StringRef function, KernelOp kernel) {
  constexpr size_t kMaxLength = 128;
  // Profiling scripts, such as DeepGEMM's, find a matmul by "gemm" in its name.
  StringRef family = kernel.getSchedule() ? "fp8gemm_" : "fp8_";
  std::string symbol =
      (family + function + "_" + kernel.getLabel()).str().substr(0, kMaxLength);
  std::replace_if(
      symbol.begin(), symbol.end(), [](char c) { return !llvm::isAlnum(c); },
      '_');
  return symbol;
}

/// Launches that run the same code share a function, which is compiled once.
static StringAttr insertOrReuse(LLVM::LLVMFuncOp function,
                                SymbolTable &kernels) {
  StringAttr name = function.getSymNameAttr();
  for (auto other :
       cast<ModuleOp>(kernels.getOp()).getOps<LLVM::LLVMFuncOp>()) {
    if (!other.getSymName().starts_with(name))
      continue;
    function.setSymNameAttr(other.getSymNameAttr());
    if (OperationEquivalence::isEquivalentTo(
            other, function, OperationEquivalence::IgnoreLocations)) {
      function.erase();
      return other.getSymNameAttr();
    }
  }
  function.setSymNameAttr(name);
  return kernels.insert(function);
}

FailureOr<NamedAttrList>
fp8gemm::outlineKernel(KernelOp kernel, ArrayRef<SymbolicTensor> matrices,
                       StringRef prefix, SymbolTable &kernels) {
  Block *entry = kernel.getBody();
  // The questions about a view have all been put to its argument.
  SmallVector<Operation *> views;
  entry->walk([&](Operation *op) {
    if (isPure(op) && op->getNumResults() == 1 &&
        isa<MatrixType>(op->getResultTypes()[0]))
      views.push_back(op);
  });
  for (Operation *view : llvm::reverse(views))
    if (view->use_empty())
      view->erase();
  // Having L2 fetch the next step's line too gains 1% where memory is the
  // limit. But it undoes much of what a prefetch gains, and a line that is
  // marked to be evicted first may be gone before that step.
  std::optional<Schedule> schedule = kernel.getSchedule();
  bool fetchesNext =
      !schedule || (schedule->prefetch <= 0 && schedule->evictA != 1 &&
                    schedule->evictB != 1);
  Parameters parameters(*entry, matrices, fetchesNext ? 256 : 128);
  entry->walk([&](Operation *op) { parameters.answer(op); });
  if (!kernel.getThreads() ||
      !llvm::all_of(entry->getArguments().take_front(matrices.size()),
                    [](Value matrix) { return matrix.use_empty(); }))
    return kernel.emitOpError("must be lowered to the machine level first");
  entry->eraseArguments(0, matrices.size());
  entry->walk([&](SharedBaseOp base) { bindSharedMemory(base, kernels); });

  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  auto function = LLVM::LLVMFuncOp::create(
      b, makeSymbol(prefix, kernel),
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  llvm::to_vector(entry->getArgumentTypes())));
  function.getBody().takeBody(kernel.getRegion());
  b.setInsertionPointToEnd(entry);
  LLVM::ReturnOp::create(b, ValueRange());
  passTensorMaps(function, parameters.tensorMaps);
  markAsKernel(function, kernel);

  // Only a kernel that waits for the previous one may start before its end.
  bool isDependent = holds(function, llvm::IsaPred<NVVM::GriddepcontrolOp>);
  NamedAttrList launch;
  launch.append("symbol", insertOrReuse(function, kernels));
  launch.append("block", kernel.getThreadsAttr());
  launch.append("cluster", b.getI64IntegerAttr(kernel.getClusterSize()));
  launch.append("shared_bytes", kernel.getSharedBytes()
                                    ? kernel.getSharedBytesAttr()
                                    : b.getI64IntegerAttr(0));
  launch.append("dependent", b.getBoolAttr(isDependent));
  launch.append("parameters", b.getArrayAttr(parameters.descriptions));
  return launch;
}
