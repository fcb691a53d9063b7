// RUN: tensmith opt %s -tf-legalize-hlo -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=hlo. --implicit-check-not=hub. < %t.mlir
// RUN: tensmith compare --check %s %t.mlir

!x = tensor<2x3xf32>
!i = tensor<i32>

// CHECK-LABEL: @main
// CHECK: "tf.Conv2D"(%arg0, %arg1) {{.*}}padding = "SAME"
// CHECK: "tf.MatMul"(%arg2, %arg3)
// CHECK: "tf.WhileRegion"
// CHECK: "tf.Less"
// CHECK: "tf.Tanh"
// CHECK: is_stateless = true
func.func @main(%image: tensor<1x5x5x2xf32>, %filter: tensor<3x3x2x4xf32>, %x: !x, %w: tensor<3x3xf32>)
    -> (tensor<1x5x5x4xf32>, !x) {
  %features = stablehlo.convolution(%image, %filter) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<1x5x5x2xf32>, tensor<3x3x2x4xf32>) -> tensor<1x5x5x4xf32>
  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, tensor<3x3xf32>) -> !x
  %zero = stablehlo.constant dense<0> : !i
  %one = stablehlo.constant dense<1> : !i
  %limit = stablehlo.constant dense<3> : !i
  %last:2 = stablehlo.while(%step = %zero, %y = %product) : !i, !x
  cond {
    %go = stablehlo.compare LT, %step, %limit : (!i, !i) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.add %step, %one : !i
    %z = stablehlo.tanh %y : !x
    stablehlo.return %next, %z : !i, !x
  }
  return %features, %last#1 : tensor<1x5x5x4xf32>, !x
}
