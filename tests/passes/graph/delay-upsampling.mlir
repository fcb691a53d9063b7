// RUN: tensmith opt %s --delay-upsampling | FileCheck %s

// CHECK-LABEL: @floats
// CHECK: hub.conv %arg0
// CHECK-NEXT: hub.resize Bilinear {{.*}} {half_pixel_centers}
func.func @floats(%x: tensor<1x2x3x4xf32>, %w: tensor<2x1x1x4xf32>, %bias: tensor<2xf32>) -> tensor<1x6x6x2xf32> {
  %size = hub.constant dense<6> : tensor<2xi32> -> tensor<2xi32>
  %a = hub.resize Bilinear %x, %size {half_pixel_centers} : (tensor<1x2x3x4xf32>, tensor<2xi32>) -> tensor<1x6x6x4xf32>
  %b = hub.conv %a, %w, %bias {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x6x6x4xf32>, tensor<2x1x1x4xf32>, tensor<2xf32>) -> tensor<1x6x6x2xf32>
  return %b : tensor<1x6x6x2xf32>
}

// CHECK-LABEL: @integers_are_rounded_between
// CHECK: hub.resize Bilinear %arg0
func.func @integers_are_rounded_between(%x: tensor<1x2x3x4xi8>, %w: tensor<2x1x1x4xi8>, %bias: tensor<2xi32>) -> tensor<1x6x6x2xi32> {
  %size = hub.constant dense<6> : tensor<2xi32> -> tensor<2xi32>
  %a = hub.resize Bilinear %x, %size {half_pixel_centers} : (tensor<1x2x3x4xi8>, tensor<2xi32>) -> tensor<1x6x6x4xi8>
  %b = hub.conv %a, %w, %bias {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x6x6x4xi8>, tensor<2x1x1x4xi8>, tensor<2xi32>) -> tensor<1x6x6x2xi32>
  return %b : tensor<1x6x6x2xi32>
}
