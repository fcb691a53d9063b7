// What XLA spells in primitives reaches the hub as whole ops, with a free batch too.
// RUN: tensmith opt %s --legalize-to-hub | FileCheck %s

// CHECK-LABEL: @layer
// CHECK: %[[CONV:.*]] = hub.conv %arg0
// CHECK-NOT: hub.broadcast
// CHECK: hub.map Clamp
// CHECK: hub.pool Mean
func.func @layer(%x: tensor<1x4x4x1xf32>, %w: tensor<2x1x1x1xf32>) -> tensor<1x2x2x2xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %zeros = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> tensor<1x4x4x2xf32>
  %fours = stablehlo.constant dense<4.0> : tensor<1x2x2x2xf32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[o, 0, 1, i]->[b, 0, 1, f], window = {}
      {batch_group_count = 1, feature_group_count = 1} : (tensor<1x4x4x1xf32>, tensor<2x1x1x1xf32>) -> tensor<1x4x4x2xf32>
  %1 = stablehlo.maximum %0, %zeros : tensor<1x4x4x2xf32>
  %2 = "stablehlo.reduce_window"(%1, %zero) <{window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %b, %a : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<1x4x4x2xf32>, tensor<f32>) -> tensor<1x2x2x2xf32>
  %3 = stablehlo.divide %2, %fours : tensor<1x2x2x2xf32>
  return %3 : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: @softmax
// CHECK-NEXT: %[[RESULT:.*]] = hub.softmax %arg0
// CHECK-NEXT: return %[[RESULT]]
func.func @softmax(%x: tensor<?x5xf32>, %shape: tensor<2xi32>) -> tensor<?x5xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %lowest) applies stablehlo.maximum across dimensions = [1] : (tensor<?x5xf32>, tensor<f32>) -> tensor<?xf32>
  %1 = stablehlo.dynamic_broadcast_in_dim %0, %shape, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x5xf32>
  %2 = stablehlo.subtract %x, %1 : tensor<?x5xf32>
  %3 = stablehlo.exponential %2 : tensor<?x5xf32>
  %4 = stablehlo.reduce(%3 init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<?x5xf32>, tensor<f32>) -> tensor<?xf32>
  %5 = stablehlo.dynamic_broadcast_in_dim %4, %shape, dims = [0] : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x5xf32>
  %6 = stablehlo.divide %3, %5 : tensor<?x5xf32>
  return %6 : tensor<?x5xf32>
}

// CHECK-LABEL: @argmin
// CHECK-NEXT: %[[RESULT:.*]] = hub.arg_reduce Min %arg0
// CHECK-NEXT: return %[[RESULT]]
func.func @argmin(%x: tensor<5xi8>) -> tensor<i32> {
  %positions = "mhlo.iota"() <{iota_dimension = 0}> : () -> tensor<5xi32>
  %highest = mhlo.constant dense<127> : tensor<i8>
  %first = mhlo.constant dense<0> : tensor<i32>
  %0:2 = mhlo.reduce(%x init: %highest), (%positions init: %first) across dimensions = [0]
      : (tensor<5xi8>, tensor<5xi32>, tensor<i8>, tensor<i32>) -> (tensor<i8>, tensor<i32>)
   reducer(%a: tensor<i8>, %b: tensor<i8>) (%i: tensor<i32>, %j: tensor<i32>) {
    %keeps = mhlo.compare LE, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
    %ties = mhlo.compare EQ, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
    %least = mhlo.minimum %a, %b : tensor<i8>
    %earlier = mhlo.minimum %i, %j : tensor<i32>
    %better = mhlo.select %keeps, %i, %j : tensor<i1>, tensor<i32>
    %position = mhlo.select %ties, %earlier, %better : tensor<i1>, tensor<i32>
    mhlo.return %least, %position : tensor<i8>, tensor<i32>
  }
  return %0#1 : tensor<i32>
}
