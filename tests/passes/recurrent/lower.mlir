// RUN: tensmith opt %s --lower-recurrent --fold --clean | FileCheck %s

!x = tensor<2x5x3xf32>
!h = tensor<2x4xf32>
!w = tensor<4x3xf32>
!r = tensor<4x4xf32>
!y = tensor<2x5x4xf32>

// The inputs of all steps meet all gates in one product. A step has one more, and joins no weights.
// CHECK-LABEL: @lstm
// CHECK: hub.dense %arg0, {{.*}} -> tensor<2x5x16xf32>
// CHECK: hub.while
// CHECK-NOT: hub.concat
// CHECK: hub.gather {{.*}} {axis = 1 : i64}
// CHECK-NEXT: hub.dense {{.*}} -> tensor<2x16xf32>
// CHECK-NOT: hub.{{dense|concat}}
// CHECK: hub.update_slice
// CHECK-NOT: hub.{{dense|concat}}
func.func @lstm(%x: !x, %h: !h, %c: !h, %w: !w, %r: !r) -> !y {
  %y, %h1, %c1 = hub.lstm %x, %h, %w, %w, %w, %w, %r, %r, %r, %r, %c
      {activation = "tanh", gate_activation = "sigmoid", operandSegmentSizes = array<i32: 1, 1, 4, 4, 0, 0, 0, 1, 0, 0, 0, 0>}
      : (!x, !h, !w, !w, !w, !w, !r, !r, !r, !r, !h) -> (!y, !h, !h)
  return %y : !y
}

// A sequence that nothing reads is not collected. Without reset_after, the candidate needs a product of its own.
// CHECK-LABEL: @last_state
// CHECK: hub.while
// CHECK: hub.dense {{.*}} -> tensor<2x8xf32>
// CHECK: hub.dense {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: hub.update_slice
// CHECK: return
func.func @last_state(%x: !x, %h: !h, %w: !w, %r: !r) -> !h {
  %y, %h1 = hub.gru %x, %h, %w, %w, %w, %r, %r, %r
      {activation = "tanh", gate_activation = "sigmoid", operandSegmentSizes = array<i32: 1, 1, 3, 3, 0, 0>}
      : (!x, !h, !w, !w, !w, !r, !r, !r) -> (!y, !h)
  return %h1 : !h
}

// CHECK-LABEL: @one_step
// CHECK-NOT: hub.while
// CHECK: Tanh
func.func @one_step(%x: tensor<2x1x3xf32>, %h: !h, %w: !w, %r: !r) -> tensor<2x1x4xf32> {
  %y, %h1 = hub.rnn %x, %h, %w, %r {activation = "tanh", operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0>}
      : (tensor<2x1x3xf32>, !h, !w, !r) -> (tensor<2x1x4xf32>, !h)
  return %y : tensor<2x1x4xf32>
}

// CHECK-LABEL: @no_steps
// CHECK-NEXT: %[[EMPTY:.*]] = hub.constant {{.*}} -> tensor<2x0x4xf32>
// CHECK-NEXT: return %[[EMPTY]], %arg1
func.func @no_steps(%x: tensor<2x0x3xf32>, %h: !h, %w: !w, %r: !r) -> (tensor<2x0x4xf32>, !h) {
  %y, %h1 = hub.rnn %x, %h, %w, %r {activation = "tanh", operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0>}
      : (tensor<2x0x3xf32>, !h, !w, !r) -> (tensor<2x0x4xf32>, !h)
  return %y, %h1 : tensor<2x0x4xf32>, !h
}

// CHECK-LABEL: @free_time
// CHECK: hub.while
// CHECK: return {{.*}} : tensor<2x?x4xf32>
func.func @free_time(%x: tensor<2x?x3xf32>, %h: !h, %w: !w, %r: !r) -> tensor<2x?x4xf32> {
  %y, %h1 = hub.rnn %x, %h, %w, %r {activation = "relu", reverse, operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0>}
      : (tensor<2x?x3xf32>, !h, !w, !r) -> (tensor<2x?x4xf32>, !h)
  return %y : tensor<2x?x4xf32>
}
