// RUN: %{with-preamble} %s | fp8-opt --split-input-file --fp8gemm-lower-channels --verify-diagnostics

func.func @no_role() {
  %channel = fp8gemm.channel.create stages 2 : <!fp8_64x128>
  // expected-error @below {{must take a slot and give it back, in the roles of one kernel}}
  %slot, %tile = fp8gemm.channel.wait %channel : <!fp8_64x128>
  fp8gemm.channel.release %slot
  return
}

// -----

func.func @tma_by_a_whole_warp(%t: tensor<?x?xf8E4M3FN>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xf8E4M3FN>) -> tensor<?x?xf8E4M3FN> {
  ^bb0(%a: !fp8gemm.matrix<?x?xf8E4M3FN>):
    %i = arith.constant 0 : i32
    %channel = fp8gemm.channel.create stages 2 : <!fp8_64x128>
    fp8gemm.warp_specialize {
      fp8gemm.role <"operands", warps = 1> {
        %slot, %tile = fp8gemm.channel.acquire %channel : <!fp8_64x128>
        // expected-error @below {{needs a role of one warp, which is elected only for an operand's TMA load}}
        fp8gemm.async.load %a[%i, %i] into %tile signal %slot by tma : <?x?xf8E4M3FN>, !fp8_64x128, !fp8gemm.slot
        fp8gemm.channel.commit %slot
      }
    }
  }
  return
}

// -----

func.func @tile_loop(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    %i = arith.constant 64 : i32
    %channel = fp8gemm.channel.create stages 2 : <!fp8_64x128>
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {
        // expected-error @below {{cannot carry state: run fp8gemm-lower-tile-loop first}}
        fp8gemm.for_each_tile in [%i, %i, %i] {
        ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
          %slot, %tile = fp8gemm.channel.wait %channel : <!fp8_64x128>
          fp8gemm.channel.release %slot
        }
      }
    }
  }
  return
}

// -----

func.func @two_readers(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    // expected-error @below {{must be read by only one role}}
    %channel = fp8gemm.channel.create stages 2 : <!fp8_64x128>
    fp8gemm.warp_specialize {
      fp8gemm.role <"first", warps = 4> {
        %slot, %tile = fp8gemm.channel.wait %channel : <!fp8_64x128>
      }
      fp8gemm.role <"second", warps = 4> {
        %slot, %tile = fp8gemm.channel.wait %channel : <!fp8_64x128>
      }
    }
  }
  return
}
