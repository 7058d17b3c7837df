//===- AsyncOps.td - Who does it, and how far ahead --------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_ASYNCOPS_TD
#define FP8GEMM_IR_ASYNCOPS_TD

include "fp8gemm/IR/Base.td"

def WarpGroupsOp : FP8Gemm_Op<"warp_groups", [NoTerminator, SingleBlock]> {
  let summary = "Run a region for each role, side by side";
  let description = [{
    | Region | Threads | Work |
    |---|---|---|
    | `math` | `math_groups` times 128; its argument is the group | MMAs and the epilogue |
    | `operands` | one, or a warp where there is no TMA | loads the operands |
    | `scales` | one warp | loads and converts scales |
    | `blocks` | one warp, if it is there | takes over those that cover blocks of rows |
    | `mma` | one; only with tensor memory | issues the MMAs |

    Each waits for the previous kernel. The thread of `operands` runs `early`
    before it does. The next kernel may start after that wait.

    With `math_registers` and `producer_registers`, the producers give their
    registers to the math groups.
  }];
  let arguments = (ins BoundedAttr<1, 3>:$math_groups,
    OptionalAttr<I64Attr>:$math_registers, OptionalAttr<I64Attr>:$producer_registers);
  let regions = (region SizedRegion<1>:$math, SizedRegion<1>:$operands_region, SizedRegion<1>:$scales,
    MaxSizedRegion<1>:$blocks, MaxSizedRegion<1>:$mma, MaxSizedRegion<1>:$early);
  let assemblyFormat = [{
    attr-dict-with-keyword `math` `(` $math_groups `)` $math `operands` $operands_region `scales` $scales
    (`blocks` $blocks^)? (`mma` $mma^)? (`early` $early^)?
  }];
  let extraClassDeclaration = [{
    int64_t getMathWarps() { return getMathGroups() * kWarpsPerGroup; }
  }];
  let hasRegionVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Channels
//===----------------------------------------------------------------------===//

def CreateChannelOp : FP8Gemm_Op<"channel.create"> {
  let summary = "A queue of tiles from the roles that fill them to the one that reads them";
  let description = [{
    Every role that uses the channel visits its `stages` slots in the same order,
    so the producers run up to `stages` slots ahead.
  }];
  let arguments = (ins BoundedAttr<1, 32>:$stages);
  let results = (outs Res<ChannelType, "", [MemAlloc]>:$result);
  let assemblyFormat = "`stages` $stages attr-dict `:` type($result)";
}

class TakeSlotOp<string mnemonic> : FP8Gemm_Op<mnemonic, [
    RangedTypesMatchWith<"the tiles are the channel's", "channel", "tiles",
                         "::mlir::fp8gemm::getTileTypes($_self)">]> {
  let arguments = (ins ChannelType:$channel);
  let results = (outs SlotType:$slot, Variadic<TileType>:$tiles);
  let assemblyFormat = "$channel attr-dict `:` type($channel)";
}

class ReturnSlotOp<string mnemonic> : FP8Gemm_Op<mnemonic> {
  let arguments = (ins SlotType:$slot);
  let assemblyFormat = "$slot attr-dict";
}

def AcquireOp : TakeSlotOp<"channel.acquire"> {
  let summary = "Wait until the next slot is free to fill";
  let description = [{
    In the `early` region it takes a slot of the first phase, to load the
    `constant` tiles. The `operands` role takes that slot again, loads the
    other tiles and commits.
  }];
}

def CommitOp : ReturnSlotOp<"channel.commit"> {
  let summary = "Say that this role has started all of its copies or MMAs into a slot";
}

def WaitOp : TakeSlotOp<"channel.wait"> {
  let summary = "Wait until the next slot is full";
}

def ReleaseOp : ReturnSlotOp<"channel.release"> {
  let summary = "Say that this warp, or the MMAs that it started, will read a slot no more";
}

//===----------------------------------------------------------------------===//
// Asynchronous work
//===----------------------------------------------------------------------===//

def AsyncLoadOp : FP8Gemm_Op<"async.load", [AttrSizedOperandSegments]> {
  let summary = "Start a `tile.load` into a slot";
  let description = [{
    `signal` learns when the tile has arrived. It is the slot, and once channels
    are lowered the slot's barrier.
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$k, OperandTile:$tile,
    AnyTypeOf<[SlotType, SharedPointer]>:$signal, Optional<Matrix2D>:$metadata,
    Optional<I1>:$shared,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$multicast,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$rank_stride,
    UnitAttr:$evict_first, UnitAttr:$constant);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` (`sparse` `(` $metadata^ `:` type($metadata) `)`)?
    (`shared` `(` $shared^ `)`)? `into` $tile `signal` $signal attr-dict
    `:` type($source) `,` type($tile) `,` type($signal)
  }];
  let hasVerifier = 1;
}

def PrefetchOp : FP8Gemm_Op<"async.prefetch"> {
  let summary = "Ask for what an `async.load` will load to be brought into L2";
  let description = [{
    L2 is coherent, so this is right even while an earlier kernel writes the
    matrix. Each of the `multicast` CTAs asks for its own part.
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$k, Optional<Matrix2D>:$metadata,
    TypeAttrOf<OperandTile>:$tile,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$multicast,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$rank_stride);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` (`sparse` `(` $metadata^ `:` type($metadata) `)`)?
    `as` $tile attr-dict `:` type($source)
  }];
}

