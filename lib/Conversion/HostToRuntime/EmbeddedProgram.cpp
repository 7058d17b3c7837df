//===- EmbeddedProgram.cpp - Kernels in a host's module -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "EmbeddedProgram.h"

#include "fp8gemm-c/Embedded.h"
#include "fp8gemm/IR/Ops.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr StringLiteral kEntryPoint = "fp8gemmRunEmbedded";

/// An `Fp8gemmTensor` is built as an array of 64-bit words.
static constexpr int64_t kTensorWords = 2 + 2 * FP8GEMM_MAX_RANK;
static_assert(sizeof(Fp8gemmTensor) == kTensorWords * sizeof(int64_t));

static Value getConstant(ImplicitLocOpBuilder &b, Type type, int64_t value) {
  return LLVM::ConstantOp::create(b, type, value);
}

static Value buildAggregate(ImplicitLocOpBuilder &b, Type type,
                            ArrayRef<Value> fields) {
  Value aggregate = LLVM::PoisonOp::create(b, type);
  for (auto [position, field] : llvm::enumerate(fields))
    aggregate = LLVM::InsertValueOp::create(b, aggregate, field,
                                            static_cast<int64_t>(position));
  return aggregate;
}

Value EmbeddedProgram::addString(ImplicitLocOpBuilder &b, const Twine &name,
                                 StringRef bytes) {
  OpBuilder detached(b.getContext());
  auto global = LLVM::GlobalOp::create(
      detached, b.getLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Private, name.str(),
      b.getStringAttr(bytes.str() + '\0'));
  symbols.insert(global);
  return LLVM::AddressOfOp::create(b, global);
}

LogicalResult EmbeddedProgram::declareEntryPoint() {
  OpBuilder b(symbols.getOp()->getContext());
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto type = LLVM::LLVMFunctionType::get(
      b.getI32Type(), {pointer, pointer, pointer, b.getI64Type(), pointer});
  if (Operation *existing = symbols.lookup(kEntryPoint)) {
    entryPoint = dyn_cast<LLVM::LLVMFuncOp>(existing);
    if (entryPoint && entryPoint.getFunctionType() == type)
      return success();
    return emitError(existing->getLoc())
           << "the name @" << kEntryPoint << " is the runtime's";
  }
  entryPoint =
      LLVM::LLVMFuncOp::create(b, symbols.getOp()->getLoc(), kEntryPoint, type);
  symbols.insert(entryPoint);
  return success();
}

FailureOr<EmbeddedProgram> EmbeddedProgram::create(ModuleOp module,
                                                   const Artifact &ptx,
                                                   const Artifact &cubin,
                                                   int computeCapability) {
  EmbeddedProgram embedded(module);
  if (failed(embedded.declareEntryPoint()))
    return failure();

  ImplicitLocOpBuilder b(module.getLoc(), module.getContext());
  auto initializer = std::make_unique<Block>();
  b.setInsertionPointToStart(initializer.get());
  SmallVector<Value> fields;
  auto addBytes = [&](StringRef name, StringRef bytes) {
    fields.push_back(embedded.addString(b, "fp8gemm_" + name, bytes));
    fields.push_back(getConstant(b, b.getI64Type(), bytes.size()));
  };
  addBytes("ptx", ptx.image);
  addBytes("ptx_description", ptx.description);
  addBytes("cubin", cubin.image);
  addBytes("cubin_description", cubin.description);
  fields.push_back(getConstant(b, b.getI32Type(), computeCapability));
  fields.push_back(LLVM::ZeroOp::create(b, b.getType<LLVM::LLVMPointerType>()));
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(ValueRange(fields).getTypes()));
  LLVM::ReturnOp::create(b, buildAggregate(b, type, fields));

  b.clearInsertionPoint();
  embedded.program = LLVM::GlobalOp::create(
      b, type, /*isConstant=*/false, LLVM::Linkage::Internal, "fp8gemm_program",
      /*value=*/Attribute());
  embedded.program.getInitializerRegion().push_back(initializer.release());
  embedded.symbols.insert(embedded.program);
  return embedded;
}

