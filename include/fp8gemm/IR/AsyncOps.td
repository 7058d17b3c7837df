//===- AsyncOps.td - Who does it, and how far ahead --------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_ASYNCOPS_TD
#define FP8GEMM_IR_ASYNCOPS_TD

include "fp8gemm/IR/Types.td"

def WarpSpecializeOp : FP8Gemm_Op<"warp_specialize", [NoTerminator, SingleBlock, NoRegionArguments]> {
  let summary = "Run any number of roles side by side";
  let description = [{
    The roles take the CTA's warps in order. Registers change hands by whole warp
    groups, so a role starts at a multiple of four warps if it has other registers
    than the one before it. So does a role of four warps or more.

    ```mlir
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8, registers = 232> {
      }
      fp8gemm.role <"operands", warps = 1, registers = 40, elected = true> {
      }
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$body_region);
  let assemblyFormat = "attr-dict-with-keyword $body_region";
  let hasRegionVerifier = 1;
}

def RoleOp : FP8Gemm_Op<"role", [NoTerminator, SingleBlock, NoRegionArguments,
    HasParent<"WarpSpecializeOp">]> {
  let summary = "What some warps of a `warp_specialize` do";
  let description = [{
    Roles exchange tiles only through channels. The lowering goes by what a role does,
    and never by its name.

    ```mlir
    fp8gemm.warp_specialize {
      fp8gemm.role <"scales", warps = 1> {
        fp8gemm.await_previous_kernel release_next
      }
    }
    ```
  }];
  let arguments = (ins RoleAttr:$role);
  let regions = (region SizedRegion<1>:$body_region);
  let assemblyFormat = "$role attr-dict-with-keyword $body_region";
  let extraClassDeclaration = [{
    int64_t getWarps() { return getRole().getWarps(); }
    bool isElected() { return getRole().getElected(); }
    int64_t getFirstWarp();
  }];
}

def CreateChannelOp : FP8Gemm_Op<"channel.create"> {
  let summary = "A queue of tiles from the roles that fill them to the one that reads them";
  let description = [{
    Every role that uses the channel visits its `stages` slots in the same order,
    so the producers run up to `stages` slots ahead.

    ```mlir
    %operands = fp8gemm.channel.create stages 4 : !channel
    ```
  }];
  let arguments = (ins BoundedAttr<1, 32>:$stages);
  let results = (outs Res<ChannelType, "", [MemAlloc]>:$result);
  let assemblyFormat = "`stages` $stages attr-dict `:` type($result)";
}

class TakeSlotOp<string mnemonic> : FP8Gemm_Op<mnemonic, [
    RangedTypesMatchWith<"the tiles are the channel's", "channel", "tiles",
                         "::mlir::fp8gemm::getTileTypes($_self)">]> {
  let results = (outs SlotType:$slot, Variadic<TileType>:$tiles);
}

class ReturnSlotOp<string mnemonic> : FP8Gemm_Op<mnemonic> {
  let arguments = (ins SlotType:$slot);
  let assemblyFormat = "$slot attr-dict";
}

def AcquireOp : TakeSlotOp<"channel.acquire"> {
  let summary = "Wait until the next slot is free to fill";
  let description = [{
    Several roles may fill different tiles of one slot.

    An `early` acquire comes before the wait for the previous kernel. It takes a slot
    of the first phase, to load its `constant` tiles. The role later takes that slot
    again, loads the other tiles and commits.

    ```mlir
    %free, %to_fill = fp8gemm.channel.acquire %channel : !channel
    ```
  }];
  let arguments = (ins ChannelType:$channel, UnitAttr:$early);
  let assemblyFormat = "(`early` $early^)? $channel attr-dict `:` type($channel)";
}

def CommitOp : ReturnSlotOp<"channel.commit"> {
  let summary = "Say that this role has started all of its copies or MMAs into a slot";
  let description = [{
    The slot is full when every role that fills it has committed and the copies have landed.

    ```mlir
    fp8gemm.channel.commit %slot
    ```
  }];
}

def WaitOp : TakeSlotOp<"channel.wait"> {
  let summary = "Wait until the next slot is full";
  let description = [{
    Its tiles may be read until the slot is released.

    ```mlir
    %full, %to_read = fp8gemm.channel.wait %channel : !channel
    ```
  }];
  let arguments = (ins ChannelType:$channel);
  let assemblyFormat = "$channel attr-dict `:` type($channel)";
}

def ReleaseOp : ReturnSlotOp<"channel.release"> {
  let summary = "Say that this warp, or the MMAs that it started, will read a slot no more";
  let description = [{
    The slot is free when every warp that reads it has released it, in all multicast peers.

    ```mlir
    fp8gemm.channel.release %slot
    ```
  }];
}

def AsyncLoadOp : FP8Gemm_Op<"async.load", [AttrSizedOperandSegments]> {
  let summary = "Start a `tile.load` into a slot";
  let description = [{
    `signal` learns when the tile has arrived. It is the slot, and once channels are
    lowered the slot's barrier. One thread starts a TMA load, and one warp a load by
    `cp_async`.

    ```mlir
    fp8gemm.async.load %w[%row, %k] into %b signal %slot by tma : !fp8s, !fp8_tile, !fp8gemm.slot
    ```
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$k, OperandTile:$tile,
    AnyTypeOf<[SlotType, SharedPointer]>:$signal, Optional<Matrix2D>:$metadata,
    Optional<I1>:$shared,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$multicast,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$rank_stride,
    CopyMethod:$method, UnitAttr:$in_strips,
    UnitAttr:$evict_first, UnitAttr:$constant);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` (`sparse` `(` $metadata^ `:` type($metadata) `)`)?
    (`shared` `(` $shared^ `)`)? `into` $tile `signal` $signal `by` $method attr-dict
    `:` type($source) `,` type($tile) `,` type($signal)
  }];
  let hasVerifier = 1;
}

