// RUN: tensmith opt %s -tf-tpu-space-to-depth-pass -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=tf.SpaceToDepth < %t.mlir
// RUN: tensmith compare --check %s %t.mlir

!image = tensor<2x12x11x3xf32>
!filter = tensor<7x5x3x3xf32>
!any = tensor<*xf32>

// CHECK: %[[BLOCKS:.*]] = "tf.SpaceToDepth"{{.*}}block_size = 2{{.*}} -> tensor<2x9x8x12xf32>
// CHECK: "tf.Conv2D"(%[[BLOCKS]], {{.*}}padding = "VALID", strides = [1, 1, 1, 1]} : ({{.*}}, tensor<4x3x12x3xf32>) -> tensor<2x6x6x3xf32>
// CHECK: "tf.Conv2DBackpropFilter"(%[[BLOCKS]], {{.*}} -> tensor<4x3x12x3xf32>
// CHECK: "tf.Slice"{{.*}} -> tensor<7x5x3x3xf32>
// CHECK: "tf.Conv2D"{{.*}}padding = "SAME", strides = [1, 2, 2, 1]
// CHECK: "tf.Slice"(%arg2, {{.*}} -> tensor<1x2x9x6xf32>
// CHECK: "tf.SpaceToDepth"{{.*}}block_size = 3{{.*}}NCHW{{.*}} -> tensor<1x18x3x2xf32>
func.func @main(%x: !image, %w: !filter, %planes: tensor<1x2x10x7xf32>, %v: tensor<3x2x2x4xf32>) -> (!any, !any, !any) {
  %first = "tf.Conv2D"(%x, %w) {strides = [1, 2, 2, 1], padding = "SAME"} : (!image, !filter) -> !any
  %sizes = "tf.Shape"(%w) : (!filter) -> tensor<4xi32>
  %dw = "tf.Conv2DBackpropFilter"(%x, %sizes, %first) {strides = [1, 2, 2, 1], padding = "SAME"} : (!image, tensor<4xi32>, !any) -> !any
  %second = "tf.Conv2D"(%first, %w) {strides = [1, 2, 2, 1], padding = "SAME"} : (!any, !filter) -> !any
  // The last row and column are not read.
  %cropped = "tf.Conv2D"(%planes, %v) {data_format = "NCHW", strides = [1, 1, 3, 3], padding = "VALID"} : (tensor<1x2x10x7xf32>, tensor<3x2x2x4xf32>) -> !any
  return %second, %dw, %cropped : !any, !any, !any
}
