// RUN: tensmith opt %s -tf-shape-inference -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: tensmith compare --check %s %t.mlir
// RUN: tensmith opt %t.mlir -tf-shape-inference | diff - %t.mlir

!any = tensor<*xf32>
!count = tensor<*xi32>

// CHECK-LABEL: @main
// CHECK-SAME: -> (tensor<2x3xf32>, tensor<3x2xf32>, tensor<?x3xf32>, tensor<2x3xf32>, tensor<?x?xf32>)
// CHECK: "tf.Shape"{{.*}} -> tensor<2xi32>
// CHECK: "tf.Reshape"{{.*}} -> tensor<2x3xf32>
// CHECK: "tf.Cast"{{.*}} -> tensor<?x?xf32>
// CHECK-NEXT: call @negate
func.func @main(%x: tensor<2x3xf32>, %y: tensor<3x2xf32>) -> (!any, !any, !any, !any, !any) {
  %shape = "tf.Shape"(%x) : (tensor<2x3xf32>) -> !count
  %like = "tf.Reshape"(%y, %shape) : (tensor<3x2xf32>, !count) -> !any
  %a = func.call @negate(%like) : (!any) -> !any
  %b = "tf.PartitionedCall"(%y) {f = @negate} : (tensor<3x2xf32>) -> !any
  %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %r:3 = "tf.While"(%two, %x, %a) {cond = @remains, body = @grow, is_stateless = true, shape_invariant}
    : (tensor<i32>, tensor<2x3xf32>, !any) -> (!count, !any, !any)
  // A branch that is never taken counts too.
  %yes = "tf.Const"() {value = dense<true> : tensor<i1>} : () -> tensor<i1>
  %either = "tf.IfRegion"(%yes) ({
    "tf.Yield"(%a) : (!any) -> ()
  }, {
    "tf.Yield"(%b) : (!any) -> ()
  }) {is_stateless = true} : (tensor<i1>) -> !any
  %same = "tf.Identity"(%like) : (!any) -> !any
  return %same, %b, %r#1, %r#2, %either : !any, !any, !any, !any, !any
}

// CHECK: @negate(%arg0: tensor<?x?xf32>) -> tensor<?x?xf32>
func.func private @negate(%x: !any) -> !any {
  %0 = "tf.Neg"(%x) : (!any) -> !any
  return %0 : !any
}

// CHECK: @remains(%arg0: tensor<i32>, %arg1: tensor<?x3xf32>, %arg2: tensor<2x3xf32>) -> tensor<i32>
func.func private @remains(%i: !count, %all: !any, %row: !any) -> !count { return %i : !count }

// CHECK: @grow({{.*}}) -> (tensor<i32>, tensor<?x3xf32>, tensor<2x3xf32>)
func.func private @grow(%i: !count, %all: !any, %row: !any) -> (!count, !any, !any) {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %next = "tf.Sub"(%i, %one) : (!count, tensor<i32>) -> !count
  %more = "tf.ConcatV2"(%all, %row, %zero) : (!any, !any, tensor<i32>) -> !any
  %squares = "tf.Square"(%row) : (!any) -> !any
  return %next, %more, %squares : !count, !any, !any
}

// Inference goes on from what a variable, or an op that is not known, declares.
// CHECK-LABEL: @declared
// CHECK-SAME: -> (tensor<?x5xf32>, tensor<*xf32>)
func.func private @declared(%w: tensor<!tf_type.resource<tensor<4x5xf32>>>) -> (!any, !any) {
  %0 = "tf.ReadVariableOp"(%w) : (tensor<!tf_type.resource<tensor<4x5xf32>>>) -> !any
  %1:2 = "tf.Mystery"(%0) {f = @escapes} : (!any) -> (tensor<?x4xf32>, !any)
  %2 = "tf.MatMul"(%1#0, %0) : (tensor<?x4xf32>, !any) -> !any
  %3 = "tf.PartitionedCall"(%2) {f = @escapes} : (!any) -> !any
  return %3, %1#1 : !any, !any
}

// CHECK: @escapes(%arg0: tensor<*xf32>) -> tensor<*xf32>
func.func private @escapes(%x: !any) -> !any { return %x : !any }

// CHECK-LABEL: @graph
// CHECK-SAME: -> tensor<3xf32>
// CHECK-NOT: tensor<*x
func.func private @graph(%x: tensor<3xf32>, %p: tensor<i1>) -> !any {
  %0 = tf_executor.graph {
    %no, %yes, %c0 = tf_executor.Switch %x, %p : (tensor<3xf32>, tensor<i1>) -> (!any, !any, !tf_executor.control)
    %neg, %c1 = tf_executor.island wraps "tf.Neg"(%yes) : (!any) -> !any
    %merged, %index, %c2 = tf_executor.Merge %no, %neg : !any
    tf_executor.fetch %merged : !any
  }
  return %0 : !any
}
