// RUN: tensmith opt %s --sink-layouts --simplify --fold --clean | FileCheck %s

// CHECK-LABEL: @transposes_meet_and_cancel
// CHECK-NOT: hub.transpose
// CHECK: hub.map Add %arg0, %{{.*}} : (tensor<2x3xf32>, tensor<1x3xf32>)
// CHECK-NEXT: hub.map Mul %{{.*}}, %arg1
// CHECK-NEXT: return
func.func @transposes_meet_and_cancel(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %bias = hub.constant dense<[[1.0], [2.0], [3.0]]> : tensor<3x1xf32> -> tensor<3x1xf32>
  %a = hub.transpose %x {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %b = hub.transpose %y {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %c = hub.map Add %a, %bias : (tensor<3x2xf32>, tensor<3x1xf32>) -> tensor<3x2xf32>
  %d = hub.map Mul %c, %b : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %e = hub.transpose %d {permutation = array<i64: 1, 0>} : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %e : tensor<2x3xf32>
}

// CHECK-LABEL: @a_bias_needs_its_axis
// CHECK: hub.map Tanh %arg0
// CHECK: hub.reshape
// CHECK: hub.map Add
func.func @a_bias_needs_its_axis(%x: tensor<6xf32>) -> tensor<3x2xf32> {
  %shape = hub.constant dense<[3, 2]> : tensor<2xi32> -> tensor<2xi32>
  %bias = hub.constant dense<[1.0, 2.0]> : tensor<2xf32> -> tensor<2xf32>
  %a = hub.reshape %x, %shape : (tensor<6xf32>, tensor<2xi32>) -> tensor<3x2xf32>
  %b = hub.map Tanh %a : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %c = hub.map Add %b, %bias : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  return %c : tensor<3x2xf32>
}
