// Logits are kept only where the sizes bound their workspace.

// RUN: fp8-opt %s --fp8gemm-select-schedule=only-m=1000000 | FileCheck %s

// CHECK-LABEL: @bounded
// CHECK: keep_logits = true
func.func @bounded(%a: tensor<4096x4096xi8>, %b: tensor<4096x4096xi8>,
    %init: tensor<4096x4096xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax
     : tensor<4096x4096xi8>, tensor<4096x4096xi8> -> tensor<4096x4096xbf16>
  return
}

// CHECK-LABEL: @any_m
// CHECK: keep_logits = false
func.func @any_m(%a: tensor<?x4096xi8>, %b: tensor<4096x4096xi8>,
    %init: tensor<?x4096xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax
     : tensor<?x4096xi8>, tensor<4096x4096xi8> -> tensor<?x4096xbf16>
  return
}

// CHECK-LABEL: @any_n
// CHECK: keep_logits = false
func.func @any_n(%a: tensor<4096x4096xi8>, %b: tensor<?x4096xi8>,
    %init: tensor<4096x?xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax
     : tensor<4096x4096xi8>, tensor<?x4096xi8> -> tensor<4096x?xbf16>
  return
}

// CHECK-LABEL: @any_batch
// CHECK: keep_logits = false
func.func @any_batch(%a: tensor<?x256x4096xi8>, %b: tensor<?x4096x4096xi8>,
    %init: tensor<?x256x4096xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax
     : tensor<?x256x4096xi8>, tensor<?x4096x4096xi8> -> tensor<?x256x4096xbf16>
  return
}

// CHECK-LABEL: @large_capacity
// CHECK: keep_logits = false
func.func @large_capacity(%a: tensor<2x65536x4096xi8>, %b: tensor<2x4096x4096xi8>, %counts: tensor<2xi32>,
    %init: tensor<2x65536x4096xbf16>) {
  %d = fp8gemm.matmul %a, %b groups(masked %counts, expected_m = 2048) outs(%init) softmax
     : tensor<2x65536x4096xi8>, tensor<2x4096x4096xi8>, tensor<2xi32> -> tensor<2x65536x4096xbf16>
  return
}
