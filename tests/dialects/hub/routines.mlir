// RUN: tensmith opt %s --split-input-file --verify-diagnostics --fold | FileCheck %s
// A routine's prototype infers the shapes of its results, and is its verifier.

// CHECK-LABEL: @sizes_from_each_operand
// CHECK-SAME: -> tensor<2x3x?xf32>
func.func @sizes_from_each_operand(%a: tensor<?x3x?xf32>, %b: tensor<2x?x?xf32>) -> tensor<*xf32> {
  %x = hub.routine "MatrixSolve" %a, %b {options = {}} : (tensor<?x3x?xf32>, tensor<2x?x?xf32>) -> tensor<*xf32>
  return %x : tensor<*xf32>
}

// -----

// CHECK-LABEL: @sizes_from_entries
// CHECK-SAME: -> tensor<?x7xcomplex<f32>>
func.func @sizes_from_entries(%a: tensor<?x5xf32>) -> tensor<*xcomplex<f32>> {
  %n = hub.constant dense<12> : tensor<1xi32> -> tensor<1xi32>
  %x = hub.routine "RealFourier" %a, %n {options = {}} : (tensor<?x5xf32>, tensor<1xi32>) -> tensor<*xcomplex<f32>>
  return %x : tensor<*xcomplex<f32>>
}

// -----

// CHECK-LABEL: @folds
// CHECK: dense<{{\[}}[2, 1, 3, 0]]>
func.func @folds() -> tensor<*xi32> {
  %a = hub.constant dense<[[0x7FC00000, 0.0, -0.0, 1.0]]> : tensor<1x4xf32> -> tensor<1x4xf32>
  %b = hub.constant dense<[[0, 5, 4, 0]]> : tensor<1x4xi8> -> tensor<1x4xi8>
  %x = hub.routine "SortOrder" %a, %b {options = {}} : (tensor<1x4xf32>, tensor<1x4xi8>) -> tensor<*xi32>
  return %x : tensor<*xi32>
}

// -----

func.func @main(%a: tensor<2x3x3xf32>, %b: tensor<2x4x1xf32>) {
  // expected-error @+1 {{'rhs' must have the shape [*,n,k] with * = [2], n = 3, but has 2x4x1}}
  %x = hub.routine "MatrixSolve" %a, %b {options = {}} : (tensor<2x3x3xf32>, tensor<2x4x1xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<3x3xf32>, %b: tensor<3x1xf64>) {
  // expected-error @+1 {{'rhs' must hold float32, but holds float64}}
  %x = hub.routine "MatrixSolve" %a, %b {options = {}} : (tensor<3x3xf32>, tensor<3x1xf64>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<3x3xf32>) {
  // expected-error @+1 {{expected 2 operands, but found 1}}
  %x = hub.routine "MatrixSolve" %a {options = {}} : (tensor<3x3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<3x3xf32>) {
  // expected-error @+1 {{MatrixInverse has no option 'transpose'}}
  %x = hub.routine "MatrixInverse" %a {options = {transpose = true}} : (tensor<3x3xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @main(%a: tensor<3x3xf32>) {
  // expected-error @+1 {{there is no routine 'Inverse'}}
  %x = hub.routine "Inverse" %a {options = {}} : (tensor<3x3xf32>) -> tensor<*xf32>
  return
}
