// RUN: tensmith convert %s -o %t.flex.mlir --to=tfl --allow-flex --no-cache
// RUN: FileCheck %s --check-prefix=FLEX < %t.flex.mlir
// RUN: tensmith opt %t.flex.mlir -tfl-lift-tflite-flex-ops -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=tfl.custom < %t.mlir
// RUN: tensmith compare --check %s %t.mlir
// RUN: tensmith opt %t.mlir -tfl-optimize | FileCheck %s --check-prefix=FLEX

// FLEX: "FlexMatrixInverse"
// FLEX: "FlexAsString"
// FLEX: "FlexStringLength"
// CHECK: tfl.exp
// CHECK: "tf.MatrixInverse"{{.*}}adjoint = true{{.*}} -> tensor<2x2xf32>
// CHECK: "tf.AsString"{{.*}} -> tensor<2x!tf_type.string>
// CHECK: "tf.StringLength"
func.func @main(%x: tensor<2x2xf32>, %n: tensor<2xi32>) -> (tensor<2x2xf32>, tensor<2xi32>) {
  %0 = "tf.Exp"(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = "tf.MatrixInverse"(%0) {adjoint = true} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = "tf.AsString"(%n) : (tensor<2xi32>) -> tensor<2x!tf_type.string>
  %3 = "tf.StringLength"(%2) : (tensor<2x!tf_type.string>) -> tensor<2xi32>
  return %1, %3 : tensor<2x2xf32>, tensor<2xi32>
}
