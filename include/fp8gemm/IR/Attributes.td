//===- Attributes.td - Attributes --------------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_ATTRIBUTES_TD
#define FP8GEMM_IR_ATTRIBUTES_TD

include "fp8gemm/IR/Base.td"

class FP8Gemm_Attr<string name, string attrMnemonic> : AttrDef<FP8Gemm_Dialect, name> {
  let mnemonic = attrMnemonic;
}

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
    I32EnumAttrCase<"AlongK", 4, "along_k">,
    I32EnumAttrCase<"PerRow", 5, "per_row">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def ScaleLayout : I32EnumAttr<"ScaleLayout", "how scales are arranged", [
    I32EnumAttrCase<"Plain", 0, "plain">,
    I32EnumAttrCase<"Packed", 1, "packed">,
    I32EnumAttrCase<"Swizzled", 2, "swizzled">,
    I32EnumAttrCase<"Bounded", 3, "bounded">,
    I32EnumAttrCase<"Repacked", 4, "repacked">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def Reduction : I32EnumAttr<"Reduction", "how elements are combined", [
    I32EnumAttrCase<"Max", 0, "max">,
    I32EnumAttrCase<"Sum", 1, "sum">,
    I32EnumAttrCase<"UnsignedMin", 2, "umin">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def MmaFamily : I32EnumAttr<"MmaFamily", "the instructions that drive the tensor cores", [
    I32EnumAttrCase<"Wgmma", 0, "wgmma">,
    I32EnumAttrCase<"MmaSync", 1, "mma_sync">,
    I32EnumAttrCase<"Tcgen05", 2, "tcgen05">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def MemorySpace : I32EnumAttr<"MemorySpace", "where a tile lies", [
    I32EnumAttrCase<"Registers", 0, "registers">,
    I32EnumAttrCase<"Shared", 1, "shared">,
    I32EnumAttrCase<"Tensor", 2, "tmem">]> {
  let cppNamespace = "::mlir::fp8gemm";
}

def CopyMethod : I32EnumAttr<"CopyMethod", "how a load reaches shared memory", [
    I32EnumAttrCase<"Tma", 0, "tma">,
    I32EnumAttrCase<"CpAsync", 1, "cp_async">,
    I32EnumAttrCase<"Registers", 2, "registers">,
    I32EnumAttrCase<"Window", 3, "window">]> {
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

def SpanAttr : FP8Gemm_Attr<"Span", "span"> {
  let summary = "The rows and the columns of a block of a tile; `*` is all of them";
  let parameters = (ins "int64_t":$rows, "int64_t":$columns);
  let assemblyFormat = "`[` `` custom<Extent>($rows) `,` ` ` `` custom<Extent>($columns) `]`";
  let extraClassDeclaration = [{
    int64_t along(Axis axis) const { return axis == Axis::Rows ? getRows() : getColumns(); }
  }];
}

def MmaAttr : FP8Gemm_Attr<"Mma", "mma"> {
  let summary = "An instruction of the tensor cores";
  let description = [{
    One instruction multiplies `m` rows of A by rows of B, over `k` of K. The
    attribute says where it takes each operand from and where it accumulates.
    A `narrow` accumulator keeps fewer bits than f32 has. With `scales`, the
    instruction applies block scales of that type itself. With `unit_scales` it runs in
    that form with scales of one, on a chip where the plain form is slower.

    ```mlir
    #fp8gemm.mma<wgmma, m = 64, k = 16, a = bf16 in registers, b = bf16 in shared, accumulator = f32 in registers>
    ```
  }];
  let parameters = (ins EnumParameter<MmaFamily>:$family, "int64_t":$m, "int64_t":$k,
    "::mlir::Type":$a, EnumParameter<MemorySpace>:$aSpace,
    "::mlir::Type":$b, EnumParameter<MemorySpace>:$bSpace,
    "::mlir::Type":$accumulator, EnumParameter<MemorySpace>:$accumulatorSpace,
    DefaultValuedParameter<"bool", "false">:$sparse, DefaultValuedParameter<"bool", "false">:$narrow,
    OptionalParameter<"::mlir::Type">:$scales, DefaultValuedParameter<"bool", "false">:$unit_scales);
  let assemblyFormat = [{
    `<` $family `,` `m` `=` $m `,` `k` `=` $k `,` `a` `=` $a `in` $aSpace `,` `b` `=` $b `in` $bSpace `,`
    `accumulator` `=` $accumulator `in` $accumulatorSpace (`,` struct($sparse, $narrow, $scales, $unit_scales)^)? `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool usesTensorMemory() const { return getAccumulatorSpace() == MemorySpace::Tensor; }
    /// Whether the warps that start it must wait for its result.
    bool isAwaited() const { return getBSpace() == MemorySpace::Shared && !usesTensorMemory(); }
    /// Whether two CTAs share it.
    bool isPaired() const { return getM() > kTensorLanes; }
  }];
}

def SharedLayoutAttr : FP8Gemm_Attr<"SharedLayout", "shared_layout"> {
  let summary = "How an operand lies in shared memory";
  let description = [{
    Rows are `swizzle` bytes long and have TMA's swizzle of that width. A longer
    row goes on in the next panel, which starts `panel_rows` rows later.

    A `sparse` tile holds half of each row's values, and the metadata follows
    all rows, with a swizzle of `metadata_swizzle` bytes or none. Of a `paired`
    tile, each CTA of a pair holds half of the rows.
    In a `padded` tile, each 16 elements of 4 bits are followed by 8 unused bytes.
    A `swizzle` of 16 is none, and marks the scales of a 4-bit operand. They lie in rows of
    16 bytes, or in columns of `panel_rows` if they are `transposed`.

    ```mlir
    #fp8gemm.shared_layout<swizzle = 128, panel_rows = 64>
    ```
  }];
  let parameters = (ins "int64_t":$swizzle, DefaultValuedParameter<"int64_t", "0">:$panel_rows,
    DefaultValuedParameter<"bool", "false">:$sparse, DefaultValuedParameter<"int64_t", "0">:$metadata_swizzle,
    DefaultValuedParameter<"bool", "false">:$paired,
    DefaultValuedParameter<"bool", "false">:$padded, DefaultValuedParameter<"bool", "false">:$transposed);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// How far byte `inRow` of a row is from the row's start, before swizzling.
    int64_t getOffset(int64_t inRow) const {
      return inRow / getSwizzle() * getPanelRows() * getSwizzle() + inRow % getSwizzle();
    }
  }];
}

def Offsets : ArrayRefParameter<"::mlir::fp8gemm::Offset">;

def RegisterLayoutAttr : FP8Gemm_Attr<"RegisterLayout", "register_layout"> {
  let summary = "Which thread holds which element of a tile in registers";
  let description = [{
    This is a linear layout, and is the encoding of a `tensor`. Each bit that is
    set in an element's number within its thread, in the lane's number or in the
    warp's moves the element by one `[row, column]`, lowest bit first. The
    pattern repeats to the right until it fills the tile.

    Every MMA leaves its accumulator in the layout below, and a 16-bit MMA takes
    A from it too. Lane 5 has the bits 0 and 2 set, so its first element lies at
    `[0, 2] + [1, 0]`.

    ```mlir
    #fp8gemm.register_layout<elements = [[0, 1], [8, 0]], lanes = [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]], warps = [[16, 0], [32, 0]]>
    ```

    A warp reaches only a quarter of tensor memory, so there the warps are 32
    rows apart, and the two fragments of a tile are interleaved.

    With a `skew`, a thread's rows are XORed with `skew` times its lane's three
    lowest bits. Eight lanes then differ along both axes, so that they can store
    their patches transposed with no bank conflicts.
  }];
  let parameters = (ins Offsets:$elements, Offsets:$lanes, Offsets:$warps,
    DefaultValuedParameter<"int64_t", "0">:$skew);
  let assemblyFormat = [{
    `<` `elements` `=` custom<Offsets>($elements) `,` `lanes` `=` custom<Offsets>($lanes) `,`
    `warps` `=` custom<Offsets>($warps) (`,` `skew` `=` $skew^)? `>`
  }];
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// For an accumulator that an MMA keeps in `space`.
    static RegisterLayoutAttr getAccumulator(MLIRContext *context, MemorySpace space);
    /// For the operand that an MMA of `element` takes from registers.
    static RegisterLayoutAttr getOperand(Type element);
    bool isAccumulator() const;
    /// Whether it is one of those.
    bool isFragment() const;
    /// The rows from an accumulator's fragment to the next one down.
    int64_t getFragmentPitch() const;

    int64_t countThreads() const { return kWarpSize << getWarps().size(); }
    /// The rows or the columns that the pattern has.
    int64_t getPatternSize(Axis axis) const;
    /// How many elements a thread holds of a tile with `columns`.
    int64_t countElements(int64_t columns) const;
    /// How far a thread's element is from its first.
    Offset getOffset(int64_t element) const;
  }];
}

def RoleAttr : FP8Gemm_Attr<"Role", "role"> {
  let summary = "Warps that do one job";
  let description = [{
    Each thread has `registers`, if that is given, and else an even share. An
    `elected` role runs in one thread of its warp.

    ```mlir
    #fp8gemm.role<"operands", warps = 1, registers = 40, elected = true>
    ```
  }];
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$warps,
    DefaultValuedParameter<"int64_t", "0">:$registers, DefaultValuedParameter<"bool", "false">:$elected);
  let assemblyFormat = "`<` $name `,` struct($warps, $registers, $elected) `>`";
  let genVerifyDecl = 1;
}

def AllocationAttr : FP8Gemm_Attr<"Allocation", "allocation"> {
  let summary = "So many slots or buffers in shared memory, of so many bytes each";
  let description = [{
    ```mlir
    #fp8gemm.allocation<"stores", count = 2, bytes = 16384>
    ```
  }];
  let parameters = (ins StringRefParameter<>:$name, "int64_t":$count, "int64_t":$bytes);
  let assemblyFormat = "`<` $name `,` struct($count, $bytes) `>`";
  let genVerifyDecl = 1;
}

def PlanAttr : FP8Gemm_Attr<"Plan", "plan"> {
  let summary = "The roles, channels and buffers of a kernel";
  let description = [{
    A schedule is legal if its plan fits into an SM, and the passes build what
    the plan lists. A channel is named for the role that reads it and for how
    often, and its `count` is its stages.

    ```mlir
    #fp8gemm.plan<roles = [<"math", warps = 4>], channels = [<"math.step", count = 4, bytes = 16400>], buffers = [<"stores", count = 1, bytes = 8192>]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::fp8gemm::RoleAttr">:$roles,
    OptionalArrayRefParameter<"::mlir::fp8gemm::AllocationAttr">:$channels,
    OptionalArrayRefParameter<"::mlir::fp8gemm::AllocationAttr">:$buffers);
  let assemblyFormat = [{
    `<` `roles` `=` `[` $roles `]` `,` `channels` `=` `[` (`]`) : ($channels^ `]`)? `,`
    `buffers` `=` `[` (`]`) : ($buffers^ `]`)? `>`
  }];
  let extraClassDeclaration = [{
    /// Null if there is none.
    RoleAttr findRole(StringRef name) const;
    /// The `count` of a channel or a buffer; 0 if there is none.
    int64_t count(StringRef name) const;
    int64_t countSharedBytes() const;
  }];
}

/// A count that keeps the passes' arithmetic far from overflow.
class BoundedAttr<int low, int high>
    : ConfinedAttr<I64Attr, [IntMinValue<low>, IntMaxValue<high>]> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

/// The K that one scale covers.
def ScaleKAttr : ConfinedAttr<I64Attr, [AttrConstraint<
    CPred<"::llvm::is_contained<int64_t>({16, 32, 64, 128}, ::llvm::cast<::mlir::IntegerAttr>($_self).getInt())">,
    "that is 16, 32, 64 or 128">]> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

#endif // FP8GEMM_IR_ATTRIBUTES_TD
