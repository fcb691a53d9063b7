// RUN: tensmith opt %s -tf-layout-assignment=force-data-format=NCHW -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: tensmith compare --check %s %t.mlir
// RUN: tensmith opt %t.mlir -tf-move-transposes=direction=end -o %t.moved.mlir
// RUN: FileCheck %s --check-prefix=MOVED --implicit-check-not=tf.Transpose < %t.moved.mlir
// RUN: tensmith compare --check %s %t.moved.mlir
// RUN: tensmith opt %t.mlir -tf-functional-to-executor-conversion -tf-layout-optimization=force-data-format=NHWC -o %t.back.mlir
// RUN: FileCheck %s --check-prefix=BACK --implicit-check-not=tf.Transpose --implicit-check-not=NCHW < %t.back.mlir
// RUN: tensmith compare --check %s %t.back.mlir
// RUN: not tensmith opt %s -tf-layout-assignment=force-data-format=HWNC 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: the data format must be NHWC or NCHW, but is 'HWNC'
// BACK: tf_executor.island wraps "tf.Conv2D"

!image = tensor<2x9x8x3xf32>
!filter = tensor<3x2x3x5xf32>
!wide = tensor<2x5x7x5xf32>
!small = tensor<2x2x3x5xf32>
!c = tensor<5xf32>
!none = tensor<0xf32>
!sizes = tensor<4xi32>

// CHECK: dense<[0, 3, 1, 2]>
// CHECK: %[[X:.*]] = "tf.Transpose"(%arg0, {{.*}} -> tensor<2x3x9x8xf32>
// CHECK: "tf.Conv2D"(%[[X]], %arg1) {data_format = "NCHW", {{.*}}explicit_paddings = [0, 0, 0, 0, 2, 1, 0, 0], {{.*}}strides = [1, 1, 2, 1]}
// CHECK-NOT: tf.Transpose
// CHECK: "tf.BiasAdd"{{.*}}NCHW
// CHECK: "tf.FusedBatchNormV3"{{.*}}NCHW
// CHECK: "tf.Relu"{{.*}} -> tensor<2x5x7x5xf32>
// CHECK: "tf.MaxPool"{{.*}}NCHW", ksize = [1, 1, 2, 3]
// CHECK: "tf.MaxPoolGrad"{{.*}}NCHW
// CHECK: "tf.FusedBatchNormGradV3"{{.*}}NCHW
// CHECK: "tf.BiasAddGrad"{{.*}}NCHW
// CHECK: "tf.Conv2DBackpropFilter"(%[[X]], {{.*}}NCHW
// CHECK: "tf.GatherV2"
// CHECK: "tf.Conv2DBackpropInput"{{.*}}NCHW

// MOVED: "tf.Transpose"(%arg0
// MOVED: "tf.Conv2DBackpropInput"
// MOVED: "tf.Transpose"
func.func @main(%x: !image, %w: !filter, %b: !c) -> (!image, !filter, !c) {
  %none = "tf.Const"() {value = dense<> : !none} : () -> !none
  %0 = "tf.Conv2D"(%x, %w) {strides = [1, 2, 1, 1], padding = "EXPLICIT", explicit_paddings = [0, 0, 2, 1, 0, 0, 0, 0]} : (!image, !filter) -> !wide
  %1 = "tf.BiasAdd"(%0, %b) : (!wide, !c) -> !wide
  %2:6 = "tf.FusedBatchNormV3"(%1, %b, %b, %none, %none) : (!wide, !c, !c, !none, !none) -> (!wide, !c, !c, !c, !c, tensor<*xf32>)
  %3 = "tf.Relu"(%2#0) : (!wide) -> !wide
  %4 = "tf.MaxPool"(%3) {ksize = [1, 2, 3, 1], strides = [1, 2, 2, 1], padding = "VALID"} : (!wide) -> !small
  %5 = "tf.MaxPoolGrad"(%3, %4, %4) {ksize = [1, 2, 3, 1], strides = [1, 2, 2, 1], padding = "VALID"} : (!wide, !small, !small) -> !wide
  %6 = "tf.ReluGrad"(%5, %3) : (!wide, !wide) -> !wide
  %7:5 = "tf.FusedBatchNormGradV3"(%6, %1, %b, %2#3, %2#4, %2#5) : (!wide, !wide, !c, !c, !c, tensor<*xf32>) -> (!wide, !c, !c, !none, !none)
  %db = "tf.BiasAddGrad"(%6) : (!wide) -> !c
  %taps = "tf.Shape"(%w) : (!filter) -> !sizes
  %dw = "tf.Conv2DBackpropFilter"(%x, %taps, %7#0) {strides = [1, 2, 1, 1], padding = "EXPLICIT", explicit_paddings = [0, 0, 2, 1, 0, 0, 0, 0]} : (!image, !sizes, !wide) -> !filter
  %pixels = "tf.Shape"(%x) : (!image) -> !sizes
  %dx = "tf.Conv2DBackpropInput"(%pixels, %w, %7#0) {strides = [1, 2, 1, 1], padding = "EXPLICIT", explicit_paddings = [0, 0, 2, 1, 0, 0, 0, 0]} : (!sizes, !filter, !wide) -> !image
  return %dx, %dw, %db : !image, !filter, !c
}
