// RUN: tensmith opt %s -tfl-while-loop-outline -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: tensmith opt %t.mlir -tfl-while-loop-outline | diff %t.mlir -
// Reading %s outlines it too, so the values are those of a twin without a loop.
// RUN: tensmith compare --check %S/while-loop-unrolled.mlir %t.mlir

// What the loop reads from outside joins its values, but a constant moves in.
// CHECK-LABEL: @main
// CHECK: "tfl.while"(%{{.*}}, %arg0, %arg1)
// CHECK: call @powers_cond
// CHECK-NEXT: "tfl.yield"
// CHECK: call @powers_body
// CHECK-NEXT: "tfl.yield"
// CHECK-LABEL: private @powers_cond
// CHECK-NEXT: dense<3>
// CHECK-LABEL: private @powers_body
// CHECK: tfl.mul{{.*}}%arg1, %arg2
// CHECK: return %{{.*}}, %{{.*}}, %arg2
!x = tensor<2xf32>
!i = tensor<i32>
func.func @main(%x: !x, %factor: !x) -> !x {
  %zero = "tfl.pseudo_const"() {value = dense<0> : !i} : () -> !i
  %one = "tfl.pseudo_const"() {value = dense<1> : !i} : () -> !i
  %limit = "tfl.pseudo_const"() {value = dense<3> : !i} : () -> !i
  %last:2 = "tfl.while"(%zero, %x) ({
  ^bb0(%step: !i, %y: !x):
    %go = "tfl.less"(%step, %limit) : (!i, !i) -> tensor<i1>
    "tfl.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%step: !i, %y: !x):
    %next = tfl.add %step, %one {fused_activation_function = "NONE"} : !i
    %z = tfl.mul %y, %factor {fused_activation_function = "NONE"} : !x
    "tfl.yield"(%next, %z) : (!i, !x) -> ()
  }) : (!i, !x) -> (!i, !x) loc("powers")
  return %last#1 : !x
}
