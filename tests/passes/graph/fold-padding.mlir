// RUN: tensmith opt %s --fold-padding --clean | FileCheck %s

!q = !quant.uniform<i8:f32, 0.0625:7>
!w = !quant.uniform<i8<-127:127>:f32, 0.0078125>

// CHECK-LABEL: @convolution
// CHECK-NEXT: hub.conv %arg0, %arg1 {{.*}} pads = array<i64: 2, 1>
func.func @convolution(%x: tensor<1x5x2xf32>, %w: tensor<3x3x2xf32>) -> tensor<1x6x3xf32> {
  %amounts = hub.constant dense<[[0, 0], [1, 0], [0, 0]]> : tensor<3x2xi32> -> tensor<3x2xi32>
  %a = hub.pad Constant %x, %amounts : (tensor<1x5x2xf32>, tensor<3x2xi32>) -> tensor<1x6x2xf32>
  %b = hub.conv %a, %w {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x6x2xf32>, tensor<3x3x2xf32>) -> tensor<1x6x3xf32>
  return %b : tensor<1x6x3xf32>
}

// CHECK-LABEL: @only_the_zero_point_is_padding
// CHECK: %[[PADDED:.*]] = hub.pad
// CHECK: hub.conv %arg0
// CHECK: hub.conv %[[PADDED]]
func.func @only_the_zero_point_is_padding(%x: tensor<1x3x3x1x!q>) -> (tensor<1x3x3x1x!q>, tensor<1x3x3x1x!q>) {
  %amounts = hub.constant dense<[[0, 0], [1, 0], [0, 1], [0, 0]]> : tensor<4x2xi32> -> tensor<4x2xi32>
  %w = hub.constant dense<[[[[50], [-20]], [[7], [90]]]]> : tensor<1x2x2x1xi8> -> tensor<1x2x2x1x!w>
  %seven = hub.constant dense<7> : tensor<i8> -> tensor<!q>
  %zero = hub.constant dense<0> : tensor<i8> -> tensor<!q>
  %a = hub.pad Constant %x, %amounts, %seven : (tensor<1x3x3x1x!q>, tensor<4x2xi32>, tensor<!q>) -> tensor<1x4x4x1x!q>
  %b = hub.pad Constant %x, %amounts, %zero : (tensor<1x3x3x1x!q>, tensor<4x2xi32>, tensor<!q>) -> tensor<1x4x4x1x!q>
  %c = hub.conv %a, %w {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x4x4x1x!q>, tensor<1x2x2x1x!w>) -> tensor<1x3x3x1x!q>
  %d = hub.conv %b, %w {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x4x4x1x!q>, tensor<1x2x2x1x!w>) -> tensor<1x3x3x1x!q>
  return %c, %d : tensor<1x3x3x1x!q>, tensor<1x3x3x1x!q>
}

// Zeros can win a maximum, unless nothing is negative.
// CHECK-LABEL: @max_pool
// CHECK: %[[RELU:.*]] = hub.map Clamp
// CHECK: %[[PADDED:.*]] = hub.pad Constant %arg0
// CHECK: hub.pool Max %[[RELU]] {{.*}} pads = array<i64: 1, 1>
// CHECK: hub.pool Max %[[PADDED]]
func.func @max_pool(%x: tensor<1x4x8xf32>) -> (tensor<1x5x8xf32>, tensor<1x5x8xf32>) {
  %amounts = hub.constant dense<[[0, 0], [1, 1], [0, 0]]> : tensor<3x2xi32> -> tensor<3x2xi32>
  %low = hub.constant dense<0.0> : tensor<f32> -> tensor<f32>
  %high = hub.constant dense<6.0> : tensor<f32> -> tensor<f32>
  %relu = hub.map Clamp %x, %low, %high : (tensor<1x4x8xf32>, tensor<f32>, tensor<f32>) -> tensor<1x4x8xf32>
  %a = hub.pad Constant %relu, %amounts : (tensor<1x4x8xf32>, tensor<3x2xi32>) -> tensor<1x6x8xf32>
  %b = hub.pad Constant %x, %amounts : (tensor<1x4x8xf32>, tensor<3x2xi32>) -> tensor<1x6x8xf32>
  %c = hub.pool Max %a {window = array<i64: 2>, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x6x8xf32>) -> tensor<1x5x8xf32>
  %d = hub.pool Max %b {window = array<i64: 2>, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x6x8xf32>) -> tensor<1x5x8xf32>
  return %c, %d : tensor<1x5x8xf32>, tensor<1x5x8xf32>
}

// CHECK-LABEL: @mean_pool_counts_the_border
// CHECK: hub.pool Sum %arg0
// CHECK: hub.constant dense<5.000000e-01>
func.func @mean_pool_counts_the_border(%x: tensor<1x4x2xf32>) -> tensor<1x5x2xf32> {
  %amounts = hub.constant dense<[[0, 0], [1, 1], [0, 0]]> : tensor<3x2xi32> -> tensor<3x2xi32>
  %a = hub.pad Constant %x, %amounts : (tensor<1x4x2xf32>, tensor<3x2xi32>) -> tensor<1x6x2xf32>
  %b = hub.pool Mean %a {window = array<i64: 2>, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x6x2xf32>) -> tensor<1x5x2xf32>
  return %b : tensor<1x5x2xf32>
}