def AsyncLoadScalesOp : FP8Gemm_Op<"async.load_scales"> {
  let summary = "Start a `tile.load_scales` into a slot";
  let description = [{ `signal` is as for `async.load`. }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$k, ScaleTile:$tile,
    AnyTypeOf<[SlotType, SharedPointer]>:$signal, BlockAttr:$block, BoundedAttr<1, 1024>:$step);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` `block` $block `step` $step `into` $tile `signal` $signal attr-dict
    `:` type($source) `,` type($tile) `,` type($signal)
  }];
}

def AsyncMmaOp : FP8Gemm_Op<"async.mma", [AttrSizedOperandSegments,
    OptionalTypesMatchWith<"the accumulator is like the result", "result", "accumulator",
                           "::llvm::cast<::mlir::fp8gemm::PendingType>($_self).getValue()">,
    OptionalTypesMatchWith<"the earlier MMA is like this one", "result", "earlier", "$_self">]> {
  let summary = "Start a `tile.mma`";
  let description = [{
    With `overwrite`, the MMA takes the registers of `accumulator` but not its value.
    Instead of an accumulator it may add to what an `earlier` MMA will give, whose own
    result must then go unused.
  }];
  let arguments = (ins OperandTile:$a, OperandTile:$b, Optional<Accumulator>:$accumulator,
    Optional<PendingType>:$earlier, UnitAttr:$overwrite);
  let results = (outs PendingType:$result);
  let assemblyFormat = [{
    $a `,` $b (`,` $accumulator^)? (`after` $earlier^)? (`overwrite` $overwrite^)? attr-dict
    `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def AwaitMmaOp : FP8Gemm_Op<"async.await_mma", [
    TypesMatchWith<"the result is what is pending", "pending", "result",
                   "::llvm::cast<::mlir::fp8gemm::PendingType>($_self).getValue()">]> {
  let summary = "Wait for an MMA, after which `younger` others were started";
  let arguments = (ins PendingType:$pending, BoundedAttr<0, 7>:$younger);
  let results = (outs Accumulator:$result);
  let assemblyFormat = "$pending `younger` $younger attr-dict `:` type($pending)";
}

def AccumulateOp : FP8Gemm_Op<"async.accumulate"> {
  let summary = "Start an MMA into tensor memory";
  let description = [{
    It adds to `accumulator` if `keep` holds, and else replaces it. The next commit or
    release of this role takes effect when the MMA has ended. Scales, of both
    operands or of neither, are as for `tile.block_mma`.
  }];
  let arguments = (ins OperandTile:$a, OperandTile:$b, AccumulatorTile:$accumulator, I1:$keep, I32:$k,
    Variadic<WordTile>:$scales,
    DefaultValuedOptionalAttr<SpanAttr, "128">:$a_span, DefaultValuedOptionalAttr<SpanAttr, "128">:$b_span);
  let assemblyFormat = [{
    $a `,` $b `into` $accumulator `keep` $keep `at` $k (`scale` `(` $scales^ `:` type($scales) `)`)? attr-dict
    `:` type($a) `,` type($b) `,` type($accumulator)
  }];
  let hasVerifier = 1;
}

def AsyncStoreOp : FP8Gemm_Op<"async.store"> {
  let summary = "Start a `tile.store` through a buffer in shared memory";
  let description = [{
    Each warp stores its own 16 rows through its own part of `buffer`, so no
    warp waits for another. The tile is 8, 16, 32, 64 or 128 columns and at most
    128 bytes wide. If
    the destination is not aligned, the warp copies from the buffer itself.

    With `defer`, the tile stays in the buffer until an `async.flush_stores`. A role's
    deferred stores lie in one block, and differ only in their place and buffer.
  }];
  let arguments = (ins RegisterTile:$value, Matrix2D:$destination, I32:$row, I32:$column,
    SharedPointer:$buffer, UnitAttr:$add, UnitAttr:$defer, UnitAttr:$evict_first);
  let assemblyFormat = [{
    (`add` $add^)? (`defer` $defer^)? $value `,` $destination `[` $row `,` $column `]` `via` $buffer
    attr-dict `:` type($value) `,` type($destination)
  }];
  let extraClassDeclaration = [{
    /// Whether the two differ only in their values, places and buffers.
    bool isLike(AsyncStoreOp other) {
      return getValue().getType() == other.getValue().getType() &&
             getDestination() == other.getDestination() && getAdd() == other.getAdd();
    }
  }];
  let hasVerifier = 1;
}

def FlushStoresOp : FP8Gemm_Op<"async.flush_stores", [SameVariadicOperandSize]> {
  let summary = "Start the stores that the previous tile holds in their buffers";
  let description = [{
    With `done` of `stages`, which tell how far along K the tile has come, it
    starts at most one, when that is due. A CTA's stores are thus spread over the
    tile. Without them it starts all that are left.
  }];
  let arguments = (ins Optional<I32>:$k_done, Optional<I32>:$k_total);
  let assemblyFormat = "(`at` $k_done^ `of` $k_total)? attr-dict";
}

def AwaitStoresOp : FP8Gemm_Op<"async.await_stores"> {
  let summary = "Wait until all stores but the `younger` last have left their buffers";
  let arguments = (ins BoundedAttr<0, 63>:$younger);
  let assemblyFormat = "`younger` $younger attr-dict";
}

def BufferedReadOp : FP8Gemm_Op<"async.read"> {
  let summary = "A `tile.read` whose tile has been loaded into buffers";
  let description = [{
    The tile is cut as a `tile.store` would be, with a buffer for each piece. The
    last `async.load_inputs` before it in its block has filled them.
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$column, Variadic<SharedPointer>:$buffers);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` `via` $buffers attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def LoadInputsOp : FP8Gemm_Op<"async.load_inputs", [SameVariadicOperandSize]> {
  let summary = "Fill the buffers of the `async.read`s that follow";
  let description = [{
    Each warp loads its own rows for the reads up to the next such op, and waits
    for them. No store may be left in the buffers.

    With `done` of `stages`, which tell how far along K the tile has come, it gives
    the role's first such op a head start. When the warp's turn has come, it waits
    for the previous tile's stores and starts the copies.
  }];
  let arguments = (ins Optional<I32>:$k_done, Optional<I32>:$k_total);
  let assemblyFormat = "(`at` $k_done^ `of` $k_total)? attr-dict";
}

#endif // FP8GEMM_IR_ASYNCOPS_TD
