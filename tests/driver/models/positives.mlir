// Projects the rows of x that have a positive sum. How many there are depends on the data, so the sum is compiled at
// once, the search is interpreted, and the projection is compiled when its shape is known.
func.func @main(%x: tensor<4x3xf32> {hub.names = ["x"]}) -> tensor<?x2xf32> {
  %zero = hub.constant dense<0.0> : tensor<f32> -> tensor<f32>
  %w = hub.constant dense<[[1.0, 2.0, 3.0], [-1.0, 0.0, 0.5]]> : tensor<2x3xf32> -> tensor<2x3xf32>
  %sum = hub.reduce Sum %x {axes = array<i64: 1>} : (tensor<4x3xf32>) -> tensor<4xf32> loc("sum"("SUM"))
  %mask = hub.map Greater %sum, %zero : (tensor<4xf32>, tensor<f32>) -> tensor<4xi1> loc("mask"("GREATER"))
  %rows = hub.where %mask : (tensor<4xi1>) -> tensor<?x1xi64> loc("rows"("WHERE"))
  %kept = hub.gather_nd %x, %rows : (tensor<4x3xf32>, tensor<?x1xi64>) -> tensor<?x3xf32> loc("kept"("GATHER_ND"))
  %y = hub.dense %kept, %w : (tensor<?x3xf32>, tensor<2x3xf32>) -> tensor<?x2xf32> loc("y"("FULLY_CONNECTED"))
  return %y : tensor<?x2xf32>
}
