// RUN: tensmith opt %s --use-dense --fold --clean | FileCheck %s

// CHECK-LABEL: @one_matrix
// CHECK: hub.constant dense<{{\[\[}}1, 3], [2, 4]]>
// CHECK: hub.dense %arg0, %{{.*}} {input_zero_point = 5
// CHECK: -> tensor<1x3x2xi32>
func.func @one_matrix(%x: tensor<3x2xi8>) -> tensor<1x3x2xi32> {
  %w = hub.constant dense<[[[1, 2], [3, 4]]]> : tensor<1x2x2xi8> -> tensor<1x2x2xi8>
  %a = hub.matmul %x, %w {input_zero_point = 5} : (tensor<3x2xi8>, tensor<1x2x2xi8>) -> tensor<1x3x2xi32>
  return %a : tensor<1x3x2xi32>
}

// CHECK-LABEL: @a_batch_of_matrices
// CHECK: hub.matmul
func.func @a_batch_of_matrices(%x: tensor<3x1xf32>) -> tensor<2x3x2xf32> {
  %w = hub.constant dense<[[[1.0, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xf32> -> tensor<2x1x2xf32>
  %a = hub.matmul %x, %w : (tensor<3x1xf32>, tensor<2x1x2xf32>) -> tensor<2x3x2xf32>
  return %a : tensor<2x3x2xf32>
}
