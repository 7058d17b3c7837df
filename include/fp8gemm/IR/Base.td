//===- Base.td - The dialect, its types and attributes -----*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_BASE_TD
#define FP8GEMM_IR_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def FP8Gemm_Dialect : Dialect {
  let name = "fp8gemm";
  let cppNamespace = "::mlir::fp8gemm";
  let summary = "Low-precision matmuls for NVIDIA GPUs";
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let discardableAttrs = (ins
    "::mlir::StringAttr":$target,
    "::mlir::StringAttr":$layout,
    "::mlir::ArrayAttr":$functions);
}

class FP8Gemm_Op<string mnemonic, list<Trait> traits = []>
    : Op<FP8Gemm_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

def Layout : I32EnumAttr<"Layout", "how a matrix is stored", [
    I32EnumAttrCase<"Rows", 0, "rows">,
    I32EnumAttrCase<"Columns", 1, "columns">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def Axis : I32EnumAttr<"Axis", "an axis of a tile", [
    I32EnumAttrCase<"Rows", 0, "rows">,
    I32EnumAttrCase<"Columns", 1, "columns">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def Grouping : I32EnumAttr<"Grouping", "how a matmul is divided into groups", [
    I32EnumAttrCase<"Counts", 0, "counts">,
    I32EnumAttrCase<"Ends", 1, "ends">,
    I32EnumAttrCase<"RowIds", 2, "row_ids">,
    I32EnumAttrCase<"Masked", 3, "masked">,
    I32EnumAttrCase<"AlongK", 4, "along_k">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def ScaleLayout : I32EnumAttr<"ScaleLayout", "how scales are arranged", [
    I32EnumAttrCase<"Plain", 0, "plain">,
    I32EnumAttrCase<"Packed", 1, "packed">,
    I32EnumAttrCase<"Swizzled", 2, "swizzled">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def Reduction : I32EnumAttr<"Reduction", "how elements are combined", [
    I32EnumAttrCase<"Max", 0, "max">,
    I32EnumAttrCase<"Sum", 1, "sum">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def MmaFamily : I32EnumAttr<"MmaFamily", "the instructions that drive the tensor cores", [
    I32EnumAttrCase<"WarpGroup", 0, "wgmma">,
    I32EnumAttrCase<"Warp", 1, "mma_sync">,
    I32EnumAttrCase<"TensorMemory", 2, "tcgen05">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def ScheduleAttr : AttrDef<FP8Gemm_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How a matmul is mapped to the GPU";
  let parameters = (ins AttrParameter<"::mlir::fp8gemm::Schedule", "">:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::mlir::fp8gemm::Schedule";
  let convertFromStorage = "$_self.getValue()";
}

def BlockAttr : AttrDef<FP8Gemm_Dialect, "Block"> {
  let mnemonic = "block";
  let summary = "The rows and the K that one scale covers; `*` is all of them";
  let parameters = (ins "int64_t":$rows, "int64_t":$k);
  let assemblyFormat = "`[` `` custom<Extent>($rows) `,` ` ` `` custom<Extent>($k) `]`";
  let genVerifyDecl = 1;
}

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

class FP8Gemm_Type<string name, string typeMnemonic> : TypeDef<FP8Gemm_Dialect, name> {
  let mnemonic = typeMnemonic;
}

class ArrayType<string name, string typeMnemonic> : FP8Gemm_Type<name, typeMnemonic> {
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType);
  let assemblyFormat = "`<` custom<Shape>($shape, $elementType) `>`";
  let genVerifyDecl = 1;
}

def MatrixType : ArrayType<"Matrix", "matrix"> {
  let summary = "array in global memory, with run-time strides";
  let description = [{ A vector, a matrix, or a matrix for each group. }];
}

def TileType : FP8Gemm_Type<"Tile", "tile"> {
  let summary = "tile in shared or tensor memory";
  let description = [{
    | Rank | Elements | Holds |
    |---|---|---|
    | 2 | FP8, i8 | An operand, in swizzled rows of 128 bytes |
    | 2 | f32, i32 | An accumulator, in tensor memory |
    | 1 | f32 | Scales |
    | 1 | i32 | Four E8M0 scales along K for each row, in the order that `tcgen05.cp` takes |

    A row of a `sparse` operand holds 64 values, and the metadata follows the
    rows. Of a `paired` operand, each CTA of a pair holds half of the rows.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType,
    DefaultValuedParameter<"bool", "false">:$sparse, DefaultValuedParameter<"bool", "false">:$paired);
  let builders = [TypeBuilder<(ins "ArrayRef<int64_t>":$shape, "Type":$elementType), [{
    return $_get($_ctxt, shape, elementType, false, false);
  }]>];
  let assemblyFormat = "`<` custom<Shape>($shape, $elementType) `` custom<Form>($sparse, $paired) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isOperand() const;
    bool isAccumulator() const { return getShape().size() == 2 && !isOperand(); }
    bool isFloatScales() const { return getShape().size() == 1 && !isScaleWords(); }
    bool isScaleWords() const { return getShape().size() == 1 && getElementType().isInteger(); }
    /// In one CTA's shared memory.
    int64_t getBytes() const;
    /// The type of a slice.
    TileType resize(int64_t rows, int64_t sizeK) const;
  }];
}

def PendingType : FP8Gemm_Type<"Pending", "pending"> {
  let summary = "result of an MMA that may still be running";
  let parameters = (ins "::mlir::VectorType":$value);
  let assemblyFormat = "`<` $value `>`";
}

def ChannelType : FP8Gemm_Type<"Channel", "channel"> {
  let summary = "ring of slots, each of which holds these tiles";
  let parameters = (ins ArrayRefParameter<"::mlir::fp8gemm::TileType">:$tiles);
  let assemblyFormat = "`<` $tiles `>`";
}

def SlotType : FP8Gemm_Type<"Slot", "slot"> {
  let summary = "right to use one slot of a channel";
}

class OfRank<TypeDef type, int rank, string what> : ConfinedType<type,
    [CPred<"::llvm::cast<" # type.cppType # ">($_self).getShape().size() == " # rank>],
    what, type.cppType>;
class TileThat<string holds, string what> : ConfinedType<TileType,
    [CPred<"::llvm::cast<::mlir::fp8gemm::TileType>($_self)." # holds>], what, TileType.cppType>;
def OperandTile : TileThat<"isOperand()", "operand tile">;
def AccumulatorTile : TileThat<"isAccumulator()", "tile in tensor memory">;
def WordTile : TileThat<"isScaleWords()", "tile of packed scales">;
def FloatScaleTile : TileThat<"isFloatScales()", "tile of f32 scales">;
def ScaleTile : OfRank<TileType, 1, "scale tile">;
def Matrix1D : OfRank<MatrixType, 1, "matrix of rank 1">;
def Matrix2D : OfRank<MatrixType, 2, "matrix of rank 2">;
def Matrix3D : OfRank<MatrixType, 3, "matrix of rank 3">;

class RegistersOf<list<Type> elements, string what>
    : Type<And<[FixedVectorOfAnyRank<elements>.predicate, VectorOfRank<[2]>.predicate]>,
           what, "::mlir::VectorType">;
def RegisterTile : RegistersOf<[F32, BF16, F16, F8E4M3FN, F8E5M2, F8E8M0FNU, I8, I32],
                               "tile in registers">;
def FloatTile : RegistersOf<[F32], "f32 tile in registers">;
def Accumulator : RegistersOf<[F32, I32], "f32 or i32 tile in registers">;

class Pointer<int space, string what> : Type<
    And<[CPred<"::llvm::isa<::mlir::LLVM::LLVMPointerType>($_self)">,
         CPred<"::llvm::cast<::mlir::LLVM::LLVMPointerType>($_self).getAddressSpace() == " # space>]>,
    what>, BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), " # space # ")">;
def GenericPointer : Pointer<0, "generic pointer">;
def GlobalPointer : Pointer<1, "pointer to global memory">;
def SharedPointer : Pointer<3, "pointer to shared memory">;
def TensorPointer : Pointer<6, "pointer to tensor memory">;

def KernelTensor : RankedTensorOf<[AnyType], [HasAnyRankOfPred<[1, 2, 3]>], "tensor of rank 1 to 3">;
def MatrixTensor : RankedTensorOf<[AnyType], [HasAnyRankOfPred<[2, 3]>], "tensor of rank 2 or 3">;

/// AllTypesMatch would also infer the result, and miscounts variadic operands.
def ResultIsLikeInit : AllMatchSameOperatorTrait<["init", "result"], "$_self.getType()", "type">;

/// A count that keeps the passes' arithmetic far from overflow.
class BoundedAttr<int low, int high>
    : ConfinedAttr<I64Attr, [IntMinValue<low>, IntMaxValue<high>]> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

/// The K that one E8M0 scale covers.
def SpanAttr : ConfinedAttr<I64Attr, [AttrConstraint<
    CPred<"::llvm::is_contained<int64_t>({32, 64, 128}, ::llvm::cast<::mlir::IntegerAttr>($_self).getInt())">,
    "that is 32, 64 or 128">]> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

#endif // FP8GEMM_IR_BASE_TD
