// Integer inputs: one that decides a shape, and one that indexes.
func.func @reshape(%x: tensor<6xf32>, %shape: tensor<2xi32> {hub.names = ["shape"]}) -> tensor<?x?xf32> {
  %reshaped = hub.reshape %x, %shape : (tensor<6xf32>, tensor<2xi32>) -> tensor<?x?xf32> loc("fold"("RESHAPE"))
  %sums = hub.reduce Sum %reshaped {axes = array<i64: 1>, keep_dims} : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %sums : tensor<?x?xf32>
}

func.func @gather(%x: tensor<6xf32>, %indices: tensor<2xi32>) -> tensor<2xf32> {
  %y = hub.gather %x, %indices {axis = 0} : (tensor<6xf32>, tensor<2xi32>) -> tensor<2xf32> loc("pick"("GATHER"))
  return %y : tensor<2xf32>
}
