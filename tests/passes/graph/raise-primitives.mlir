// RUN: tensmith opt %s --raise-primitives --clean | FileCheck %s

// CHECK-LABEL: @log_softmax
// CHECK-NEXT: hub.softmax %arg0 {{.*}}logarithm
// CHECK-NEXT: return
func.func @log_softmax(%x: tensor<2x5xf32>) -> tensor<2x5xf32> {
  %column = hub.constant dense<[2, 1]> : tensor<2xi64> -> tensor<2xi64>
  %0 = hub.reduce Max %x {axes = array<i64: 1>} : (tensor<2x5xf32>) -> tensor<2xf32>
  %1 = hub.reshape %0, %column : (tensor<2xf32>, tensor<2xi64>) -> tensor<2x1xf32>
  %2 = hub.map Sub %x, %1 : (tensor<2x5xf32>, tensor<2x1xf32>) -> tensor<2x5xf32>
  %3 = hub.map Exp %2 : (tensor<2x5xf32>) -> tensor<2x5xf32>
  %4 = hub.reduce Sum %3 {axes = array<i64: 1>, keep_dims} : (tensor<2x5xf32>) -> tensor<2x1xf32>
  %5 = hub.map Log %4 : (tensor<2x1xf32>) -> tensor<2x1xf32>
  %6 = hub.map Sub %2, %5 : (tensor<2x5xf32>, tensor<2x1xf32>) -> tensor<2x5xf32>
  return %6 : tensor<2x5xf32>
}

// CHECK-LABEL: @softmax_of_columns
// CHECK-NOT: hub.softmax
func.func @softmax_of_columns(%x: tensor<5x5xf32>) -> tensor<5x5xf32> {
  %0 = hub.reduce Max %x {axes = array<i64: 1>, keep_dims} : (tensor<5x5xf32>) -> tensor<5x1xf32>
  %1 = hub.map Sub %x, %0 : (tensor<5x5xf32>, tensor<5x1xf32>) -> tensor<5x5xf32>
  %2 = hub.map Exp %1 : (tensor<5x5xf32>) -> tensor<5x5xf32>
  %3 = hub.reduce Sum %2 {axes = array<i64: 0>, keep_dims} : (tensor<5x5xf32>) -> tensor<1x5xf32>
  %4 = hub.map Div %2, %3 : (tensor<5x5xf32>, tensor<1x5xf32>) -> tensor<5x5xf32>
  return %4 : tensor<5x5xf32>
}

// CHECK-LABEL: @variance
// CHECK: hub.map SquaredDifference
// CHECK: hub.reduce Mean
func.func @variance(%x: tensor<2x5xf32>, %mean: tensor<2x1xf32>) -> tensor<2xf32> {
  %five = hub.constant dense<5.0> : tensor<f32> -> tensor<f32>
  %0 = hub.map Sub %x, %mean : (tensor<2x5xf32>, tensor<2x1xf32>) -> tensor<2x5xf32>
  %1 = hub.map Mul %0, %0 : (tensor<2x5xf32>, tensor<2x5xf32>) -> tensor<2x5xf32>
  %2 = hub.reduce Sum %1 {axes = array<i64: 1>} : (tensor<2x5xf32>) -> tensor<2xf32>
  %3 = hub.map Div %2, %five : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return %3 : tensor<2xf32>
}

// Only the counts that leave the padding out make a mean.
// CHECK-LABEL: @pools
// CHECK: hub.pool Mean
// CHECK: hub.pool Sum
func.func @pools(%x: tensor<1x3x2xf32>, %y: tensor<1x3x2xf32>) -> (tensor<1x3x2xf32>, tensor<1x3x2xf32>) {
  %counts = hub.constant dense<[[2.0], [3.0], [2.0]]> : tensor<3x1xf32> -> tensor<3x1xf32>
  %two = hub.constant dense<2.0> : tensor<f32> -> tensor<f32>
  %0 = hub.pool Sum %x {window = array<i64: 3>, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
  %1 = hub.map Div %0, %counts : (tensor<1x3x2xf32>, tensor<3x1xf32>) -> tensor<1x3x2xf32>
  %2 = hub.pool Sum %y {window = array<i64: 3>, strides = array<i64>, dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>} : (tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
  %3 = hub.map Div %2, %two : (tensor<1x3x2xf32>, tensor<f32>) -> tensor<1x3x2xf32>
  return %1, %3 : tensor<1x3x2xf32>, tensor<1x3x2xf32>
}

// CHECK-LABEL: @activations
// CHECK: %[[CLAMPED:.*]] = hub.map Clamp %arg0
// CHECK-NEXT: hub.map Logistic %[[CLAMPED]]
// CHECK-NEXT: return
func.func @activations(%x: tensor<9xf32>) -> tensor<9xf32> {
  %zero = hub.constant dense<0.0> : tensor<f32> -> tensor<f32>
  %one = hub.constant dense<1.0> : tensor<f32> -> tensor<f32>
  %0 = hub.map Maximum %zero, %x : (tensor<f32>, tensor<9xf32>) -> tensor<9xf32>
  %1 = hub.map Minimum %0, %one : (tensor<9xf32>, tensor<f32>) -> tensor<9xf32>
  %2 = hub.map Neg %1 : (tensor<9xf32>) -> tensor<9xf32>
  %3 = hub.map Exp %2 : (tensor<9xf32>) -> tensor<9xf32>
  %4 = hub.map Add %one, %3 : (tensor<f32>, tensor<9xf32>) -> tensor<9xf32>
  %5 = hub.map Div %one, %4 : (tensor<f32>, tensor<9xf32>) -> tensor<9xf32>
  return %5 : tensor<9xf32>
}

// The counter runs to 3, so only the second clamp does anything.
// CHECK-LABEL: @counter
// CHECK-COUNT-1: hub.map Clamp
// CHECK-NOT: hub.map Clamp
func.func @counter(%x: tensor<4xf32>, %sum: tensor<f32>) -> tensor<f32> {
  %c0 = hub.constant dense<0> : tensor<i32> -> tensor<i32>
  %c1 = hub.constant dense<1> : tensor<i32> -> tensor<i32>
  %c3 = hub.constant dense<3> : tensor<i32> -> tensor<i32>
  %c4 = hub.constant dense<4> : tensor<i32> -> tensor<i32>
  %0:2 = hub.while(%c0, %sum) : (tensor<i32>, tensor<f32>) -> (tensor<i32>, tensor<f32>) {
  ^bb0(%i: tensor<i32>, %s: tensor<f32>):
    %more = hub.map Less %i, %c4 : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hub.yield %more : tensor<i1>
  }, {
  ^bb0(%i: tensor<i32>, %s: tensor<f32>):
    %idle = hub.map Clamp %i, %c0, %c3 : (tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %held = hub.map Clamp %idle, %c0, %c1 : (tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %item = hub.gather %x, %held {axis = 0} : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %total = hub.map Add %s, %item : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %next = hub.map Add %i, %c1 : (tensor<i32>, tensor<i32>) -> tensor<i32>
    hub.yield %next, %total : tensor<i32>, tensor<f32>
  }
  return %0#1 : tensor<f32>
}
