// RUN: tensmith opt %s --split-input-file --verify-diagnostics

func.func @operands(%x: tensor<f32>) {
  // expected-error @+1 {{must have 2 operands, but has 1}}
  %0 = "stablehlo.add"(%x) : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @missing(%x: tensor<f32>) {
  // expected-error @+1 {{needs the attribute 'permutation'}}
  %0 = "mhlo.transpose"(%x) : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @enumerator(%x: tensor<f32>) {
  // expected-error @+1 {{expected one of EQ, NE, GE, GT, LE, LT in the attribute 'comparison_direction', but found 'LESS'}}
  %0 = stablehlo.compare LESS, %x, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return
}

// -----

func.func @member(%x: tensor<2xf32>) {
  // expected-error @+1 {{but found 'lhs_dimensions}}
  %0 = "stablehlo.dot_general"(%x, %x) <{dot_dimension_numbers = #stablehlo.dot<lhs_dimensions = [0]>}>
      : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @key(%x: tensor<f32>) {
  // expected-error @+1 {{has no 'axes'}}
  %0 = stablehlo.reverse %x, axes = [] : tensor<f32>
  return
}

// -----

func.func @region(%x: tensor<i1>) {
  // expected-error @+1 {{must have regions of one block that ends with stablehlo.return}}
  "stablehlo.if"(%x) ({}, {}) : (tensor<i1>) -> ()
  return
}
