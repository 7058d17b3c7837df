// RUN: fp8-opt %s --split-input-file --fp8gemm-set-target --verify-diagnostics | FileCheck %s

// The option overrides whatever the module says.
// RUN: fp8-opt %s --split-input-file --fp8gemm-set-target=target=9.0 | FileCheck %s --check-prefix=OPTION
// OPTION-COUNT-4: fp8gemm.target = "sm_90a"

// CHECK: module @default attributes {fp8gemm.target = "sm_90a"}
module @default {}

// -----

// CHECK: module @respelled attributes {fp8gemm.target = "sm_90a"}
module @respelled attributes {fp8gemm.target = "90"} {}

// -----

// expected-error @below {{unknown target 'sm_130'; the targets are: sm_90a}}
module attributes {fp8gemm.target = "sm_130"} {}

// -----

// expected-error @below {{fp8gemm.target must be a string}}
module attributes {fp8gemm.target = 90} {}
