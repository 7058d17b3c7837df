// RUN: %{with-preamble} %s | fp8-opt --split-input-file --fp8gemm-lower-roles --verify-diagnostics

func.func @two(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {}
    }
    // expected-error @below {{must be the only one, directly in a kernel}}
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 4> {}
    }
  }
  return
}

// -----

func.func @nested(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats {
  ^bb0(%out: !matrix):
    %true = arith.constant true
    scf.if %true {
      // expected-error @below {{must be the only one, directly in a kernel}}
      fp8gemm.warp_specialize {
        fp8gemm.role <"math", warps = 4> {}
      }
    }
  }
  return
}
