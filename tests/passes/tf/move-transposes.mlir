// RUN: tensmith opt %s -tf-move-transposes=direction=end -o %t.end.mlir
// RUN: FileCheck %s --check-prefix=END --implicit-check-not=tf.Transpose < %t.end.mlir
// RUN: tensmith compare --check %s %t.end.mlir
// RUN: tensmith opt %s -tf-move-transposes=direction=begin -o %t.begin.mlir
// RUN: FileCheck %s --check-prefix=BEGIN --implicit-check-not=tf.Transpose < %t.begin.mlir
// RUN: tensmith compare --check %s %t.begin.mlir
// RUN: tensmith opt %s '-tf-move-transposes=direction=end fold-transpose-in-ops=false' | not grep NCHW
// RUN: not tensmith opt %s -tf-move-transposes=direction=up 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: the direction must be begin or end, but is 'up'

!first = tensor<2x3x4x5xf32>
!last = tensor<2x4x5x3xf32>
!padded = tensor<2x5x7x3xf32>
!c = tensor<3xf32>
!order = tensor<4xi32>

// END: "tf.FusedBatchNormV3"(%arg0, {{.*}}NCHW
// END: "tf.Reshape"(%arg1, {{.*}} -> tensor<1x3x1x1xf32>
// END: dense<{{\[\[}}0, 0], [0, 0], [1, 0], [0, 2]]>
// END: "tf.Pad"{{.*}} -> tensor<2x3x5x7xf32>
// END: "tf.ConcatV2"{{.*}} -> tensor<2x6x5x7xf32>
// END: %[[MEAN:.*]] = "tf.Mean"{{.*}} -> tensor<2x6x1x7xf32>
// END: "tf.Sum"(%arg0, {{.*}} -> tensor<2x3x5xf32>
// END: "tf.Transpose"{{.*}} -> tensor<2x5x3xf32>
// END: return %[[MEAN]],

// BEGIN: "tf.Transpose"(%arg0
// BEGIN: "tf.FusedBatchNormV3"
// BEGIN: "tf.Transpose"{{.*}} -> tensor<2x3x4x5xf32>
// BEGIN: %[[MEAN:.*]] = "tf.Mean"{{.*}} -> tensor<2x6x1x7xf32>
// BEGIN: return %[[MEAN]],
func.func @main(%x: !first, %b: !c) -> (tensor<2x6x1x7xf32>, tensor<2x5x3xf32>) {
  %to = "tf.Const"() {value = dense<[0, 2, 3, 1]> : !order} : () -> !order
  %back = "tf.Const"() {value = dense<[0, 3, 1, 2]> : !order} : () -> !order
  %amounts = "tf.Const"() {value = dense<[[0, 0], [1, 0], [0, 2], [0, 0]]> : tensor<4x2xi64>} : () -> tensor<4x2xi64>
  %rows = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %channels = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %variance = "tf.Const"() {value = dense<[1.0, 2.0, 3.0]> : !c} : () -> !c
  %table = "tf.Const"() {value = dense<[[1., 2., 3.], [4., 5., 6.], [7., 8., 9.], [3., 1., 2.], [6., 4., 5.]]> : tensor<5x3xf32>} : () -> tensor<5x3xf32>
  %0 = "tf.Transpose"(%x, %to) : (!first, !order) -> !last
  %1:6 = "tf.FusedBatchNormV3"(%0, %b, %b, %b, %variance) {is_training = false} : (!last, !c, !c, !c, !c) -> (!last, !c, !c, !c, !c, tensor<*xf32>)
  %2 = "tf.Mul"(%1#0, %b) : (!last, !c) -> !last
  %3 = "tf.AddV2"(%table, %2) : (tensor<5x3xf32>, !last) -> !last
  %4 = "tf.Pad"(%3, %amounts) : (!last, tensor<4x2xi64>) -> !padded
  %5 = "tf.Tanh"(%4) : (!padded) -> !padded
  %6 = "tf.ConcatV2"(%4, %5, %channels) : (!padded, !padded, tensor<i32>) -> tensor<2x5x7x6xf32>
  %7 = "tf.Mean"(%6, %rows) {keep_dims = true} : (tensor<2x5x7x6xf32>, tensor<i32>) -> tensor<2x1x7x6xf32>
  // These give a transpose its order, not its tensor.
  %copy = "tf.Identity"(%back) : (!order) -> tensor<*xi32>
  %again = "tf.Identity"(%copy) : (tensor<*xi32>) -> tensor<*xi32>
  %8 = "tf.Transpose"(%7, %again) : (tensor<2x1x7x6xf32>, tensor<*xi32>) -> tensor<2x6x1x7xf32>
  %9 = "tf.Sum"(%0, %rows) : (!last, tensor<i32>) -> tensor<2x5x3xf32>
  return %8, %9 : tensor<2x6x1x7xf32>, tensor<2x5x3xf32>
}
