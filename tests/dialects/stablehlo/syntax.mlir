// Every custom form is read, and what is printed reads back to the same.
// RUN: tensmith opt %s > %t.once
// RUN: tensmith opt %t.once --mlir-print-op-generic | tensmith opt | diff %t.once -
// RUN: FileCheck %s < %t.once

!q = !quant.uniform<i8:f32, 0.5:-3>
#place = loc("layer"("model.py":3:1))

// CHECK-LABEL: @plain
func.func @plain(%x: tensor<2x3xf32>, %i: tensor<i32>) {
  // CHECK: stablehlo.add %arg0, %arg0 : tensor<2x3xf32>
  %0 = "stablehlo.add"(%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32> loc(#place)
  // CHECK: stablehlo.compare LT, %arg0, %0, TOTALORDER :
  %1 = stablehlo.compare  LT, %x, %0,  TOTALORDER : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  // CHECK: stablehlo.select %1, %arg0, %0 : tensor<2x3xi1>, tensor<2x3xf32>
  %2 = stablehlo.select %1, %x, %0 : tensor<2x3xi1>, tensor<2x3xf32>
  // CHECK: stablehlo.transpose %arg0, dims = [1, 0] {note = 1 : i64} :
  %3 = "stablehlo.transpose"(%x) {permutation = array<i64: 1, 0>, note = 1} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  // CHECK: stablehlo.slice %arg0 [0:1, 0:3:2] :
  %4 = stablehlo.slice %x [0:1, 0:3:2] : (tensor<2x3xf32>) -> tensor<1x2xf32>
  // CHECK: stablehlo.dynamic_slice %arg0, %arg1, %arg1, sizes = [1, 1] :
  %5 = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 1] : (tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x1xf32>
  // CHECK: stablehlo.complex %arg0, %arg0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xcomplex<f32>>
  %6 = stablehlo.complex %x, %x : tensor<2x3xcomplex<f32>>
  // CHECK: stablehlo.fft %6, type = IFFT, length = [3] :
  %7 = stablehlo.fft %6, type =  IFFT, length = [3] : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xcomplex<f32>>
  // CHECK: <{exponent_bits = 5 : i32, mantissa_bits = 10 : i32}>
  %8 = stablehlo.reduce_precision %x, format = e5m10 : tensor<2x3xf32>
  // CHECK: stablehlo.constant() <{value = dense<[1, 2]> : tensor<2xi8>}> : () -> tensor<2x!quant.uniform<i8:f32, 5.000000e-01:-3>>
  %9 = "stablehlo.constant"() <{value = dense<[1, 2]> : tensor<2xi8>}> : () -> tensor<2x!q>
  // CHECK: chlo.next_after %arg0, %arg0 : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  %10 = chlo.next_after %x, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  // CHECK: "chlo.top_k"(%arg0) <{k = 2 : i64}>
  %v, %p = chlo.top_k(%x, k = 2) : tensor<2x3xf32> -> (tensor<2x2xf32>, tensor<2x2xi32>)
  // CHECK: "stablehlo.not_yet_invented"
  "stablehlo.not_yet_invented"() : () -> ()
  return
}

// CHECK-LABEL: @structs
func.func @structs(%x: tensor<1x4x4xf32>, %w: tensor<2x4x4xf32>) {
  // CHECK: dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>
  // CHECK-SAME: padding = dense<{{\[\[}}0, 1]]> : tensor<1x2xi64>, window_reversal = array<i1: true>, window_strides = array<i64: 2>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
      window = {stride = [2], pad = [[0, 1]], reverse = [true]} {batch_group_count = 1, feature_group_count = 1}
      : (tensor<1x4x4xf32>, tensor<2x4x4xf32>) -> tensor<1x2x4xf32>
  // CHECK: algorithm = #stablehlo.dot_algorithm<lhs_precision_type = tf32, lhs_component_count = 1>
  // CHECK-SAME: #stablehlo.dot<lhs_batching_dimensions = [1], rhs_batching_dimensions = [1], lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [2]>
  // CHECK-SAME: [#stablehlo<precision HIGH>, #stablehlo<precision DEFAULT>]
  %1 = stablehlo.dot_general %x, %w, batching_dims = [1] x [1], contracting_dims = [2] x [2], precision = [HIGH, DEFAULT],
      algorithm = <lhs_precision_type = tf32, lhs_component_count = 1>
      : (tensor<1x4x4xf32>, tensor<2x4x4xf32>) -> tensor<4x1x2xf32>
  return
}

// CHECK-LABEL: @regions
func.func @regions(%x: tensor<3xf32>, %s: tensor<f32>, %go: tensor<i1>, %token: !mhlo.token) {
  // CHECK: "mhlo.reduce"(%arg0, %arg1) <{dimensions = dense<0> : tensor<1xi64>}>
  // CHECK: mhlo.maximum
  %0 = mhlo.reduce(%x init: %s) applies mhlo.maximum across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
  // CHECK: ^bb0(%[[A:.*]]: tensor<f32>, %[[B:.*]]: tensor<f32>, %[[C:.*]]: tensor<f32>, %[[D:.*]]: tensor<f32>)
  // CHECK-NEXT: mhlo.return %[[C]], %[[B]]
  %1:2 = mhlo.reduce(%x init: %s), (%x init: %s) across dimensions = [0]
      : (tensor<3xf32>, tensor<3xf32>, tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
   reducer(%a: tensor<f32>, %c: tensor<f32> loc(#place)) (%b: tensor<f32>, %d: tensor<f32>) {
    mhlo.return %c, %b : tensor<f32>, tensor<f32>
  }
  // CHECK: "mhlo.while"(%arg0)
  %2 = mhlo.while(%now = %x) : tensor<3xf32> cond { mhlo.return %go : tensor<i1> } do { mhlo.return %now : tensor<3xf32> }
  // CHECK: "mhlo.get_tuple_element"(%{{.*}}) <{index = 1 : i32}>
  %3 = mhlo.tuple %x, %token : tuple<tensor<3xf32>, !mhlo.token>
  %4 = mhlo.get_tuple_element %3[1] : (tuple<tensor<3xf32>, !mhlo.token>) -> !mhlo.token
  // CHECK: <{call_target_name = "check.expect_eq", has_side_effect = true}>
  mhlo.custom_call @check.expect_eq(%x, %x) {has_side_effect = true} : (tensor<3xf32>, tensor<3xf32>) -> ()
  return
}