/// Appends the words of the `Fp8gemmTensor` that describes `buffer`.
static void describe(ImplicitLocOpBuilder &b, Value buffer,
                     SmallVectorImpl<Value> &words) {
  auto type = cast<MemRefType>(buffer.getType());
  Type word = b.getI64Type();
  auto toWord = [&](Value index) -> Value {
    return arith::IndexCastOp::create(b, word, index);
  };
  auto view = memref::ExtractStridedMetadataOp::create(b, buffer);
  Value base =
      toWord(memref::ExtractAlignedPointerAsIndexOp::create(b, buffer));
  Value bytes = getConstant(b, word, getByteWidth(type.getElementType()));
  Value offset = LLVM::MulOp::create(b, toWord(view.getOffset()), bytes);
  words.push_back(LLVM::AddOp::create(b, base, offset));
  words.push_back(getConstant(b, word, type.getRank()));
  for (ValueRange extents : {view.getSizes(), view.getStrides()})
    for (size_t d = 0; d < FP8GEMM_MAX_RANK; ++d)
      words.push_back(d < extents.size() ? toWord(extents[d])
                                         : getConstant(b, word, 0));
}

/// A number is passed as a tensor of rank 0, on the stack.
static void describeNumber(ImplicitLocOpBuilder &b, Value number,
                           SmallVectorImpl<Value> &words) {
  Type word = b.getI64Type();
  Value address =
      LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                             number.getType(), getConstant(b, word, 1));
  LLVM::StoreOp::create(b, number, address);
  words.push_back(LLVM::PtrToIntOp::create(b, word, address));
  words.append(kTensorWords - 1, getConstant(b, word, 0));
}

/// An array of `Fp8gemmTensor` on the stack.
static Value describeAll(ImplicitLocOpBuilder &b, ArrayRef<Value> buffers) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto tensorType = LLVM::LLVMArrayType::get(b.getI64Type(), kTensorWords);
  Value array = LLVM::AllocaOp::create(
      b, pointer, tensorType, getConstant(b, b.getI64Type(), buffers.size()));
  for (auto [i, buffer] : llvm::enumerate(buffers)) {
    SmallVector<Value> words;
    (isNumber(buffer) ? describeNumber : describe)(b, buffer, words);
    Value element = LLVM::GEPOp::create(b, pointer, tensorType, array,
                                        LLVM::GEPArg(static_cast<int32_t>(i)));
    LLVM::StoreOp::create(b, buildAggregate(b, tensorType, words), element);
  }
  return array;
}

static std::string printLocation(Location loc) {
  if (auto place = loc->findInstanceOf<FileLineColLoc>())
    return llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(),
                         place.getLine(), place.getColumn());
  return "fp8gemm";
}

// Bufferization finds that the function reads its inputs, writes its inits and
// returns those. So it treats a call as it would any op in destination style:
// it works in place, unless something else still needs what an init holds.
func::FuncOp EmbeddedProgram::addCaller(DestinationStyleOpInterface op,
                                        StringRef name) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  auto caller = func::FuncOp::create(
      b, ("fp8gemm_" + op->getName().stripDialect()).str(),
      b.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  caller.setPrivate();
  // Once inlined, a `to_buffer` could be merged with another or moved away
  // from the call, and would no longer stand for the call's accesses.
  caller.setNoInline(true);
  symbols.insert(caller);
  b.setInsertionPointToStart(caller.addEntryBlock());

  SmallVector<Value> buffers;
  for (OpOperand &operand : op->getOpOperands()) {
    Value tensor = caller.getArgument(operand.getOperandNumber());
    if (isNumber(tensor)) {
      buffers.push_back(tensor);
      continue;
    }
    buffers.push_back(bufferization::ToBufferOp::create(
        b,
        bufferization::getMemRefTypeWithFullyDynamicLayout(
            cast<TensorType>(tensor.getType())),
        tensor, /*read_only=*/!op.isDpsInit(&operand)));
  }

  Value status = LLVM::CallOp::create(
                     b, entryPoint,
                     ValueRange{LLVM::AddressOfOp::create(b, program),
                                addString(b, caller.getName() + "_name", name),
                                describeAll(b, buffers),
                                getConstant(b, b.getI64Type(), buffers.size()),
                                addString(b, caller.getName() + "_location",
                                          printLocation(op.getLoc()))})
                     .getResult();
  Value ok = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, status,
                                  getConstant(b, b.getI32Type(), FP8GEMM_OK));
  cf::AssertOp::create(b, ok, (op->getName().getStringRef() + " failed").str());

  // This copies a buffer to itself, which canonicalization removes.
  SmallVector<Value> results;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    Value destination = caller.getArgument(init.getOperandNumber());
    Value written = bufferization::ToTensorOp::create(
        b, destination.getType(), buffers[init.getOperandNumber()],
        /*restrict=*/true, /*writable=*/false);
    results.push_back(bufferization::MaterializeInDestinationOp::create(
                          b, written, destination)
                          .getResult());
  }
  func::ReturnOp::create(b, results);
  return caller;
}
