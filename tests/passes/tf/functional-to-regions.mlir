// RUN: tensmith opt %s -tf-functional-control-flow-to-regions -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: tensmith compare --check %s %t.mlir
// RUN: tensmith opt %t.mlir -tf-region-control-flow-to-functional > %t.back.mlir
// RUN: tensmith opt %s | diff - %t.back.mlir

!f = tensor<3xf32>
!i = tensor<i32>

// CHECK-LABEL: @main
// CHECK: "tf.WhileRegion"
// CHECK: %[[COUNT:.*]] = func.call @remaining
// CHECK-NEXT: "tf.ToBool"(%[[COUNT]])
// CHECK: func.call @step
// CHECK: is_stateless = true, parallel_iterations = 2
func.func @main(%x: !f) -> !f {
  %three = "tf.Const"() {value = dense<3> : !i} : () -> !i
  %r:2 = "tf.While"(%three, %x) {cond = @remaining, body = @step, is_stateless = true, parallel_iterations = 2} : (!i, !f) -> (!i, !f)
  return %r#1 : !f
}
func.func private @remaining(%i: !i, %x: !f) -> !i { return %i : !i }

// CHECK-LABEL: private @step
// CHECK: %[[P:.*]] = "tf.ToBool"
// CHECK-NEXT: "tf.IfRegion"(%[[P]])
// CHECK-NEXT: %[[ANY:.*]] = "tf.Cast"(%arg1) {{.*}} -> tensor<*xf32>
// CHECK-NEXT: func.call @negate(%[[ANY]])
// CHECK: func.call @square(%arg1)
// CHECK: "tf.CaseRegion"
// CHECK-NEXT: func.call @square
// CHECK: func.call @negate
func.func private @step(%i: !i, %x: !f) -> (!i, !f) {
  %one = "tf.Const"() {value = dense<1> : !i} : () -> !i
  %next = "tf.Sub"(%i, %one) : (!i, !i) -> !i
  %a = "tf.If"(%next, %x) {then_branch = @negate, else_branch = @square, is_stateless = true} : (!i, !f) -> !f
  %b = "tf.Case"(%next, %a) {branches = [@square, @negate], is_stateless = true} : (!i, !f) -> !f
  return %next, %b : !i, !f
}
func.func private @negate(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
func.func private @square(%x: !f) -> !f {
  %0 = "tf.Square"(%x) : (!f) -> !f
  return %0 : !f
}
