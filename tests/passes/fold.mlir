// RUN: tensmith opt %s --fold --clean | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: tensmith opt %s --fold=no-fold --clean | FileCheck %s --check-prefixes=CHECK,NEEDED

// CHECK-LABEL: @partly_known_shape
// CHECK-SAME: -> (tensor<?x12xf32>, tensor<1xi32>)
// ALL: hub.constant dense<12>
func.func @partly_known_shape(%x: tensor<?x3x4xf32>) -> (tensor<*xf32>, tensor<?xi32>) {
  %zero = hub.constant dense<0> : tensor<1xi32> -> tensor<1xi32>
  %one = hub.constant dense<1> : tensor<1xi32> -> tensor<1xi32>
  %three = hub.constant dense<3> : tensor<1xi32> -> tensor<1xi32>
  %shape = hub.shape_of %x : (tensor<?x3x4xf32>) -> tensor<?xi32>
  %batch = hub.dynamic_slice %shape, %zero, %one : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xi32>
  %rest = hub.slice %shape, %one, %three {strides = array<i64: 1>} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xi32>
  %width = hub.reduce Product %rest {axes = array<i64: 0>, keep_dims} : (tensor<?xi32>) -> tensor<?xi32>
  %flat = hub.concat %batch, %width {axis = 0} : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  %y = hub.reshape %x, %flat : (tensor<?x3x4xf32>, tensor<?xi32>) -> tensor<*xf32>
  return %y, %width : tensor<*xf32>, tensor<?xi32>
}

// CHECK-LABEL: @sizes_and_weights_always_fold
// CHECK-SAME: -> (tensor<3xf32>, tensor<1xf32>)
// CHECK-NOT: hub.map Cast
// CHECK-NOT: hub.transpose
// ALL: hub.constant dense<9.000000e+00>
// NEEDED: hub.map Square
func.func @sizes_and_weights_always_fold(%x: tensor<1xf32>) -> (tensor<*xf32>, tensor<1xf32>) {
  %three = hub.constant dense<3.0> : tensor<1xf32> -> tensor<1xf32>
  %halves = hub.constant dense<2.0> : tensor<1x1xf16> -> tensor<1x1xf16>
  %size = hub.map Cast %three : (tensor<1xf32>) -> tensor<1xi32>
  %floats = hub.map Cast %halves : (tensor<1x1xf16>) -> tensor<1x1xf32>
  %w = hub.transpose %floats {permutation = array<i64: 1, 0>} : (tensor<1x1xf32>) -> tensor<1x1xf32>
  %a = hub.dense %x, %w : (tensor<1xf32>, tensor<1x1xf32>) -> tensor<1xf32>
  %b = hub.broadcast %a, %size : (tensor<1xf32>, tensor<1xi32>) -> tensor<*xf32>
  %nine = hub.map Square %three : (tensor<1xf32>) -> tensor<1xf32>
  return %b, %nine : tensor<*xf32>, tensor<1xf32>
}

// Neither a large result, nor weights past the budget, nor an op that fails is evaluated.
// CHECK-LABEL: @left_for_the_run
// CHECK-COUNT-2: hub.broadcast
// CHECK: hub.map Div
func.func @left_for_the_run(%x: tensor<30000xf32>) -> (tensor<30000xf32>, tensor<30000xf32>, tensor<i32>) {
  %one = hub.constant dense<1.0> : tensor<f32> -> tensor<f32>
  %zero = hub.constant dense<0> : tensor<i32> -> tensor<i32>
  %long = hub.constant dense<30000> : tensor<1xi32> -> tensor<1xi32>
  %square = hub.constant dense<30000> : tensor<2xi32> -> tensor<2xi32>
  %a = hub.broadcast %one, %long : (tensor<f32>, tensor<1xi32>) -> tensor<30000xf32>
  %w = hub.broadcast %one, %square : (tensor<f32>, tensor<2xi32>) -> tensor<30000x30000xf32>
  %b = hub.dense %x, %w : (tensor<30000xf32>, tensor<30000x30000xf32>) -> tensor<30000xf32>
  %c = hub.map Div %zero, %zero : (tensor<i32>, tensor<i32>) -> tensor<i32>
  return %a, %b, %c : tensor<30000xf32>, tensor<30000xf32>, tensor<i32>
}

// CHECK-LABEL: @a_constant_has_the_shape_of_its_value
// CHECK-SAME: -> tensor<2xf32>
func.func @a_constant_has_the_shape_of_its_value() -> tensor<*xf32> {
  %a = hub.constant dense<1.0> : tensor<2xf32> -> tensor<*xf32>
  return %a : tensor<*xf32>
}

// CHECK-LABEL: @constant_condition
// CHECK-NEXT: hub.map Neg %arg0 : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: return
func.func @constant_condition(%x: tensor<2xf32>) -> tensor<?xf32> {
  %yes = hub.constant dense<true> : tensor<i1> -> tensor<i1>
  %no = hub.map Not %yes : (tensor<i1>) -> tensor<i1>
  %y = hub.if(%no) : (tensor<i1>) -> tensor<?xf32> {
    hub.yield %x : tensor<2xf32>
  }, {
    %a = hub.map Neg %x : (tensor<2xf32>) -> tensor<?xf32>
    hub.yield %a : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// The first value keeps its shape. The second grows, so its shape is not the constant that it is in the first turn.
// The third is read from outside.
// CHECK-LABEL: @loop
// CHECK: hub.while(%arg0, %arg0) : (tensor<2xi32>, tensor<2xi32>) -> (tensor<2xi32>, tensor<?xi32>)
// CHECK: hub.shape_of
// CHECK: hub.map Less %{{.*}}, %arg1
func.func @loop(%x: tensor<2xi32>, %limit: tensor<1xi32>) -> tensor<?xi32> {
  %out:3 = hub.while(%x, %x, %limit) : (tensor<2xi32>, tensor<2xi32>, tensor<1xi32>) -> (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>) {
  ^bb0(%a: tensor<?xi32>, %list: tensor<?xi32>, %most: tensor<?xi32>):
    %length = hub.shape_of %list : (tensor<?xi32>) -> tensor<1xi32>
    %more = hub.map Less %length, %most : (tensor<1xi32>, tensor<?xi32>) -> tensor<?xi1>
    hub.yield %more : tensor<?xi1>
  }, {
  ^bb0(%a: tensor<?xi32>, %list: tensor<?xi32>, %most: tensor<?xi32>):
    %next = hub.map Neg %a : (tensor<?xi32>) -> tensor<?xi32>
    %longer = hub.concat %list, %a {axis = 0} : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
    hub.yield %next, %longer, %most : tensor<?xi32>, tensor<?xi32>, tensor<?xi32>
  }
  return %out#1 : tensor<?xi32>
}