def PrefetchOp : FP8Gemm_Op<"async.prefetch"> {
  let summary = "Ask for what an `async.load` will load to be brought into L2";
  let description = [{
    L2 is coherent, so this is right even while an earlier kernel writes the
    matrix. Each of the `multicast` CTAs asks for its own part.

    ```mlir
    fp8gemm.async.prefetch %w[%row, %k] as !fp8_tile : !fp8s
    ```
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
  let description = [{
    `signal` is as for `async.load`. The method `tma` falls back to `cp.async` for
    scales that are not contiguous. If the load is `fenced`, a proxy fence comes before
    a copy that does use TMA.

    ```mlir
    fp8gemm.async.load_scales %s[%row, %k] block [1, 128] step 1 into %scales signal %slot by cp_async
        : !f32s, !scales, !fp8gemm.slot
    ```
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$k, ScaleTile:$tile,
    AnyTypeOf<[SlotType, SharedPointer]>:$signal, BlockAttr:$block, BoundedAttr<1, 1024>:$step,
    CopyMethod:$method, UnitAttr:$fenced);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` `block` $block `step` $step `into` $tile `signal` $signal
    `by` $method (`fenced` $fenced^)? attr-dict
    `:` type($source) `,` type($tile) `,` type($signal)
  }];
  let hasVerifier = 1;
}

def AsyncWriteOp : FP8Gemm_Op<"async.write"> {
  let summary = "A `tile.to_shared` into a tile of a slot";
  let description = [{
    This is how a producer that computes fills a slot. Its commit makes the values
    visible to the tensor cores.

    ```mlir
    fp8gemm.async.write %converted into %wide_tile : tensor<64x128xbf16>, !bf16_tile
    ```
  }];
  let arguments = (ins RegisterTile:$value, TileType:$tile, UnitAttr:$turned);
  let assemblyFormat = "(`turned` $turned^)? $value `into` $tile attr-dict `:` type($value) `,` type($tile)";
  let hasVerifier = 1;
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

    ```mlir
    %started = fp8gemm.async.mma %a, %b using(#mma) : !fp8_tile, !fp8_tile -> <tensor<64x64xf32>>
    ```
  }];
  let arguments = (ins FirstOperand:$a, OperandTile:$b, Optional<Accumulator>:$accumulator,
    Optional<PendingType>:$earlier, MmaAttr:$mma, UnitAttr:$overwrite);
  let results = (outs PendingType:$result);
  let assemblyFormat = [{
    $a `,` $b (`,` $accumulator^)? (`after` $earlier^)? (`overwrite` $overwrite^)?
    `using` `(` qualified($mma) `)` attr-dict `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def AwaitMmaOp : FP8Gemm_Op<"async.await_mma", [
    TypesMatchWith<"the result is what is pending", "pending", "result",
                   "::llvm::cast<::mlir::fp8gemm::PendingType>($_self).getValue()">]> {
  let summary = "Wait for an MMA, after which `younger` others were started";
  let description = [{
    MMAs end in order, so the younger ones may go on running.

    ```mlir
    %product = fp8gemm.async.await_mma %pending younger 1 : <tensor<64x64xf32>>
    ```
  }];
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

    ```mlir
    fp8gemm.async.accumulate %tall, %b into %in_tmem keep %is_later at %k using(#tmem_mma) : !tall_tile, !fp8_tile, !tmem_tile
    ```
  }];
  let arguments = (ins OperandTile:$a, OperandTile:$b, AccumulatorTile:$accumulator, I1:$keep, I32:$k,
    Variadic<WordTile>:$scales, MmaAttr:$mma,
    DefaultValuedOptionalAttr<ScaleKAttr, "128">:$a_span, DefaultValuedOptionalAttr<ScaleKAttr, "128">:$b_span);
  let assemblyFormat = [{
    $a `,` $b `into` $accumulator `keep` $keep `at` $k (`scale` `(` $scales^ `:` type($scales) `)`)?
    `using` `(` qualified($mma) `)` attr-dict `:` type($a) `,` type($b) `,` type($accumulator)
  }];
  let hasVerifier = 1;
}

def QueueOp : FP8Gemm_Op<"async.queue"> {
  let summary = "Tie together the ops that start and end some copies of a role";
  let description = [{
    A queue holds either deferred stores or the loads of the epilogue's inputs. It is
    made in the role that uses it, before its loops, and needs TMA.

    ```mlir
    %stores = fp8gemm.async.queue
    ```
  }];
  let results = (outs Res<QueueType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict";
}

def AsyncStoreOp : FP8Gemm_Op<"async.store"> {
  let summary = "Start a `tile.store` through a buffer in shared memory";
  let description = [{
    Each warp stores its own 16 rows through its own part of `buffer`, so no warp
    waits for another. The tile is 8, 16, 32, 64 or 128 columns and at most 128 bytes
    wide. If the destination is not aligned, the warp copies from the buffer itself.

    With `defer`, the tile stays in the buffer until the queue is flushed. A queue's
    stores lie in one block, and differ only in their place and buffer.

    ```mlir
    fp8gemm.async.store %rounded, %x[%row, %column] via %buffer defer %queue : tensor<64x64xbf16>, !bf16s
    ```
  }];
  let arguments = (ins RegisterTile:$value, Matrix2D:$destination, I32:$row, I32:$column,
    SharedPointer:$buffer, Optional<QueueType>:$queue, UnitAttr:$add, UnitAttr:$evict_first);
  let assemblyFormat = [{
    (`add` $add^)? $value `,` $destination `[` $row `,` $column `]` `via` $buffer
    (`defer` $queue^)? attr-dict `:` type($value) `,` type($destination)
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
  let summary = "Start the stores that the previous tile has deferred";
  let description = [{
    With `at` and `of`, which tell how far along K the tile has come, it starts at
    most one store, when that is due. A CTA's stores are thus spread over the tile.
    Without them it starts all that are left.

    ```mlir
    fp8gemm.async.flush_stores %queue at %k of %end
    ```
  }];
  let arguments = (ins QueueType:$queue, Optional<I32>:$k_done, Optional<I32>:$k_total);
  let assemblyFormat = "$queue (`at` $k_done^ `of` $k_total)? attr-dict";
}

def AwaitStoresOp : FP8Gemm_Op<"async.await_stores"> {
  let summary = "Wait until all stores but the `younger` last have left their buffers";
  let description = [{
    Each warp waits for its own stores, and may then fill their buffers again.

    ```mlir
    fp8gemm.async.await_stores younger 1
    ```
  }];
  let arguments = (ins BoundedAttr<0, 63>:$younger);
  let assemblyFormat = "`younger` $younger attr-dict";
}

def LoadInputsOp : FP8Gemm_Op<"async.load_inputs", [SameVariadicOperandSize]> {
  let summary = "Fill the buffers of the `async.read`s that follow";
  let description = [{
    Each warp loads its own rows for the queue's reads up to its next such op, and
    waits for them. No store may be left in the buffers.

    With `at` and `of`, which tell how far along K the tile has come, it gives the
    first such op a head start. When the warp's turn has come, it waits for the
    previous tile's stores and starts the copies.

    ```mlir
    fp8gemm.async.load_inputs %queue
    ```
  }];
  let arguments = (ins QueueType:$queue, Optional<I32>:$k_done, Optional<I32>:$k_total);
  let assemblyFormat = "$queue (`at` $k_done^ `of` $k_total)? attr-dict";
}

def BufferedReadOp : FP8Gemm_Op<"async.read"> {
  let summary = "A `tile.read` whose tile has been loaded into buffers";
  let description = [{
    The tile is cut as a `tile.store` would be, with a buffer for each piece. The
    queue's last `async.load_inputs` before it, in its block, has filled them.

    ```mlir
    %residual = fp8gemm.async.read %x[%row, %column] from %queue via %buffer : !bf16s -> tensor<64x64xbf16>
    ```
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$column, QueueType:$queue,
    Variadic<SharedPointer>:$buffers);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` `from` $queue `via` $buffers attr-dict
    `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_ASYNCOPS_TD
