//===- Types.td - Types ------------------------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_TYPES_TD
#define FP8GEMM_IR_TYPES_TD

include "fp8gemm/IR/Attributes.td"

class FP8Gemm_Type<string name, string typeMnemonic, list<Trait> traits = []>
    : TypeDef<FP8Gemm_Dialect, name, traits> {
  let mnemonic = typeMnemonic;
}

def MatrixType : FP8Gemm_Type<"Matrix", "matrix"> {
  let summary = "array in global memory, with run-time strides";
  let description = [{
    A vector, a matrix, or a matrix for each group.

    ```mlir
    !fp8gemm.matrix<?x7168xf8E4M3FN>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType);
  let assemblyFormat = "`<` custom<Shape>($shape, $elementType) `>`";
  let genVerifyDecl = 1;
}

def TileType : FP8Gemm_Type<"Tile", "tile", [ShapedTypeInterface]> {
  let summary = "tile in shared or tensor memory";
  let description = [{
    | Example | Holds |
    |---|---|
    | `<64x128xbf16, shared<swizzle = 128, panel_rows = 64>>` | An operand, whose elements have 4, 8 or 16 bits |
    | `<128x256xf32, tmem>` | An accumulator |
    | `<64x16xf8E8M0FNU, shared<swizzle = 16>>` | The scales of a 4-bit operand, as they are stored |
    | `<64x8xf8E8M0FNU, shared<swizzle = 16, panel_rows = 64, transposed = true>>` | The same, if they are stored by columns |
    | `<128xf32, shared>` | Scales |
    | `<128xi32, shared>` | Four E8M0 scales along K for each row, in the order that `tcgen05.cp` takes |

    A tile in registers is a `tensor`, with a `register_layout` once it has been
    given to threads.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType,
    EnumParameter<MemorySpace>:$space, OptionalParameter<"::mlir::fp8gemm::SharedLayoutAttr">:$layout);
  let assemblyFormat = "`<` custom<Shape>($shape, $elementType) `,` $space `` custom<Layout>($layout) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static TileType getScales(int64_t count, Type element);
    /// An operand with the widest swizzle that its rows allow. `metadataSwizzle`
    /// makes it sparse.
    static TileType getOperand(int64_t rows, int64_t sizeK, Type element,
                               std::optional<int64_t> metadataSwizzle = {}, bool isPaired = false, bool isPadded = false);
    static TileType getStoredScales(int64_t rows, int64_t count, Type element, bool isTransposed);

    bool hasRank() const { return true; }
    TileType cloneWith(std::optional<ArrayRef<int64_t>> shape, Type element) const;

    bool isOperand() const { return static_cast<bool>(getLayout()); }
    bool isStoredScales() const { return isOperand() && getLayout().getSwizzle() == kCopyAlignment; }
    bool isAccumulator() const { return getSpace() == MemorySpace::Tensor; }
    bool isFloatScales() const { return getShape().size() == 1 && !isScaleWords(); }
    bool isScaleWords() const { return getShape().size() == 1 && getElementType().isInteger(); }
    bool isSparse() const { return isOperand() && getLayout().getSparse(); }
    bool isPaired() const { return isOperand() && getLayout().getPaired(); }

    /// What the values of `sizeK` of K take in an operand's row.
    int64_t getRowBytes(int64_t sizeK) const;
    /// In one CTA's shared memory.
    int64_t getBytes() const;
    /// In shared memory.
    int64_t getAlignment() const;
    /// The type of a slice.
    TileType resize(int64_t rows, int64_t sizeK) const {
      return cloneWith(ArrayRef({rows, sizeK}), getElementType());
    }
  }];
}

def PendingType : FP8Gemm_Type<"Pending", "pending"> {
  let summary = "result of an MMA that may still be running";
  let parameters = (ins "::mlir::RankedTensorType":$value);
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

def WarpChannelsType : FP8Gemm_Type<"WarpChannels", "warp_channels"> {
  let summary = "array of channels that each deliver bytes to one warp";
}

def QueueType : FP8Gemm_Type<"Queue", "queue"> {
  let summary = "copies of each warp that start at one op and end at another";
}

class OfRank<TypeDef type, int rank, string what> : ConfinedType<type,
    [CPred<"::llvm::cast<" # type.cppType # ">($_self).getShape().size() == " # rank>],
    what, type.cppType>;
class TileThat<string holds, string what> : ConfinedType<TileType,
    [CPred<"::llvm::cast<::mlir::fp8gemm::TileType>($_self)." # holds>], what, TileType.cppType>;
def OperandTile : TileThat<"isOperand()", "operand tile">;
def StoredScaleTile : TileThat<"isStoredScales()", "tile of stored scales">;
def AccumulatorTile : TileThat<"isAccumulator()", "tile in tensor memory">;
def WordTile : TileThat<"isScaleWords()", "tile of packed scales">;
def FloatScaleTile : TileThat<"isFloatScales()", "tile of f32 scales">;
def ScaleTile : OfRank<TileType, 1, "scale tile">;
def Matrix1D : OfRank<MatrixType, 1, "matrix of rank 1">;
def Matrix2D : OfRank<MatrixType, 2, "matrix of rank 2">;
def Matrix3D : OfRank<MatrixType, 3, "matrix of rank 3">;

class RegistersOf<list<Type> elements, string what>
    : Type<And<[StaticShapeTensorOf<elements>.predicate, HasAnyRankOfPred<[2]>]>,
           what, "::mlir::RankedTensorType">;
def RegisterTile : RegistersOf<[F32, BF16, F16, F8E4M3FN, F8E5M2, F8E8M0FNU, I8, I32],
                               "tile in registers">;
def FloatTile : RegistersOf<[F32], "f32 tile in registers">;
def IndexTile : RegistersOf<[I32], "i32 tile in registers">;
def QuantizedTile : RegistersOf<[F8E4M3FN, F8E5M2, I8], "8-bit tile in registers">;
def Accumulator : RegistersOf<[F32, I32], "f32 or i32 tile in registers">;
def ConvertedTile : RegistersOf<[BF16, F16, F8E4M3FN, F8E5M2], "FP8 or 16-bit tile in registers">;
def FirstOperand : AnyTypeOf<[OperandTile, ConvertedTile],
                             "operand tile, or one in registers", "::mlir::ShapedType">;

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

#endif // FP8GEMM_IR_TYPES_TD
