// RUN: tensmith opt %s --recognize-dilation --clean | FileCheck %s

// CHECK-LABEL: @blocks_become_dilations
// CHECK-NEXT: hub.conv %arg0, %arg1 {dilations = array<i64: 2, 3>, {{.*}} pads = array<i64: 0, 2, 3, 3>
// CHECK-NEXT: hub.map Add
// CHECK-NOT: hub.transpose
func.func @blocks_become_dilations(%x: tensor<1x8x9x2xf32>, %w: tensor<3x2x3x2xf32>, %bias: tensor<3xf32>) -> tensor<1x4x2x3x3x3xf32> {
  %cut = hub.constant dense<[1, 4, 2, 3, 3, 2]> : tensor<6xi32> -> tensor<6xi32>
  %batches = hub.constant dense<[6, 4, 3, 2]> : tensor<4xi32> -> tensor<4xi32>
  %blocks = hub.constant dense<[2, 3, 1, 4, 3, 3]> : tensor<6xi32> -> tensor<6xi32>
  %a = hub.reshape %x, %cut : (tensor<1x8x9x2xf32>, tensor<6xi32>) -> tensor<1x4x2x3x3x2xf32>
  %b = hub.transpose %a {permutation = array<i64: 2, 4, 0, 1, 3, 5>} : (tensor<1x4x2x3x3x2xf32>) -> tensor<2x3x1x4x3x2xf32>
  %c = hub.reshape %b, %batches : (tensor<2x3x1x4x3x2xf32>, tensor<4xi32>) -> tensor<6x4x3x2xf32>
  %d = hub.conv %c, %w {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<6x4x3x2xf32>, tensor<3x2x3x2xf32>) -> tensor<6x4x3x3xf32>
  %e = hub.map Add %d, %bias : (tensor<6x4x3x3xf32>, tensor<3xf32>) -> tensor<6x4x3x3xf32>
  %f = hub.reshape %e, %blocks : (tensor<6x4x3x3xf32>, tensor<6xi32>) -> tensor<2x3x1x4x3x3xf32>
  %g = hub.transpose %f {permutation = array<i64: 2, 3, 0, 4, 1, 5>} : (tensor<2x3x1x4x3x3xf32>) -> tensor<1x4x2x3x3x3xf32>
  return %g : tensor<1x4x2x3x3x3xf32>
}

// CHECK-LABEL: @other_blocks_on_the_way_back
// CHECK-COUNT-2: hub.transpose
func.func @other_blocks_on_the_way_back(%x: tensor<1x8x9x2xf32>, %w: tensor<3x2x3x2xf32>, %bias: tensor<3xf32>) -> tensor<1x4x3x3x2x3xf32> {
  %cut = hub.constant dense<[1, 4, 2, 3, 3, 2]> : tensor<6xi32> -> tensor<6xi32>
  %batches = hub.constant dense<[6, 4, 3, 2]> : tensor<4xi32> -> tensor<4xi32>
  %blocks = hub.constant dense<[3, 2, 1, 4, 3, 3]> : tensor<6xi32> -> tensor<6xi32>
  %a = hub.reshape %x, %cut : (tensor<1x8x9x2xf32>, tensor<6xi32>) -> tensor<1x4x2x3x3x2xf32>
  %b = hub.transpose %a {permutation = array<i64: 2, 4, 0, 1, 3, 5>} : (tensor<1x4x2x3x3x2xf32>) -> tensor<2x3x1x4x3x2xf32>
  %c = hub.reshape %b, %batches : (tensor<2x3x1x4x3x2xf32>, tensor<4xi32>) -> tensor<6x4x3x2xf32>
  %d = hub.conv %c, %w {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<6x4x3x2xf32>, tensor<3x2x3x2xf32>) -> tensor<6x4x3x3xf32>
  %e = hub.map Add %d, %bias : (tensor<6x4x3x3xf32>, tensor<3xf32>) -> tensor<6x4x3x3xf32>
  %f = hub.reshape %e, %blocks : (tensor<6x4x3x3xf32>, tensor<6xi32>) -> tensor<3x2x1x4x3x3xf32>
  %g = hub.transpose %f {permutation = array<i64: 2, 3, 0, 4, 1, 5>} : (tensor<3x2x1x4x3x3xf32>) -> tensor<1x4x3x3x2x3xf32>
  return %g : tensor<1x4x3x3x2x3xf32>
}
