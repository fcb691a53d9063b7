// Signatures that share state: a total that starts at [10, 20], and a history that grows with each call.
module attributes {hub.default_entry = @add, hub.initializer = @start} {
  hub.variable @total : tensor<2xf32>
  hub.variable @history : tensor<?xf32>

  func.func private @start() {
    %total = hub.constant dense<[10.0, 20.0]> : tensor<2xf32> -> tensor<2xf32>
    hub.assign @total = %total : tensor<2xf32>
    %history = hub.constant dense<[-1.0]> : tensor<1xf32> -> tensor<1xf32>
    hub.assign @history = %history : tensor<1xf32>
    return
  }

  func.func @add(%step: tensor<2xf32> {hub.names = ["step"]}) -> tensor<2xf32> {
    %old = hub.read @total : tensor<2xf32>
    %new = hub.map Add %old, %step : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    hub.assign @total = %new : tensor<2xf32>
    return %new : tensor<2xf32>
  }

  // Strings keep it from being compiled whole.
  func.func @peek(%tag: tensor<!hub.string>) -> (tensor<2xf32>, tensor<!hub.string>) {
    %total = hub.read @total : tensor<2xf32>
    return %total, %tag : tensor<2xf32>, tensor<!hub.string>
  }

  func.func @append(%item: tensor<1xf32>) -> tensor<?xf32> {
    %old = hub.read @history : tensor<?xf32>
    %new = hub.concat %old, %item {axis = 0} : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32>
    hub.assign @history = %new : tensor<?xf32>
    return %new : tensor<?xf32>
  }
}
