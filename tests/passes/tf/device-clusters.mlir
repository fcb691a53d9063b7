// RUN: tensmith opt %s -tf-device-cluster-formation -o %t.formed.mlir
// RUN: FileCheck %s < %t.formed.mlir
// RUN: tensmith opt %t.formed.mlir -tf-device-launch-outlining -tf-device-cluster-outlining -o %t.outlined.mlir
// RUN: FileCheck %s --check-prefix=OUTLINED < %t.outlined.mlir
// RUN: tensmith compare --check %s %t.formed.mlir
// RUN: tensmith compare --check %s %t.outlined.mlir

// The ops of /GPU:0 gather although others lie between them. The producer on /GPU:1 does not join its reader, which
// would make it wait for /GPU:0.
// CHECK-LABEL: @main
// CHECK: %[[A:.*]] = "tf_device.launch"
// CHECK-NEXT: "tf.Neg"(%arg0) :
// CHECK-NEXT: "tf.Tanh"
// CHECK-NEXT: tf_device.return
// CHECK-NEXT: {device = "/GPU:0"}
// CHECK-NEXT: %[[B:.*]] = "tf_device.launch"
// CHECK-NEXT: "tf.Square"(%arg1)
// CHECK-NEXT: tf_device.return
// CHECK-NEXT: {device = "/GPU:1"}
// CHECK-NEXT: %[[C:.*]] = "tf_device.launch"
// CHECK-NEXT: "tf.AddV2"(%[[A]], %[[B]])
// CHECK-NEXT: "tf.Mul"
// CHECK-NEXT: tf_device.return
// CHECK-NEXT: {device = "/GPU:1"}
// An op without a device stays outside, and what follows it cannot join what it reads.
// CHECK-NEXT: %[[D:.*]] = "tf.Sin"(%[[C]])
// CHECK-NEXT: "tf_device.launch"
// CHECK-NEXT: "tf.Cos"(%[[D]])

// OUTLINED-LABEL: @main
// OUTLINED-NEXT: %[[A:.*]] = "tf_device.launch_func"(%arg0) {device = "/GPU:0", func = @[[FIRST:[a-z_0-9]*]]}
// OUTLINED-NEXT: %[[B:.*]] = "tf_device.launch_func"(%arg1) {device = "/GPU:1"
// OUTLINED-NEXT: "tf_device.launch_func"(%[[A]], %[[B]]) {device = "/GPU:1", func = @[[THIRD:[a-z_0-9]*]]}
// OUTLINED: "tf_device.cluster_func"(%{{.*}}, %arg0) {func = @[[CLUSTER:[a-z_0-9]*]], policy = "mine"}
// OUTLINED: private @[[FIRST]](%arg0: tensor<3xf32>) -> tensor<3xf32>
// OUTLINED-NEXT: "tf.Neg"(%arg0)
// OUTLINED: private @[[THIRD]](
// OUTLINED-NEXT: "tf.Const"
// OUTLINED: private @[[CLUSTER]](
// OUTLINED-NEXT: "tf.Sub"(%arg0, %arg1)
!f = tensor<3xf32>
func.func @main(%x: !f, %y: !f) -> !f {
  %half = "tf.Const"() {value = dense<0.5> : !f} : () -> !f
  %a = "tf.Neg"(%x) {device = "/GPU:0"} : (!f) -> !f
  %b = "tf.Square"(%y) {device = "/GPU:1"} : (!f) -> !f
  %c = "tf.Tanh"(%a) {device = "/GPU:0"} : (!f) -> !f
  %d = "tf.AddV2"(%c, %b) {device = "/GPU:1"} : (!f, !f) -> !f
  %e = "tf.Mul"(%d, %half) {device = "/GPU:1"} : (!f, !f) -> !f
  %f = "tf.Sin"(%e) {device = ""} : (!f) -> !f
  %g = "tf.Cos"(%f) {device = "/GPU:1"} : (!f) -> !f
  %h = "tf_device.cluster"() ({
    %s = "tf.Sub"(%g, %x) : (!f, !f) -> !f
    tf_device.return %s : !f
  }) {policy = "mine"} : () -> !f
  return %h : !f
}
