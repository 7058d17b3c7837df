//===- MachineOps.td - What NVVM cannot say yet ------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_MACHINEOPS_TD
#define FP8GEMM_IR_MACHINEOPS_TD

include "fp8gemm/IR/Types.td"

def AllocOp : FP8Gemm_Op<"shared.alloc"> {
  let summary = "Shared memory for the life of the kernel";
  let description = [{
    Each thread gets the same address, wherever the op stands.

    ```mlir
    %memory = fp8gemm.shared.alloc 16384 align 1024
    ```
  }];
  let arguments = (ins BoundedAttr<1, 0x1000000>:$bytes, BoundedAttr<1, 1024>:$alignment);
  let results = (outs Res<SharedPointer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes `align` $alignment attr-dict";
}

def TensorAllocOp : FP8Gemm_Op<"tensor_memory.alloc"> {
  let summary = "Columns of tensor memory for the life of the kernel";
  let description = [{
    A column has 128 lanes of 32 bits, and an SM has 512 columns.

    ```mlir
    %cells = fp8gemm.tensor_memory.alloc 256
    ```
  }];
  let arguments = (ins BoundedAttr<1, 512>:$columns);
  let results = (outs Res<TensorPointer, "", [MemAlloc]>:$result);
  let assemblyFormat = "$columns attr-dict";
}

def TensorViewOp : FP8Gemm_Op<"tensor_memory.view", [Pure]> {
  let summary = "The accumulator at an address";
  let description = [{
    This is what the tile of a slot becomes when its channel is lowered.

    ```mlir
    %view = fp8gemm.tensor_memory.view %tmem_address : !tmem_tile
    ```
  }];
  let arguments = (ins TensorPointer:$address);
  let results = (outs AccumulatorTile:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def SharedBaseOp : FP8Gemm_Op<"shared.base", [Pure]> {
  let summary = "The start of the CTA's shared memory";
  let description = [{
    Each `shared.alloc` becomes an offset from it.

    ```mlir
    %base = fp8gemm.shared.base
    ```
  }];
  let results = (outs SharedPointer:$result);
  let assemblyFormat = "attr-dict";
}

def ViewOp : FP8Gemm_Op<"shared.view", [Pure]> {
  let summary = "The tile at an address";
  let description = [{
    This is what the tile of a slot becomes when its channel is lowered.

    ```mlir
    %view = fp8gemm.shared.view %buffer : !fp8_tile
    ```
  }];
  let arguments = (ins SharedPointer:$address);
  let results = (outs TileType:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def WarpIdOp : FP8Gemm_Op<"warp_id", [Pure]> {
  let summary = "The warp's index in its CTA";
  let description = [{
    In a kernel with roles, ptxas knows the value to be the same in all lanes.

    ```mlir
    %warp = fp8gemm.warp_id
    ```
  }];
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def CreateWarpChannelsOp : FP8Gemm_Op<"warp_channel.create", [HasParent<"KernelOp">]> {
  let summary = "Channels that each deliver bytes to one warp";
  let description = [{
    There are `count` channels, each with `stages` slots of `bytes`. They carry what
    the CTAs of a cluster send each other through distributed shared memory, and
    TMA's loads into a warp's own buffers. No slot is released, so the senders must
    be fewer than `stages` slots ahead for other reasons.

    ```mlir
    %exchange = fp8gemm.warp_channel.create 8 stages 2 bytes 256
    ```
  }];
  let arguments = (ins BoundedAttr<1, 32>:$count, BoundedAttr<1, 2>:$stages,
    BoundedAttr<0, 0x1000000>:$bytes);
  let results = (outs Res<WarpChannelsType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$count `stages` $stages `bytes` $bytes attr-dict";
}

def WarpSlotOp : FP8Gemm_Op<"warp_channel.slot"> {
  let summary = "The buffer and the barrier of the slot that the next wait will take";
  let description = [{
    Both have the same addresses in every CTA of the cluster. A copy into the slot
    reports its bytes to the barrier.

    ```mlir
    %bytes_at, %barrier = fp8gemm.warp_channel.slot %warp_channels[%group]
    ```
  }];
  let arguments = (ins WarpChannelsType:$channels, I32:$index);
  let results = (outs SharedPointer:$buffer, SharedPointer:$barrier);
  let assemblyFormat = "$channels `[` $index `]` attr-dict";
}

def WarpExpectOp : FP8Gemm_Op<"warp_channel.expect"> {
  let summary = "Say how many bytes will fill the next slot";
  let description = [{
    The receiving warp runs this. If TMA fills the channel, it comes before the load,
    and orders that load after what the warp has read.

    ```mlir
    fp8gemm.warp_channel.expect %warp_channels[%group] bytes 256
    ```
  }];
  let arguments = (ins WarpChannelsType:$channels, I32:$index, BoundedAttr<1, 0xFFFFF>:$bytes);
  let assemblyFormat = "$channels `[` $index `]` `bytes` $bytes attr-dict";
}

def WarpWaitOp : FP8Gemm_Op<"warp_channel.wait"> {
  let summary = "Wait until the next slot is full";
  let description = [{
    The warp then moves on to the following slot.

    ```mlir
    fp8gemm.warp_channel.wait %warp_channels[%group]
    ```
  }];
  let arguments = (ins WarpChannelsType:$channels, I32:$index);
  let assemblyFormat = "$channels `[` $index `]` attr-dict";
}

def ReportOp : FP8Gemm_Op<"report_address", [Pure]> {
  let summary = "Where a kernel says why it traps";
  let description = [{
    The memory is the host's, and so outlives the fault. It takes four i64
    values and then a message in which each `{}` stands for the next value.

    ```mlir
    %report = fp8gemm.report_address
    ```
  }];
  let results = (outs GlobalPointer:$result);
  let assemblyFormat = "attr-dict";
}

#endif // FP8GEMM_IR_MACHINEOPS_TD
