// RUN: tensmith opt %s --simplify --fold --clean | FileCheck %s

!q = !quant.uniform<i8:f32, 0.5:3>
!r = !quant.uniform<i8:f32, 0.25:3>

// CHECK-LABEL: @reshapes_cancel
// CHECK-NEXT: return %arg0
func.func @reshapes_cancel(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %flat = hub.constant dense<6> : tensor<1xi32> -> tensor<1xi32>
  %back = hub.constant dense<[2, 3]> : tensor<2xi32> -> tensor<2xi32>
  %a = hub.reshape %x, %flat : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<6xf32>
  %b = hub.reshape %a, %back : (tensor<6xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// CHECK-LABEL: @transposes_compose
// CHECK-NEXT: hub.transpose %arg0 {permutation = array<i64: 2, 1, 0>}
// CHECK-NEXT: return
func.func @transposes_compose(%x: tensor<2x3x4xf32>) -> tensor<4x3x2xf32> {
  %a = hub.transpose %x {permutation = array<i64: 1, 2, 0>} : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %b = hub.transpose %a {permutation = array<i64: 1, 0, 2>} : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  return %b : tensor<4x3x2xf32>
}

// CHECK-LABEL: @moving_a_unit_axis_is_a_reshape
// CHECK: hub.reshape %arg0
func.func @moving_a_unit_axis_is_a_reshape(%x: tensor<2x1x4xf32>) -> tensor<1x2x4xf32> {
  %a = hub.transpose %x {permutation = array<i64: 1, 0, 2>} : (tensor<2x1x4xf32>) -> tensor<1x2x4xf32>
  return %a : tensor<1x2x4xf32>
}

// CHECK-LABEL: @slices_compose
// CHECK: hub.slice %arg0, {{.*}} {strides = array<i64: -2>}
// CHECK-NEXT: return
func.func @slices_compose(%x: tensor<9xi32>) -> tensor<5xi32> {
  %first = hub.constant dense<0> : tensor<1xi32> -> tensor<1xi32>
  %last = hub.constant dense<99> : tensor<1xi32> -> tensor<1xi32>
  %before = hub.constant dense<-99> : tensor<1xi32> -> tensor<1xi32>
  %a = hub.slice %x, %first, %last {strides = array<i64: 2>} : (tensor<9xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<5xi32>
  %b = hub.slice %a, %last, %before {strides = array<i64: -1>} : (tensor<5xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<5xi32>
  return %b : tensor<5xi32>
}

// The second piece is rescaled by the concatenation, so only the first can be read directly.
// CHECK-LABEL: @a_block_of_a_concatenation
// CHECK: %[[JOINED:.*]] = hub.concat
// CHECK: %[[SECOND:.*]] = hub.slice %[[JOINED]]
// CHECK: return %arg0, %[[SECOND]]
func.func @a_block_of_a_concatenation(%x: tensor<2x!q>, %y: tensor<2x!r>) -> (tensor<2x!q>, tensor<2x!q>) {
  %zero = hub.constant dense<0> : tensor<1xi32> -> tensor<1xi32>
  %two = hub.constant dense<2> : tensor<1xi32> -> tensor<1xi32>
  %both = hub.concat %x, %y {axis = 0} : (tensor<2x!q>, tensor<2x!r>) -> tensor<4x!q>
  %a = hub.slice %both, %zero, %two {strides = array<i64: 1>} : (tensor<4x!q>, tensor<1xi32>, tensor<1xi32>) -> tensor<2x!q>
  %b = hub.dynamic_slice %both, %two, %two : (tensor<4x!q>, tensor<1xi32>, tensor<1xi32>) -> tensor<2x!q>
  return %a, %b : tensor<2x!q>, tensor<2x!q>
}

// CHECK-LABEL: @even_indices_are_a_slice
// CHECK: hub.slice %arg0, {{.*}} {strides = array<i64: 1, -2>}
// CHECK: hub.gather
func.func @even_indices_are_a_slice(%x: tensor<2x6xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  %even = hub.constant dense<[4, 2, 0]> : tensor<3xi32> -> tensor<3xi32>
  %uneven = hub.constant dense<[0, 1, 3]> : tensor<3xi32> -> tensor<3xi32>
  %a = hub.gather %x, %even {axis = 1} : (tensor<2x6xf32>, tensor<3xi32>) -> tensor<2x3xf32>
  %b = hub.gather %x, %uneven {axis = 1} : (tensor<2x6xf32>, tensor<3xi32>) -> tensor<2x3xf32>
  return %a, %b : tensor<2x3xf32>, tensor<2x3xf32>
}

// Adding zero turns -0 into 0, so it stays.
// CHECK-LABEL: @identities
// CHECK-NEXT: hub.constant dense<0.0
// CHECK-NEXT: hub.map Add %arg0
// CHECK-NEXT: return
func.func @identities(%x: tensor<3xf32>) -> tensor<3xf32> {
  %one = hub.constant dense<1.0> : tensor<3xf32> -> tensor<3xf32>
  %zero = hub.constant dense<0.0> : tensor<f32> -> tensor<f32>
  %a = hub.map Mul %one, %x : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  %b = hub.map Sub %a, %zero : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  %c = hub.map Cast %b : (tensor<3xf32>) -> tensor<3xf32>
  %d = hub.bitcast %c : (tensor<3xf32>) -> tensor<3xi32>
  %e = hub.bitcast %d : (tensor<3xi32>) -> tensor<3xf32>
  %f = hub.map Add %e, %zero : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
  return %f : tensor<3xf32>
}

// One of the two broadcasts is needed for the shape of the result.
// CHECK-LABEL: @maps_broadcast_by_themselves
// CHECK: %[[Y:.*]] = hub.broadcast %arg1
// CHECK-NEXT: hub.map Add %arg0, %[[Y]]
func.func @maps_broadcast_by_themselves(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<2x3xf32> {
  %shape = hub.constant dense<[2, 3]> : tensor<2xi32> -> tensor<2xi32>
  %a = hub.broadcast %x, %shape : (tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %b = hub.broadcast %y, %shape : (tensor<3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
  %c = hub.map Add %a, %b : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %c : tensor<2x3xf32>
}

// CHECK-LABEL: @degenerate_pools
// CHECK: hub.slice %arg0, {{.*}} {strides = array<i64: 1, 2, 1>}
// CHECK: hub.reduce Mean %arg0 {axes = array<i64: 1>, keep_dims}
func.func @degenerate_pools(%x: tensor<1x5x2xf32>) -> (tensor<1x3x2xf32>, tensor<1x1x2xf32>) {
  %a = hub.pool Max %x {window = array<i64: 1>, strides = array<i64: 2>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x5x2xf32>) -> tensor<1x3x2xf32>
  %b = hub.pool Mean %x {window = array<i64: 5>, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x5x2xf32>) -> tensor<1x1x2xf32>
  return %a, %b : tensor<1x3x2xf32>, tensor<1x1x2xf32>
}

// CHECK-LABEL: @rejoined
// CHECK: %[[SWAPPED:.*]] = hub.concat
// CHECK-NEXT: return %arg0, %[[SWAPPED]]
func.func @rejoined(%x: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %c0 = hub.constant dense<0> : tensor<1xi64> -> tensor<1xi64>
  %c1 = hub.constant dense<1> : tensor<1xi64> -> tensor<1xi64>
  %c3 = hub.constant dense<3> : tensor<1xi64> -> tensor<1xi64>
  %head = hub.slice %x, %c0, %c1 {strides = array<i64: 1>} : (tensor<3xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<1xf32>
  %tail = hub.slice %x, %c1, %c3 {strides = array<i64: 1>} : (tensor<3xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<2xf32>
  %same = hub.concat %head, %tail {axis = 0} : (tensor<1xf32>, tensor<2xf32>) -> tensor<3xf32>
  %swapped = hub.concat %tail, %head {axis = 0} : (tensor<2xf32>, tensor<1xf32>) -> tensor<3xf32>
  return %same, %swapped : tensor<3xf32>, tensor<3xf32>
}
