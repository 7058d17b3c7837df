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

EmbeddedProgram EmbeddedProgram::create(ModuleOp module, const Artifact &ptx,
                                        const Artifact &cubin,
                                        int computeCapability) {
  EmbeddedProgram embedded(module);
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
static Value describeAll(ImplicitLocOpBuilder &b, ValueRange buffers) {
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

func::FuncOp EmbeddedProgram::addCaller(ImplicitLocOpBuilder &b, Operation *op,
                                        TypeRange arguments,
                                        TypeRange results) {
  auto caller =
      func::FuncOp::create(b, ("fp8gemm_" + op->getName().stripDialect()).str(),
                           b.getFunctionType(arguments, results));
  caller.setPrivate();
  // Once inlined, a `to_buffer` could be merged with another or moved away
  // from the call, and in a loop the stack would grow.
  caller.setNoInline(true);
  symbols.insert(caller);
  b.setInsertionPointToStart(caller.addEntryBlock());
  return caller;
}

LogicalResult EmbeddedProgram::callRuntime(ImplicitLocOpBuilder &b,
                                           StringRef entryPoint, Operation *op,
                                           StringRef name, ValueRange buffers,
                                           ValueRange more) {
  StringRef caller = cast<func::FuncOp>(b.getBlock()->getParentOp()).getName();
  SmallVector<Value> arguments = {
      LLVM::AddressOfOp::create(b, program),
      addString(b, caller + "_name", name), describeAll(b, buffers),
      getConstant(b, b.getI64Type(), llvm::size(buffers)),
      addString(b, caller + "_location", printLocation(op->getLoc()))};
  llvm::append_range(arguments, more);
  auto type = LLVM::LLVMFunctionType::get(
      b.getI32Type(), llvm::to_vector(ValueRange(arguments).getTypes()));
  if (!symbols.lookup(entryPoint)) {
    OpBuilder detached(b.getContext());
    symbols.insert(
        LLVM::LLVMFuncOp::create(detached, b.getLoc(), entryPoint, type));
  }
  auto declared = symbols.lookup<LLVM::LLVMFuncOp>(entryPoint);
  if (!declared || declared.getFunctionType() != type)
    return emitError(symbols.lookup(entryPoint)->getLoc())
           << "the name @" << entryPoint << " is the runtime's";
  Value status = LLVM::CallOp::create(b, declared, arguments).getResult();
  Value ok = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, status,
                                  getConstant(b, b.getI32Type(), FP8GEMM_OK));
  cf::AssertOp::create(b, ok, (op->getName().getStringRef() + " failed").str());
  return success();
}

static void replaceWithCall(Operation *op, func::FuncOp caller) {
  OpBuilder b(op);
  op->replaceAllUsesWith(
      func::CallOp::create(b, op->getLoc(), caller, op->getOperands()));
  op->erase();
}

// Bufferization finds that the function reads its inputs, writes its inits and
// returns those. So it treats a call as it would any op in destination style:
// it works in place, unless something else still needs what an init holds.
LogicalResult EmbeddedProgram::replace(DestinationStyleOpInterface op,
                                       StringRef name) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  func::FuncOp caller =
      addCaller(b, op, op->getOperandTypes(), op->getResultTypes());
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

  if (failed(callRuntime(b, "fp8gemmRunEmbeddedV2", op, name, buffers)))
    return failure();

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
  replaceWithCall(op, caller);
  return success();
}

LogicalResult EmbeddedProgram::replace(WorkspaceBytesOp op, StringRef name) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  func::FuncOp caller = addCaller(b, op, op->getOperandTypes(), op.getType());
  Type word = b.getI64Type();
  Value bytes = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                       word, getConstant(b, word, 1));
  if (failed(callRuntime(b, "fp8gemmEmbeddedWorkspaceBytes", op, name,
                         caller.getArguments(), bytes)))
    return failure();
  Value size = arith::IndexCastOp::create(b, op.getType(),
                                          LLVM::LoadOp::create(b, word, bytes));
  func::ReturnOp::create(b, size);
  replaceWithCall(op, caller);
  return success();
}

// `gpu-to-llvm` turns a token into its stream, and then the cast goes away. The
// kernels run on that stream, so the same token stands for their end.
LogicalResult EmbeddedProgram::replace(LaunchOp op, StringRef name) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  SmallVector<Value> operands = op->getOperands();
  operands.back() =
      UnrealizedConversionCastOp::create(b, pointer, op.getAfter())
          .getResult(0);

  b.clearInsertionPoint();
  func::FuncOp caller = addCaller(b, op, ValueRange(operands).getTypes(), {});
  ValueRange arguments = caller.getArguments();
  SmallVector<Value> workspace;
  describe(b, arguments[arguments.size() - 2], workspace);
  Value address = LLVM::IntToPtrOp::create(b, pointer, workspace[0]),
        size = workspace[2];
  if (failed(callRuntime(b, "fp8gemmLaunchEmbedded", op, name,
                         arguments.drop_back(2),
                         {address, size, arguments.back()})))
    return failure();
  func::ReturnOp::create(b);

  b.setInsertionPoint(op);
  func::CallOp::create(b, caller, operands);
  op.replaceAllUsesWith(op.getAfter());
  op.erase();
  return success();
}
