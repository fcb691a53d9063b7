// A classifier of points in the plane, with its loss. The weights are inputs, so that the program can change them.
!points = tensor<256x2xf32>
!hidden = tensor<256x32xf32>
!logits = tensor<256x3xf32>

func.func @main(%points: !points {hub.names = ["points"]}, %classes: tensor<256xi32> {hub.names = ["classes"]},
                %w1: tensor<32x2xf32> {hub.names = ["w1"]}, %b1: tensor<32xf32> {hub.names = ["b1"]},
                %w2: tensor<32x32xf32> {hub.names = ["w2"]}, %b2: tensor<32xf32> {hub.names = ["b2"]},
                %w3: tensor<3x32xf32> {hub.names = ["w3"]})
    -> (tensor<f32> {hub.names = ["loss"]}, tensor<256xi32> {hub.names = ["guesses"]}) {
  %sums1 = hub.dense %points, %w1, %b1 : (!points, tensor<32x2xf32>, tensor<32xf32>) -> !hidden
  %hidden1 = hub.map Tanh %sums1 : (!hidden) -> !hidden
  %sums2 = hub.dense %hidden1, %w2, %b2 : (!hidden, tensor<32x32xf32>, tensor<32xf32>) -> !hidden
  %hidden2 = hub.map Tanh %sums2 : (!hidden) -> !hidden
  %logits = hub.dense %hidden2, %w3 : (!hidden, tensor<3x32xf32>) -> !logits
  %guesses = hub.arg_reduce Max %logits {axis = 1} : (!logits) -> tensor<256xi32>

  // The cross-entropy: the mean of -log p(class).
  %logs = hub.softmax %logits {beta = 1.0 : f32, logarithm} : (!logits) -> !logits
  %right = hub.gather %logs, %classes {axis = 1, batch_dims = 1} : (!logits, tensor<256xi32>) -> tensor<256xf32>
  %mean = hub.reduce Mean %right {axes = array<i64: 0>} : (tensor<256xf32>) -> tensor<f32>
  %loss = hub.map Neg %mean : (tensor<f32>) -> tensor<f32>
  return %loss, %guesses : tensor<f32>, tensor<256xi32>
}
