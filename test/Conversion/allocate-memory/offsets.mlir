// RUN: fp8-opt %s --split-input-file --fp8gemm-allocate-memory --verify-diagnostics --allow-unregistered-dialect \
// RUN:   | FileCheck %s --implicit-check-not=shared.alloc

!floats = tensor<?x?xf32>

// The most aligned buffer comes first, so none needs padding.
// CHECK: shared_bytes = 2328
func.func @offsets(%t: !floats) {
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    // CHECK: %[[BARRIERS:.*]] = llvm.getelementptr %{{.*}}[2304]
    %barriers = fp8gemm.shared.alloc 24 align 8
    // CHECK: %[[TILES:.*]] = fp8gemm.shared.base
    %tiles = fp8gemm.shared.alloc 2048 align 1024
    // CHECK: %[[SCALES:.*]] = llvm.getelementptr %{{.*}}[2048]
    %scales = fp8gemm.shared.alloc 256 align 16
    // CHECK: "test.use"(%[[BARRIERS]], %[[TILES]], %[[SCALES]])
    "test.use"(%barriers, %tiles, %scales) : (!llvm.ptr<3>, !llvm.ptr<3>, !llvm.ptr<3>) -> ()
  }
  return
}

// -----

!floats = tensor<?x?xf32>

func.func @too_much(%t: !floats) {
  // expected-error @below {{the kernel needs 232449 bytes of shared memory, but sm_90a has 232448}}
  %result = fp8gemm.kernel "k" ins(%t : !floats) outs(%t : !floats) -> !floats {
  ^bb0(%in: !fp8gemm.matrix<?x?xf32>, %out: !fp8gemm.matrix<?x?xf32>):
    %all = fp8gemm.shared.alloc 232448 align 16
    %more = fp8gemm.shared.alloc 1 align 1
  }
  return
}

// -----

!floats = tensor<?x?xf32>
#plan = #fp8gemm.plan<roles = [<"math", warps = 4>], channels = [<"math.step", count = 4, bytes = 256>],
  buffers = [<"stores", count = 2, bytes = 512>]>

// CHECK: shared_bytes = 2048
func.func @fills_its_plan(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {plan = #plan} {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %all = fp8gemm.shared.alloc 2048 align 16
  }
  return
}

// -----

!floats = tensor<?x?xf32>
#plan = #fp8gemm.plan<roles = [<"math", warps = 4>], channels = [<"math.step", count = 4, bytes = 256>],
  buffers = [<"stores", count = 2, bytes = 512>]>

func.func @exceeds_its_plan(%t: !floats) {
  // expected-error @below {{the kernel needs 2049 bytes of shared memory, but its plan has 2048}}
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {plan = #plan} {
  ^bb0(%out: !fp8gemm.matrix<?x?xf32>):
    %all = fp8gemm.shared.alloc 2049 align 16
  }
  return
}
