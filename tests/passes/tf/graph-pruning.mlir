// RUN: tensmith opt %s -tf-executor-graph-pruning -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=tf.Exp --implicit-check-not=tf.Print --implicit-check-not=Iteration < %t.mlir
// RUN: tensmith opt %s -pass-pipeline='builtin.module(func.func(tf-executor-graph-pruning{ops-to-preserve=tf.PrintV2}))' \
// RUN:   | FileCheck %s --check-prefix=KEPT
// RUN: tensmith compare --check %s %t.mlir

// CHECK-LABEL: @main
// CHECK: "tf.NoOp"
// CHECK: "tf.Neg"
// CHECK: "tf.Tanh"
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %r = tf_executor.graph {
    %first = tf_executor.island wraps "tf.NoOp"() : () -> ()
    %a:2 = tf_executor.island(%first) wraps "tf.Neg"(%x) : (tensor<3xf32>) -> tensor<3xf32>
    %dead:2 = tf_executor.island wraps "tf.Exp"(%a#0) : (tensor<3xf32>) -> tensor<3xf32>
    %deader:2 = tf_executor.island wraps "tf.Exp"(%dead#0) : (tensor<3xf32>) -> tensor<3xf32>
    %b:2 = tf_executor.island wraps "tf.Tanh"(%a#0) : (tensor<3xf32>) -> tensor<3xf32>
    tf_executor.fetch %b#0 : tensor<3xf32>
  }
  return %r : tensor<3xf32>
}

// A loop that nothing reads goes, although its nodes read each other.
// CHECK-LABEL: @cycle
// CHECK-NEXT: tf_executor.graph
// CHECK-NEXT: tf_executor.fetch
// KEPT-LABEL: @cycle
// KEPT-NEXT: tf_executor.graph
// KEPT-NEXT: tf.PrintV2
// KEPT-NEXT: tf_executor.fetch
func.func private @cycle(%p: tensor<i1>, %text: tensor<!tf_type.string>) {
  tf_executor.graph {
    %print = tf_executor.island wraps "tf.PrintV2"(%text) : (tensor<!tf_type.string>) -> ()
    %next:3 = tf_executor.NextIteration.Source : tensor<i1>
    %enter:2 = tf_executor.Enter %p frame "loop" : tensor<i1>
    %merge:3 = tf_executor.Merge %enter#0, %next#0 : tensor<i1>
    %go:2 = tf_executor.LoopCond %merge#0 : tensor<i1>
    %switch:3 = tf_executor.Switch %merge#0, %go#0 : tensor<i1>
    tf_executor.NextIteration.Sink [%next#1] %switch#1 : tensor<i1>
  }
  return
}
