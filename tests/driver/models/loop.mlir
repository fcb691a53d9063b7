// Multiplies by one matrix five times.
func.func @main(%x: tensor<1x8xf32>) -> tensor<1x8xf32> {
  %w = hub.constant dense<0.125> : tensor<8x8xf32> -> tensor<8x8xf32>
  %first = hub.constant dense<0> : tensor<i32> -> tensor<i32>
  %one = hub.constant dense<1> : tensor<i32> -> tensor<i32>
  %limit = hub.constant dense<5> : tensor<i32> -> tensor<i32>
  %last:2 = hub.while(%first, %x) : (tensor<i32>, tensor<1x8xf32>) -> (tensor<i32>, tensor<1x8xf32>) {
  ^bb0(%i: tensor<i32>, %h: tensor<1x8xf32>):
    %more = hub.map Less %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hub.yield %more : tensor<i1>
  }, {
  ^bb0(%i: tensor<i32>, %h: tensor<1x8xf32>):
    %next = hub.map Add %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %product = hub.dense %h, %w : (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<1x8xf32> loc("step"("FULLY_CONNECTED"))
    hub.yield %next, %product : tensor<i32>, tensor<1x8xf32>
  }
  return %last#1 : tensor<1x8xf32>
}
