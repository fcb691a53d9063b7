// RUN: tensmith opt %s -tf-executor-to-functional-conversion -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=tf_executor < %t.mlir
// RUN: tensmith compare --check %s %t.mlir

// A loop that doubles or negates a value, by turns.
// CHECK-LABEL: @main
// CHECK: %[[LOOP:.*]]:2 = "tf.WhileRegion"(%{{.*}}, %arg0)
// CHECK:   "tf.Less"
// CHECK: }, {
// CHECK-NEXT: ^bb0(%{{.*}}: tensor<i32>, %[[X:.*]]: tensor<3xf32>)
// CHECK:   "tf.IfRegion"
// CHECK-NEXT: "tf.AddV2"(%[[X]], %[[X]])
// CHECK:   }, {
// CHECK-NEXT: "tf.Neg"(%[[X]])
// CHECK: return %[[LOOP]]#1
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %r = tf_executor.graph {
    %zero:2 = tf_executor.island wraps "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %three:2 = tf_executor.island wraps "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
    %limit:2 = tf_executor.Enter %three#0 frame "loop" constant : tensor<i32>
    %i0:2 = tf_executor.Enter %zero#0 frame "loop" : tensor<i32>
    %x0:2 = tf_executor.Enter %x frame "loop" : tensor<3xf32>
    %iNext:3 = tf_executor.NextIteration.Source : tensor<i32>
    %xNext:3 = tf_executor.NextIteration.Source : tensor<3xf32>
    %i:3 = tf_executor.Merge %i0#0, %iNext#0 : tensor<i32>
    %v:3 = tf_executor.Merge %xNext#0, %x0#0 : tensor<3xf32>
    %less:2 = tf_executor.island wraps "tf.Less"(%i#0, %limit#0) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %go:2 = tf_executor.LoopCond %less#0 : tensor<i1>
    %is:3 = tf_executor.Switch %i#0, %go#0 : tensor<i32>
    %vs:3 = tf_executor.Switch %v#0, %go#0 : tensor<3xf32>
    %exit:2 = tf_executor.Exit %vs#0 : tensor<3xf32>
    %pivot:2 = tf_executor.island wraps "tf.Identity"(%is#1) : (tensor<i32>) -> tensor<i32>
    %one:2 = tf_executor.island(%pivot#1) wraps "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %sum:2 = tf_executor.island wraps "tf.AddV2"(%pivot#0, %one#0) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %even:2 = tf_executor.island wraps "tf.NotEqual"(%pivot#0, %one#0) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %f, %t, %c = tf_executor.Switch %vs#1, %even#0 : tensor<3xf32>
    %neg:2 = tf_executor.island wraps "tf.Neg"(%f) : (tensor<3xf32>) -> tensor<3xf32>
    %twice:2 = tf_executor.island wraps "tf.AddV2"(%t, %t) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %either:3 = tf_executor.Merge %neg#0, %twice#0 : tensor<3xf32>
    tf_executor.NextIteration.Sink [%iNext#1] %sum#0 : tensor<i32>
    tf_executor.NextIteration.Sink [%xNext#1] %either#0 : tensor<3xf32>
    tf_executor.fetch %exit#0 : tensor<3xf32>
  }
  return %r : tensor<3xf32>
}

// Merges that share a node share a conditional, although one is read before the other is reached.
// CHECK-LABEL: @shared
// CHECK-NEXT: %[[IF:.*]]:2 = "tf.IfRegion"(%arg1)
// CHECK-COUNT-1: "tf.RandomShuffle"
// CHECK-NOT: "tf.IfRegion"
// CHECK: "tf.Exp"(%[[IF]]#0)
// CHECK-NOT: "tf.IfRegion"
func.func private @shared(%x: tensor<3xf32>, %p: tensor<i1>) -> (tensor<3xf32>, tensor<3xf32>) {
  %r:2 = tf_executor.graph {
    %f, %t, %c = tf_executor.Switch %x, %p : tensor<3xf32>
    %drawn:2 = tf_executor.island wraps "tf.RandomShuffle"(%t) : (tensor<3xf32>) -> tensor<3xf32>
    %a:3 = tf_executor.Merge %f, %drawn#0 : tensor<3xf32>
    %exp:2 = tf_executor.island wraps "tf.Exp"(%a#0) : (tensor<3xf32>) -> tensor<3xf32>
    %neg:2 = tf_executor.island wraps "tf.Neg"(%drawn#0) : (tensor<3xf32>) -> tensor<3xf32>
    %b:3 = tf_executor.Merge %neg#0, %f : tensor<3xf32>
    tf_executor.fetch %exp#0, %b#0 : tensor<3xf32>, tensor<3xf32>
  }
  return %r#0, %r#1 : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @index
// CHECK-NEXT: "tf.CaseRegion"(%arg1)
// CHECK-NEXT: dense<2>
// CHECK: dense<0>
// CHECK: dense<1>
func.func private @index(%x: tensor<f32>, %i: tensor<i32>) -> tensor<i32> {
  %r = tf_executor.graph {
    %s:4 = tf_executor._SwitchN %x, %i of 3 : tensor<f32>
    %m:3 = tf_executor.Merge %s#1, %s#2, %s#0 : (tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<i32>, !tf_executor.control)
    tf_executor.fetch %m#1 : tensor<i32>
  }
  return %r : tensor<i32>
}

// An effect in a branch that no Merge ends.
// CHECK-LABEL: @effect
// CHECK-NEXT: "tf.IfRegion"(%arg1)
// CHECK-NEXT: "tf.Yield"
// CHECK-NEXT: }, {
// CHECK-NEXT: "tf.PrintV2"(%arg0)
// CHECK: is_stateless = false
func.func private @effect(%text: tensor<!tf_type.string>, %p: tensor<i1>) {
  tf_executor.graph {
    %f, %t, %c = tf_executor.Switch %text, %p : tensor<!tf_type.string>
    %print = tf_executor.island wraps "tf.PrintV2"(%f) : (tensor<!tf_type.string>) -> ()
    tf_executor.fetch %print : !tf_executor.control
  }
  return
}
