// RUN: tensmith opt %s --read-last-state --clean | FileCheck %s

!x = tensor<5x2x3xf32>
!h = tensor<2x4xf32>
!w = tensor<4x3xf32>
!r = tensor<4x4xf32>
!y = tensor<5x2x4xf32>

// A reversed layer ends at step 0, so step 4 is still read from its sequence.
// CHECK-LABEL: @reversed
// CHECK: %[[Y:.*]], %[[H:.*]] = hub.rnn
// CHECK: hub.reshape %[[H]]
// CHECK-NOT: hub.gather
// CHECK: %[[OTHER:.*]] = hub.gather %[[Y]]
// CHECK-NEXT: return %{{.*}}, %[[OTHER]]
func.func @reversed(%x: !x, %h: !h, %w: !w, %r: !r) -> (!h, !h) {
  %first = hub.constant dense<0> : tensor<i32> -> tensor<i32>
  %last = hub.constant dense<4> : tensor<i32> -> tensor<i32>
  %y, %h1 = hub.rnn %x, %h, %w, %r
      {activation = "tanh", time_major, reverse, operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0>}
      : (!x, !h, !w, !r) -> (!y, !h)
  %a = hub.gather %y, %first {axis = 0} : (!y, tensor<i32>) -> !h
  %b = hub.gather %y, %last {axis = 0} : (!y, tensor<i32>) -> !h
  return %a, %b : !h, !h
}

// CHECK-LABEL: @through_transpose
// CHECK: %[[Y:.*]], %[[H:.*]] = hub.rnn
// CHECK-NOT: %[[Y]]
// CHECK: return
func.func @through_transpose(%x: !x, %h: !h, %w: !w, %r: !r) -> tensor<2x1x4xf32> {
  %begin = hub.constant dense<[0, -1, 0]> : tensor<3xi32> -> tensor<3xi32>
  %end = hub.constant dense<9> : tensor<3xi32> -> tensor<3xi32>
  %y, %h1 = hub.rnn %x, %h, %w, %r {activation = "tanh", time_major, operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 0, 0>}
      : (!x, !h, !w, !r) -> (!y, !h)
  %t = hub.transpose %y {permutation = array<i64: 1, 0, 2>} : (!y) -> tensor<2x5x4xf32>
  %s = hub.slice %t, %begin, %end {strides = array<i64: 1, 1, 1>}
      : (tensor<2x5x4xf32>, tensor<3xi32>, tensor<3xi32>) -> tensor<2x1x4xf32>
  return %s : tensor<2x1x4xf32>
}
