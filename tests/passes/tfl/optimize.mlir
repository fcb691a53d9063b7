// RUN: tensmith opt %s -tfl-optimize -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=tfl.add --implicit-check-not=tfl.mul --implicit-check-not=tfl.relu < %t.mlir
// RUN: tensmith compare --check %s %t.mlir

// The scale goes into the weights, the sum into the bias, and the activation into the layer.
// CHECK: dense<{{\[\[}}2.000000e+00, 4.000000e+00], [9.000000e+00, -1.200000e+01]]>
// CHECK: tfl.fully_connected{{.*}}fused_activation_function = "RELU"
!x = tensor<3x2xf32>
func.func @main(%x: !x) -> !x {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>
  %scale = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %shift = arith.constant dense<[0.5, 1.5]> : tensor<2xf32>
  %none = "tfl.no_value"() {value} : () -> none
  %0 = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}
      : (!x, tensor<2x2xf32>, none) -> !x
  %1 = tfl.mul(%0, %scale) {fused_activation_function = "NONE"} : (!x, tensor<2xf32>) -> !x
  %2 = tfl.add(%1, %shift) {fused_activation_function = "NONE"} : (!x, tensor<2xf32>) -> !x
  %3 = "tfl.relu"(%2) : (!x) -> !x
  return %3 : !x
}
