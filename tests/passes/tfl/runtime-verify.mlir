// RUN: tensmith opt %s -tfl-runtime-verify --split-input-file --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// The one module that passes is as it was.
// RUN: sed '/^\/\/ --*$/,$d' %s > %t.before.mlir
// RUN: tensmith opt %t.before.mlir -tfl-runtime-verify -o %t.after.mlir
// RUN: tensmith opt %t.before.mlir | diff %t.after.mlir -

// CHECK: tfl.add
// CHECK-NEXT: tfl.relu
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = tfl.add %x, %x {fused_activation_function = "NONE"} : tensor<2xf32>
  %1 = "tfl.relu"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// -----

// expected-error @+1 {{float64}}
module {
  func.func @main(%x: tensor<2xf64>) -> tensor<2xf64> {
    %0 = "tfl.tanh"(%x) : (tensor<2xf64>) -> tensor<2xf64>
    return %0 : tensor<2xf64>
  }
}

// -----

// expected-error @+1 {{broadcast}}
module {
  func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
    %0 = tfl.add(%x, %y) {fused_activation_function = "NONE"} : (tensor<2xf32>, tensor<3xf32>) -> tensor<3xf32>
    return %0 : tensor<3xf32>
  }
}

// -----

// expected-error @+1 {{it is not a TFLite op}}
module {
  func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
    %0 = stablehlo.sine %x : tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}
