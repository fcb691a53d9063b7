// RUN: tensmith opt %s --clean | FileCheck %s

!t = tensor<f32>
hub.variable @v : !t

// CHECK-LABEL: @equal_ops_merge_but_reads_do_not
// CHECK-NEXT: %[[A:.*]] = hub.map Exp %arg0
// CHECK-NEXT: %[[OLD:.*]] = hub.read
// CHECK-NEXT: hub.assign @v = %[[A]]
// CHECK-NEXT: %[[NEW:.*]] = hub.read
// CHECK-NEXT: return %[[A]], %[[OLD]], %[[NEW]]
func.func @equal_ops_merge_but_reads_do_not(%x: !t) -> (!t, !t, !t) {
  %a = hub.map Exp %x : (!t) -> !t
  %b = hub.map Exp %x : (!t) -> !t
  %unused = hub.read @v : !t
  %old = hub.read @v : !t
  hub.assign @v = %b : !t
  %new = hub.read @v : !t
  return %a, %old, %new : !t, !t, !t
}

// CHECK-LABEL: @a_value_that_only_feeds_itself
// CHECK-NEXT: hub.constant
// CHECK-NEXT: hub.while(%arg0) :
// CHECK-NOT: Sin
// CHECK: hub.map Exp
// CHECK-NOT: Sin
func.func @a_value_that_only_feeds_itself(%x: !t) -> !t {
  %out:2 = hub.while(%x, %x) : (!t, !t) -> (!t, !t) {
  ^bb0(%idle: !t, %a: !t):
    %ten = hub.constant dense<10.0> : !t -> !t
    %more = hub.map Less %a, %ten : (!t, !t) -> tensor<i1>
    hub.yield %more : tensor<i1>
  }, {
  ^bb0(%idle: !t, %a: !t):
    %b = hub.map Sin %idle : (!t) -> !t
    %c = hub.map Exp %a : (!t) -> !t
    hub.yield %b, %c : !t, !t
  }
  return %out#1 : !t
}

// What one branch computes is not there in the other, nor after it.
// CHECK-LABEL: @branches
// CHECK-NEXT: hub.if(%arg1) : (tensor<i1>) -> () {
// CHECK-COUNT-2: hub.map Exp
func.func @branches(%x: !t, %c: tensor<i1>) -> !t {
  %unused = hub.if(%c) : (tensor<i1>) -> !t {
    %a = hub.map Exp %x : (!t) -> !t
    hub.assign @v = %a : !t
    hub.yield %a : !t
  }, {
    hub.yield %x : !t
  }
  %b = hub.map Exp %x : (!t) -> !t
  return %b : !t
}
