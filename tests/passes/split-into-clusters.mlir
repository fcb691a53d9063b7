// RUN: tensmith opt %s --split-input-file --split-into-clusters=interpret=hub.cumulate | FileCheck %s

// CHECK-LABEL: @whole
// CHECK-SAME: attributes {hub.compiled}
// CHECK-NOT: call
func.func @whole(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = hub.map Exp %x : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// Sin could run at any time, and joins the first group. Each function has its own copy of the constant.
// CHECK-LABEL: @around_an_interpreted_op
// CHECK-NEXT: %[[FIRST:.*]]:2 = call @compiled0(%arg0)
// CHECK-NEXT: %[[SUMS:.*]] = hub.cumulate Sum %[[FIRST]]#0
// CHECK-NEXT: call @compiled1(%[[SUMS]], %[[FIRST]]#1)
// CHECK: func.func private @compiled0{{.*}} attributes {hub.compiled}
// CHECK-NEXT: hub.constant
// CHECK-NEXT: hub.map Mul
// CHECK-NEXT: hub.map Sin
// CHECK: func.func private @compiled1
// CHECK-NEXT: hub.constant
!t = tensor<2xf32>
func.func @around_an_interpreted_op(%x: !t) -> !t {
  %two = hub.constant dense<2.0> : !t -> !t
  %a = hub.map Mul %x, %two : (!t, !t) -> !t
  %b = hub.cumulate Sum %a {axis = 0} : (!t) -> !t
  %c = hub.map Sin %x : (!t) -> !t
  %d = hub.map Clamp %b, %c, %two : (!t, !t, !t) -> !t
  return %d : !t
}

// -----

// CHECK-LABEL: @after_a_shape_from_data
// CHECK-NEXT: hub.where
// CHECK-NEXT: call @deferred0
// CHECK: func.func private @deferred0{{.*}} attributes {hub.deferred}
// CHECK-NEXT: hub.gather_nd
// CHECK-NEXT: hub.dense
func.func @after_a_shape_from_data(%mask: tensor<5xi1>, %x: tensor<5x2xf32>, %w: tensor<3x2xf32>) -> tensor<?x3xf32> {
  %rows = hub.where %mask : (tensor<5xi1>) -> tensor<?x1xi64>
  %a = hub.gather_nd %x, %rows : (tensor<5x2xf32>, tensor<?x1xi64>) -> tensor<?x2xf32>
  %b = hub.dense %a, %w : (tensor<?x2xf32>, tensor<3x2xf32>) -> tensor<?x3xf32>
  return %b : tensor<?x3xf32>
}

// -----

// CHECK-LABEL: @inside_an_interpreted_branch
// CHECK-NEXT: call @compiled0(%arg0)
// CHECK-NEXT: hub.if
// CHECK-NEXT: hub.cumulate
// CHECK-NEXT: call @compiled1
!t = tensor<2xf32>
func.func @inside_an_interpreted_branch(%x: !t, %c: tensor<i1>) -> !t {
  %a = hub.map Exp %x : (!t) -> !t
  %y = hub.if(%c) : (tensor<i1>) -> !t {
    %b = hub.cumulate Sum %a {axis = 0} : (!t) -> !t
    %d = hub.map Sin %b : (!t) -> !t
    hub.yield %d : !t
  }, {
    hub.yield %x : !t
  }
  return %y : !t
}
