// RUN: tensmith opt %s --skip-unread --clean | FileCheck %s

!line = tensor<1x8x2xf32>
!half = tensor<1x4x2xf32>
!point = tensor<2x1x2xf32>
!wide = tensor<2x3x2xf32>

// CHECK-LABEL: @end_of_a_residual_stage
// CHECK: hub.conv %arg0, %arg1 {{.*}} pads = array<i64: 1, 0>, strides = array<i64: 2>} {{.*}} -> tensor<1x4x2xf32>
// CHECK: hub.conv {{.*}} strides = array<i64: 1>}
// CHECK: hub.slice %arg0
// CHECK: hub.map Add {{.*}} -> tensor<1x4x2xf32>
// CHECK-COUNT-2: hub.conv {{.*}} strides = array<i64: 1>}
func.func @end_of_a_residual_stage(%x: !line, %wide: !wide, %p: !point, %q: !point) -> (!half, !half) {
  %a = hub.conv %x, %wide {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (!line, !wide) -> !line
  %b = hub.conv %a, %p {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (!line, !point) -> !line
  %c = hub.map Add %b, %x : (!line, !line) -> !line
  %d = hub.conv %c, %p {strides = array<i64: 2>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (!line, !point) -> !half
  %e = hub.conv %c, %q {strides = array<i64: 2>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (!line, !point) -> !half
  return %d, %e : !half, !half
}

// CHECK-LABEL: @another_reader_needs_everything
// CHECK: hub.map Tanh {{.*}} -> tensor<1x8x2xf32>
func.func @another_reader_needs_everything(%x: !line, %p: !point) -> (!line, !half) {
  %a = hub.map Tanh %x : (!line) -> !line
  %b = hub.conv %a, %p {strides = array<i64: 2>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (!line, !point) -> !half
  return %a, %b : !line, !half
}

// CHECK-LABEL: @last_token
// CHECK: hub.slice %arg0
// CHECK: hub.dense {{.*}} -> tensor<1x1x5xf32>
// CHECK-NEXT: hub.softmax
// CHECK-NEXT: return
func.func @last_token(%x: !line, %w: tensor<5x2xf32>) -> tensor<1x1x5xf32> {
  %begin = hub.constant dense<[0, -1, 0]> : tensor<3xi32> -> tensor<3xi32>
  %end = hub.constant dense<8> : tensor<3xi32> -> tensor<3xi32>
  %a = hub.dense %x, %w : (!line, tensor<5x2xf32>) -> tensor<1x8x5xf32>
  %b = hub.softmax %a {beta = 1.0 : f32} : (tensor<1x8x5xf32>) -> tensor<1x8x5xf32>
  %c = hub.slice %b, %begin, %end {strides = array<i64: 1, 1, 1>} : (tensor<1x8x5xf32>, tensor<3xi32>, tensor<3xi32>) -> tensor<1x1x5xf32>
  return %c : tensor<1x1x5xf32>
}

// A dynamic-range layer quantises by the range of its whole input, read or not.
// CHECK-LABEL: @dynamic_range
// CHECK: hub.map Tanh {{.*}} -> tensor<1x4x4x1xf32>
func.func @dynamic_range(%x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x1xf32> {
  %w = hub.constant dense<100> : tensor<1x1x1x1xi8> -> tensor<1x1x1x1x!quant.uniform<i8:f32, 0.01>>
  %a = hub.map Tanh %x : (tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32>
  %b = hub.conv %a, %w {strides = array<i64: 2, 2>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x4x4x1xf32>, tensor<1x1x1x1x!quant.uniform<i8:f32, 0.01>>) -> tensor<1x2x2x1xf32>
  return %b : tensor<1x2x2x1xf32>
}
