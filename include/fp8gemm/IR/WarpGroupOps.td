//===- WarpGroupOps.td - Who does it, and how far ahead ----*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_WARPGROUPOPS_TD
#define FP8GEMM_IR_WARPGROUPOPS_TD

include "fp8gemm/IR/Base.td"

def WarpGroupsOp : FP8Gemm_Op<"warp_groups", [NoTerminator, SingleBlock]> {
  let summary = "Run a region for each role, side by side";
  let description = [{
    | Region | Threads | Work |
    |---|---|---|
    | `math` | `math_groups` times 128; its argument is the group | MMAs and the epilogue |
    | `operands` | one | drives the copy engine |
    | `scales` | one warp | fetches and converts scales |

    With `math_registers` and `producer_registers`, the producers give their
    registers to the math groups.
  }];
  let arguments = (ins BoundedAttr<1, 3>:$math_groups,
    OptionalAttr<I64Attr>:$math_registers, OptionalAttr<I64Attr>:$producer_registers);
  let regions = (region SizedRegion<1>:$math, SizedRegion<1>:$operands_region, SizedRegion<1>:$scales);
  let assemblyFormat = [{
    attr-dict-with-keyword `math` `(` $math_groups `)` $math `operands` $operands_region `scales` $scales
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
  let summary = "A queue of tiles from the producers to the math groups";
  let description = [{
    Every role that uses the channel visits its `depth` slots in the same order,
    so the producers run up to `depth` slots ahead.
  }];
  let arguments = (ins BoundedAttr<1, 32>:$depth);
  let results = (outs Res<ChannelType, "", [MemAlloc]>:$result);
  let assemblyFormat = "`depth` $depth attr-dict `:` type($result)";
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
}

def CommitOp : ReturnSlotOp<"channel.commit"> {
  let summary = "Say that this role has started all of its copies into a slot";
}

def WaitOp : TakeSlotOp<"channel.wait"> {
  let summary = "Wait until the next slot is full";
}

def ReleaseOp : ReturnSlotOp<"channel.release"> {
  let summary = "Say that this warp has finished reading a slot";
}

//===----------------------------------------------------------------------===//
// Asynchronous work
//===----------------------------------------------------------------------===//

def FetchOp : FP8Gemm_Op<"async.fetch"> {
  let summary = "Start a `tile.load` into a slot";
  let description = [{
    `signal` learns when the tile has arrived. It is the slot, and once channels
    are lowered the slot's barrier.
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$k, OperandTile:$tile,
    AnyTypeOf<[SlotType, SharedPointer]>:$signal, Optional<Matrix2D>:$metadata,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$multicast,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$rank_stride,
    UnitAttr:$evict_first);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` (`sparse` `(` $metadata^ `:` type($metadata) `)`)?
    `into` $tile `signal` $signal attr-dict
    `:` type($source) `,` type($tile) `,` type($signal)
  }];
  let hasVerifier = 1;
}

def FetchScalesOp : FP8Gemm_Op<"async.fetch_scales"> {
  let summary = "Start a `tile.load_scales` into a slot";
  let description = [{ `signal` is as for `async.fetch`. }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$k, ScaleTile:$tile,
    AnyTypeOf<[SlotType, SharedPointer]>:$signal, BlockAttr:$block, BoundedAttr<1, 1024>:$step);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` `block` $block `step` $step `into` $tile `signal` $signal attr-dict
    `:` type($source) `,` type($tile) `,` type($signal)
  }];
}

def StartMmaOp : FP8Gemm_Op<"async.mma", [
    OptionalTypesMatchWith<"the sum is like the result", "result", "sum",
                           "::llvm::cast<::mlir::fp8gemm::PendingType>($_self).getValue()">]> {
  let summary = "Start a `tile.mma`";
  let description = [{
    With `overwrite`, the MMA takes the registers of `sum` but not its value.
  }];
  let arguments = (ins OperandTile:$a, OperandTile:$b, Optional<Accumulator>:$sum,
    UnitAttr:$overwrite);
  let results = (outs PendingType:$result);
  let assemblyFormat = [{
    $a `,` $b (`,` $sum^)? (`overwrite` $overwrite^)? attr-dict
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

def StartStoreOp : FP8Gemm_Op<"async.store"> {
  let summary = "Start a `tile.store` through a buffer in shared memory";
  let description = [{
    Each warp stores its own 16 rows through its own part of `buffer`, so no
    warp waits for another. The tile is 8, 16, 32, 64 or 128 columns and at most
    128 bytes wide. If
    the destination is not aligned, the warp copies from the buffer itself.
  }];
  let arguments = (ins RegisterTile:$value, Matrix2D:$destination, I32:$row, I32:$column,
    SharedPointer:$buffer, UnitAttr:$add);
  let assemblyFormat = [{
    (`add` $add^)? $value `,` $destination `[` $row `,` $column `]` `via` $buffer attr-dict
    `:` type($value) `,` type($destination)
  }];
  let hasVerifier = 1;
}

def AwaitStoresOp : FP8Gemm_Op<"async.await_stores"> {
  let summary = "Wait until all stores but the `younger` last have left their buffers";
  let arguments = (ins BoundedAttr<0, 63>:$younger);
  let assemblyFormat = "`younger` $younger attr-dict";
}

#endif // FP8GEMM_IR_WARPGROUPOPS_TD
