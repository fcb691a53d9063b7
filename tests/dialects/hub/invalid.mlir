// RUN: tensmith opt %s --split-input-file --verify-diagnostics
// The verifier of each op is its shape rule, whose messages give the numbers.

func.func @main(%a: tensor<1x8x24xf32>, %b: tensor<4x3x32xf32>) {
  // expected-error @+1 {{the filter expects 32 input channels, but the input has 24}}
  %y = hub.conv %a, %b {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x8x24xf32>, tensor<4x3x32xf32>) -> tensor<1x8x4xf32>
  return
}

// -----

func.func @main(%a: tensor<1x8x3xf32>, %b: tensor<4x3x1xf32>) {
  // expected-error @+1 {{4 output channels do not make 3 groups}}
  %y = hub.conv %a, %b {groups = 3, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x8x3xf32>, tensor<4x3x1xf32>) -> tensor<1x8x4xf32>
  return
}

// -----

func.func @main(%a: tensor<1x8x3xf32>, %b: tensor<4x3x3xf32>) {
  // expected-error @+1 {{result 0 should have the shape 1x6x4, but has 1x8x4}}
  %y = hub.conv %a, %b {strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x8x3xf32>, tensor<4x3x3xf32>) -> tensor<1x8x4xf32>
  return
}

// -----

func.func @main(%a: tensor<1x8x3xf32>) {
  // expected-error @+1 {{the window's strides must be from 1 to 1073741824, but one is 0}}
  %y = hub.pool Max %a {window = array<i64: 2>, strides = array<i64: 0>, dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>} : (tensor<1x8x3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<?x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{the depths of the input and the weights differ: 3 and 4}}
  %y = hub.dense %a, %b : (tensor<?x3xf32>, tensor<2x4xf32>) -> tensor<?x2xf32>
  return
}

// -----

func.func @main(%a: tensor<3xi8>, %b: tensor<2x3xi8>) {
  // expected-error @+1 {{the result of an integer input must hold int32, but holds int8}}
  %y = hub.dense %a, %b : (tensor<3xi8>, tensor<2x3xi8>) -> tensor<2xi8>
  return
}

// -----

func.func @main(%a: tensor<2x1x1xf32>, %b: tensor<3x1x1xf32>) {
  // expected-error @+1 {{the shapes 2 and 3 do not broadcast}}
  %y = hub.matmul %a, %b : (tensor<2x1x1xf32>, tensor<3x1x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<f32>) {
  // expected-error @+1 {{Add takes 2 operands, but has 1}}
  %y = hub.map Add %a : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @main(%a: tensor<f32>, %b: tensor<i32>) {
  // expected-error @+1 {{the operands must have one element type, but have float32 and int32}}
  %y = hub.map Add %a, %b : (tensor<f32>, tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @main(%a: tensor<i32>) {
  // expected-error @+1 {{an operand must hold floats or complex numbers, but holds int32}}
  %y = hub.map Exp %a : (tensor<i32>) -> tensor<i32>
  return
}

// -----

func.func @main(%a: tensor<i8>, %b: tensor<255xi8>) {
  // expected-error @+1 {{the table's size and the number of input values differ: 255 and 256}}
  %y = hub.lookup %a, %b : (tensor<i8>, tensor<255xi8>) -> tensor<i8>
  return
}

// -----

func.func @main(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{there is no axis 2 in a tensor of rank 2}}
  %y = hub.reduce Sum %a {axes = array<i64: 2>} : (tensor<2x3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<2x0xf32>) {
  // expected-error @+1 {{axis 1 is empty, so it has no best position}}
  %y = hub.arg_reduce Max %a {axis = 1} : (tensor<2x0xf32>) -> tensor<2xi32>
  return
}

// -----

func.func @main(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{the permutation names axis 0 twice}}
  %y = hub.transpose %a {permutation = array<i64: 0, 0>} : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @main(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{cannot join 2x3 and 2x4 along axis 0}}
  %y = hub.concat %a, %b {axis = 0} : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<3xi8>) {
  // expected-error @+1 {{the last axis must have size 4, but the shape is 3}}
  %y = hub.bitcast %a : (tensor<3xi8>) -> tensor<i32>
  return
}

// -----

func.func @main(%a: tensor<f32>, %b: tensor<100xi32>) {
  // expected-error @+1 {{the shape has 100 entries, past the limit of 32}}
  %y = hub.reshape %a, %b : (tensor<f32>, tensor<100xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<2xf32>, %b: tensor<3xf32>, %c: tensor<1xi32>) {
  // expected-error @+1 {{an update of 3 does not fit in 2}}
  %y = hub.update_slice %a, %b, %c : (tensor<2xf32>, tensor<3xf32>, tensor<1xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%a: tensor<4xf32>, %b: tensor<5x2xi32>) {
  // expected-error @+1 {{indices of shape 5x2 do not address a tensor of shape 4}}
  %y = hub.gather_nd %a, %b : (tensor<4xf32>, tensor<5x2xi32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<2xf32>) {
  // expected-error @+1 {{the condition must have one element, but has the shape 2}}
  %y = hub.while(%a) : (tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%x: tensor<2xf32>):
    %more = hub.map Cast %x : (tensor<2xf32>) -> tensor<2xi1>
    hub.yield %more : tensor<2xi1>
  }, {
  ^bb0(%x: tensor<2xf32>):
    hub.yield %x : tensor<2xf32>
  }
  return
}
