// A large tile uses each of the features that the sm_90a kernel owes its speed to.

// RUN: fp8-opt %s --target=sm_90a --emit=ptx | FileCheck %s

// CHECK-LABEL: .entry fp8gemm_layer_matmul(
// CHECK: .reqntid 384
// CHECK: .reqnctapercluster 2, 1, 1
// CHECK-DAG: setmaxnreg.inc
// CHECK-DAG: setmaxnreg.dec
// CHECK-DAG: griddepcontrol.wait
// CHECK-DAG: griddepcontrol.launch_dependents
// CHECK-DAG: cp.async.bulk.tensor.2d.shared::cluster.global{{.*}}multicast::cluster
// CHECK-DAG: mbarrier.try_wait.parity
// CHECK-DAG: wgmma.mma_async.sync.aligned.m64n128k32.f32.e5m2.e4m3
// CHECK-DAG: fma.rn.f32
// CHECK-DAG: stmatrix
// CHECK-DAG: cp.async.bulk.tensor.2d.global.shared::cta
func.func @layer(%a: tensor<?x?xf8E5M2>, %sa: tensor<?x?xf32>, %b: tensor<?x?xf8E4M3FN>,
                 %init: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 128], mma_n = 128, cluster = [2, 1], store_buffers = 2>)
     : tensor<?x?xf8E5M2>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN> -> tensor<?x?xbf16>
  return %d : tensor<?x?xbf16>
}
