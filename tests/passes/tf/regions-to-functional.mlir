// RUN: tensmith opt %s -tf-region-control-flow-to-functional -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=Region\" < %t.mlir
// RUN: tensmith compare --check %s %t.mlir

!f = tensor<3xf32>
!i = tensor<i32>
func.func private @negate(%x: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
func.func private @square(%x: !f) -> !f {
  %0 = "tf.Square"(%x) : (!f) -> !f
  return %0 : !f
}

// CHECK-LABEL: @main
// What the loop reads from outside joins its values, but a constant moves in.
// CHECK: "tf.While"(%{{[a-z_0-9]*}}, %arg0, %arg1) {body = @WhileRegion_body, cond = @WhileRegion_cond, is_stateless = true}
// CHECK-LABEL: private @CaseRegion_branch0(%arg0: tensor<3xf32>, %arg1: tensor<3xf32>)
// CHECK-LABEL: private @WhileRegion_cond
// CHECK-NEXT: "tf.Const"
// CHECK-LABEL: private @WhileRegion_body(%arg0: tensor<i32>, %arg1: tensor<3xf32>, %arg2: tensor<3xf32>)
// Regions that only call give their callees, and tf.If makes its own truth value.
// CHECK: %[[A:.*]] = "tf.If"(%arg0, %arg1) {else_branch = @square, is_stateless = true, then_branch = @negate}
// CHECK: "tf.Case"(%arg0, %[[A]], %arg2) {branches = [@CaseRegion_branch0, @CaseRegion_branch1]
// CHECK: return {{.*}}, %arg2 :
func.func @main(%x: !f, %y: !f) -> !f {
  %zero = "tf.Const"() {value = dense<0> : !i} : () -> !i
  %one = "tf.Const"() {value = dense<1> : !i} : () -> !i
  %three = "tf.Const"() {value = dense<3> : !i} : () -> !i
  %r:2 = "tf.WhileRegion"(%zero, %x) ({
  ^bb0(%i: !i, %v: !f):
    %go = "tf.Less"(%i, %three) : (!i, !i) -> tensor<i1>
    "tf.Yield"(%go, %i, %v) : (tensor<i1>, !i, !f) -> ()
  }, {
  ^bb0(%i: !i, %v: !f):
    %p = "tf.ToBool"(%i) : (!i) -> tensor<i1>
    %a = "tf.IfRegion"(%p) ({
      %any = "tf.Cast"(%v) : (!f) -> tensor<*xf32>
      %n = func.call @negate(%any) : (tensor<*xf32>) -> tensor<*xf32>
      "tf.Yield"(%n) : (tensor<*xf32>) -> ()
    }, {
      %s = func.call @square(%v) : (!f) -> !f
      "tf.Yield"(%s) : (!f) -> ()
    }) {is_stateless = true} : (tensor<i1>) -> !f
    %b = "tf.CaseRegion"(%i) ({
      "tf.Yield"(%a) : (!f) -> ()
    }, {
      %s = "tf.AddV2"(%a, %y) : (!f, !f) -> !f
      "tf.Yield"(%s) : (!f) -> ()
    }) {is_stateless = true} : (!i) -> !f
    %next = "tf.AddV2"(%i, %one) : (!i, !i) -> !i
    "tf.Yield"(%next, %b) : (!i, !f) -> ()
  }) {is_stateless = true} : (!i, !f) -> (!i, !f)
  return %r#1 : !f
}
