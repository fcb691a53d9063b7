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

// CHECK-LABEL: @a_bias_for_each_head_joins_its_product
// CHECK: hub.map Add %arg0, %{{.*}} : (tensor<3x4xf32>, tensor<4xf32>)
// CHECK: hub.reshape
func.func @a_bias_for_each_head_joins_its_product(%x: tensor<3x4xf32>) -> tensor<3x2x2xf32> {
  %shape = hub.constant dense<[3, 2, 2]> : tensor<3xi32> -> tensor<3xi32>
  %bias = hub.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> tensor<2x2xf32>
  %a = hub.reshape %x, %shape : (tensor<3x4xf32>, tensor<3xi32>) -> tensor<3x2x2xf32>
  %b = hub.map Add %a, %bias : (tensor<3x2x2xf32>, tensor<2x2xf32>) -> tensor<3x2x2xf32>
  return %b : tensor<3x2x2xf32>
}

// CHECK-LABEL: @channels_first_leaves_no_transpose
// CHECK-NOT: hub.transpose
// CHECK: return
func.func @channels_first_leaves_no_transpose(%x: tensor<2x4x3xf32>, %y: tensor<2x4x2xf32>) -> tensor<2x5x4xf32> {
  %amounts = hub.constant dense<[[0, 0], [0, 0], [1, 2]]> : tensor<3x2xi32> -> tensor<3x2xi32>
  %begin = hub.constant dense<[0, 1, 2]> : tensor<3xi32> -> tensor<3xi32>
  %end = hub.constant dense<[2, 5, 7]> : tensor<3xi32> -> tensor<3xi32>
  %a = hub.transpose %x {permutation = array<i64: 0, 2, 1>} : (tensor<2x4x3xf32>) -> tensor<2x3x4xf32>
  %b = hub.transpose %y {permutation = array<i64: 0, 2, 1>} : (tensor<2x4x2xf32>) -> tensor<2x2x4xf32>
  %c = hub.concat %a, %b {axis = 1} : (tensor<2x3x4xf32>, tensor<2x2x4xf32>) -> tensor<2x5x4xf32>
  %mean = hub.reduce Mean %c {axes = array<i64: 2>, keep_dims} : (tensor<2x5x4xf32>) -> tensor<2x5x1xf32>
  %d = hub.map Mul %c, %mean : (tensor<2x5x4xf32>, tensor<2x5x1xf32>) -> tensor<2x5x4xf32>
  %e = hub.pad Reflect %d, %amounts : (tensor<2x5x4xf32>, tensor<3x2xi32>) -> tensor<2x5x7xf32>
  %f = hub.slice %e, %begin, %end {strides = array<i64: 1, 1, 1>} : (tensor<2x5x7xf32>, tensor<3xi32>, tensor<3xi32>) -> tensor<2x4x5xf32>
  %g = hub.transpose %f {permutation = array<i64: 0, 2, 1>} : (tensor<2x4x5xf32>) -> tensor<2x5x4xf32>
  return %g : tensor<2x5x4xf32>
}

// CHECK-LABEL: @a_free_reshape_takes_the_new_element_type
// CHECK: hub.map Cast
// CHECK: hub.reshape {{.*}} -> tensor<?xf32>
func.func @a_free_reshape_takes_the_new_element_type(%x: tensor<6xf32>) -> tensor<?xf32> {
  %shape = hub.constant dense<[-1]> : tensor<1xi32> -> tensor<1xi32>
  %a = hub.where %x : (tensor<6xf32>) -> tensor<?x1xi64>
  %b = hub.reshape %a, %shape : (tensor<?x1xi64>, tensor<1xi32>) -> tensor<?xi64>
  %c = hub.map Cast %b : (tensor<?xi64>) -> tensor<?xf32>
  return %c : tensor<?xf32>
}
