// The rest of one row, from a start that is an input.
func.func @main(%x: tensor<3x3xf32>, %start: tensor<2xi32>) -> tensor<1x?xf32> {
  %size = "tf.Const"() {value = dense<[1, -1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %y = "tf.Slice"(%x, %start, %size) : (tensor<3x3xf32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x?xf32>
  return %y : tensor<1x?xf32>
}
