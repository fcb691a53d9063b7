// RUN: tensmith opt %s --fold-scales --fold --clean | FileCheck %s

// CHECK-LABEL: @normalisation
// CHECK-DAG: %[[W:.*]] = hub.constant dense<{{\[\[}}-2.000000e+00, -4.000000e+00], [3.000000e+00, 4.000000e+00]]>
// CHECK-DAG: %[[B:.*]] = hub.constant dense<[8.000000e+00, 1.100000e+01]>
// CHECK: hub.dense %arg0, %[[W]], %[[B]]
// CHECK-NOT: hub.map
func.func @normalisation(%x: tensor<3x2xf32>) -> tensor<1x3x2xf32> {
  %w = hub.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> tensor<2x2xf32>
  %bias = hub.constant dense<1.0> : tensor<2xf32> -> tensor<2xf32>
  %scale = hub.constant dense<[2.0, -1.0]> : tensor<2xf32> -> tensor<2xf32>
  %ten = hub.constant dense<10.0> : tensor<f32> -> tensor<f32>
  %shape = hub.constant dense<[1, 3, 2]> : tensor<3xi32> -> tensor<3xi32>
  %a = hub.dense %x, %w, %bias : (tensor<3x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %b = hub.reshape %a, %shape : (tensor<3x2xf32>, tensor<3xi32>) -> tensor<1x3x2xf32>
  %c = hub.map Mul %b, %scale : (tensor<1x3x2xf32>, tensor<2xf32>) -> tensor<1x3x2xf32>
  %d = hub.map Sub %ten, %c : (tensor<f32>, tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
  return %d : tensor<1x3x2xf32>
}

// CHECK-LABEL: @transposed_convolution
// CHECK: hub.conv_transpose %arg0, %{{.*}}, %{{.*}}, %{{.*}} {
// CHECK-NEXT: return
func.func @transposed_convolution(%x: tensor<1x2x2xf32>) -> tensor<1x4x1xf32> {
  %w = hub.constant dense<[[[1.0, 2.0], [3.0, 4.0]]]> : tensor<1x2x2xf32> -> tensor<1x2x2xf32>
  %size = hub.constant dense<4> : tensor<1xi32> -> tensor<1xi32>
  %three = hub.constant dense<3.0> : tensor<f32> -> tensor<f32>
  %a = hub.conv_transpose %x, %w, %size {strides = array<i64: 2>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1xi32>) -> tensor<1x4x1xf32>
  %b = hub.map Add %a, %three : (tensor<1x4x1xf32>, tensor<f32>) -> tensor<1x4x1xf32>
  %c = hub.map Div %b, %three : (tensor<1x4x1xf32>, tensor<f32>) -> tensor<1x4x1xf32>
  return %c : tensor<1x4x1xf32>
}

// CHECK-LABEL: @input_scale
// CHECK: hub.constant dense<{{\[\[}}5.000000e-01, 5.000000e-01], [1.500000e+00, 1.000000e+00]]>
// CHECK: hub.dense %arg0
func.func @input_scale(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = hub.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> tensor<2x2xf32>
  %spread = hub.constant dense<[2.0, 4.0]> : tensor<2xf32> -> tensor<2xf32>
  %a = hub.map Div %x, %spread : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %b = hub.dense %a, %w : (tensor<3x2xf32>, tensor<2x2xf32>) -> tensor<3x2xf32>
  return %b : tensor<3x2xf32>
}

// CHECK-LABEL: @a_scale_for_each_row_stays
// CHECK: hub.map Mul
func.func @a_scale_for_each_row_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = hub.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> tensor<2x2xf32>
  %scale = hub.constant dense<[[2.0], [3.0]]> : tensor<2x1xf32> -> tensor<2x1xf32>
  %a = hub.dense %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %b = hub.map Mul %a, %scale : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// CHECK-LABEL: @shared_weights_stay
// CHECK: hub.map Mul
func.func @shared_weights_stay(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = hub.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32> -> tensor<2x2xf32>
  %two = hub.constant dense<2.0> : tensor<f32> -> tensor<f32>
  %a = hub.dense %x, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %b = hub.map Mul %a, %two : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xf32>
  %c = hub.dense %b, %w : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %c : tensor<2x2xf32>
}
