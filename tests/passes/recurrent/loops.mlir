// RUN: tensmith opt %s --hoist-invariants --recognize-recurrent --hoist-products --clean | FileCheck %s

!i = tensor<i32>
!x = tensor<5x2x3xf32>
!h = tensor<2x4xf32>
!w = tensor<4x3xf32>
!r = tensor<4x4xf32>

// The weights come from inside the loop, which reads three of five steps and whose counter is used.
// CHECK-LABEL: @first_steps
// CHECK: %[[COUNT:.*]] = hub.constant dense<3> : tensor<i32>
// CHECK-NOT: hub.while
// CHECK: hub.rnn {{.*}}activation = "tanh"{{.*}}time_major{{.*}} : (tensor<3x2x3xf32>,
// CHECK: return %[[COUNT]]
func.func @first_steps(%x: !x, %h0: !h, %w: !w, %r: !r) -> (!i, !h) {
  %zero = hub.constant dense<0> : !i -> !i
  %one = hub.constant dense<1> : !i -> !i
  %limit = hub.constant dense<3> : !i -> !i
  %out:2 = hub.while(%zero, %h0) : (!i, !h) -> (!i, !h) {
  ^test(%t: !i, %h: !h):
    %more = hub.map Less %t, %limit : (!i, !i) -> tensor<i1>
    hub.yield %more : tensor<i1>
  }, {
  ^body(%t: !i, %h: !h):
    %step = hub.gather %x, %t {axis = 0} : (!x, !i) -> tensor<2x3xf32>
    %a = hub.dense %step, %w : (tensor<2x3xf32>, !w) -> !h
    %rt = hub.transpose %r {permutation = array<i64: 1, 0>} : (!r) -> !r
    %b = hub.dense %h, %rt : (!h, !r) -> !h
    %sum = hub.map Add %b, %a : (!h, !h) -> !h
    %next = hub.map Tanh %sum : (!h) -> !h
    %t1 = hub.map Add %t, %one : (!i, !i) -> !i
    hub.yield %t1, %next : !i, !h
  }
  return %out#0, %out#1 : !i, !h
}

// The sixth turn must report its index, so the loop stays as it is.
// CHECK-LABEL: @past_the_end
// CHECK-NOT: hub.dense
// CHECK: hub.while
// CHECK: hub.gather %arg0
func.func @past_the_end(%x: !x, %h0: !h, %w: !w, %r: !r) -> !h {
  %zero = hub.constant dense<0> : !i -> !i
  %one = hub.constant dense<1> : !i -> !i
  %limit = hub.constant dense<6> : !i -> !i
  %out:2 = hub.while(%zero, %h0) : (!i, !h) -> (!i, !h) {
  ^test(%t: !i, %h: !h):
    %more = hub.map Less %t, %limit : (!i, !i) -> tensor<i1>
    hub.yield %more : tensor<i1>
  }, {
  ^body(%t: !i, %h: !h):
    %step = hub.gather %x, %t {axis = 0} : (!x, !i) -> tensor<2x3xf32>
    %a = hub.dense %step, %w : (tensor<2x3xf32>, !w) -> !h
    %b = hub.dense %h, %r : (!h, !r) -> !h
    %sum = hub.map Add %b, %a : (!h, !h) -> !h
    %next = hub.map Tanh %sum : (!h) -> !h
    %t1 = hub.map Add %t, %one : (!i, !i) -> !i
    hub.yield %t1, %next : !i, !h
  }
  return %out#1 : !h
}

// A cell of another kind stays a loop, but its inputs are still multiplied all at once.
// CHECK-LABEL: @another_cell
// CHECK: %[[ALL:.*]] = hub.dense %arg0, %arg2 {{.*}} -> tensor<5x2x4xf32>
// CHECK: hub.while
// CHECK: hub.gather %[[ALL]]
// CHECK: hub.dense %{{.*}}, %arg3
// CHECK-NOT: hub.dense
func.func @another_cell(%x: !x, %h0: !h, %w: !w, %r: !r) -> !h {
  %zero = hub.constant dense<0> : !i -> !i
  %one = hub.constant dense<1> : !i -> !i
  %limit = hub.constant dense<5> : !i -> !i
  %out:2 = hub.while(%zero, %h0) : (!i, !h) -> (!i, !h) {
  ^test(%t: !i, %h: !h):
    %more = hub.map Less %t, %limit : (!i, !i) -> tensor<i1>
    hub.yield %more : tensor<i1>
  }, {
  ^body(%t: !i, %h: !h):
    %step = hub.gather %x, %t {axis = 0} : (!x, !i) -> tensor<2x3xf32>
    %a = hub.dense %step, %w : (tensor<2x3xf32>, !w) -> !h
    %b = hub.dense %h, %r : (!h, !r) -> !h
    %sum = hub.map Mul %b, %a : (!h, !h) -> !h
    %next = hub.map Tanh %sum : (!h) -> !h
    %t1 = hub.map Add %t, %one : (!i, !i) -> !i
    hub.yield %t1, %next : !i, !h
  }
  return %out#1 : !h
}
