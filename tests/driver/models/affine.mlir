// y = max(x w' + b, 0), for any number of rows. `sum` is the layer before the activation.
func.func @main(%x: tensor<?x3xf32> {hub.names = ["x", "features=0"]}) -> (tensor<?x2xf32> {hub.names = ["y"]}) {
  %w = hub.constant dense<[[1.0, 2.0, 3.0], [-1.0, 0.0, 0.5]]> : tensor<2x3xf32> -> tensor<2x3xf32>
  %b = hub.constant dense<[0.5, -0.25]> : tensor<2xf32> -> tensor<2xf32>
  %zero = hub.constant dense<0.0> : tensor<f32> -> tensor<f32>
  %product = hub.dense %x, %w, %b
      : (tensor<?x3xf32>, tensor<2x3xf32>, tensor<2xf32>) -> tensor<?x2xf32> loc("layer"("FULLY_CONNECTED"))
  %sum = hub.label %product {label = "sum"} : (tensor<?x2xf32>) -> tensor<?x2xf32>
  %y = hub.map Maximum %sum, %zero : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x2xf32> loc("activation"("RELU"))
  return %y : tensor<?x2xf32>
}
