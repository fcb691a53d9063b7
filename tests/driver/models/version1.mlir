// Hub text as version 1 writes it. This file never changes: a new version gets a file of its own.
module attributes {hub.default_entry = @serve, hub.initializer = @initialize, hub.version = 1 : i64} {
  func.func @serve(%arg0: tensor<?x2x2x2xf32> {hub.names = ["image"]}) -> (tensor<?x2xf32> {hub.names = ["scores"]}) {
    %0 = hub.constant dense_resource<w0> : tensor<2x1x1x2xf32> -> tensor<2x1x1x2xf32> loc(#loc1)
    %1 = hub.constant dense<[-1, 2]> : tensor<2xi64> -> tensor<2xi64> loc(#loc1)
    %2 = hub.constant dense<[1, -3]> : tensor<2xi8> -> tensor<2x!quant.uniform<i8:f32, 5.000000e-01:1>> loc(#loc1)
    %3 = hub.conv %arg0, %0 {dilations = array<i64>, padding = #hub.padding<Same>, pads = array<i64>, strides = array<i64: 1, 1>} : (tensor<?x2x2x2xf32>, tensor<2x1x1x2xf32>) -> tensor<?x2x2x2xf32> loc(#loc1)
    %4 = hub.pool Max %3 {dilations = array<i64>, padding = #hub.padding<Explicit>, pads = array<i64>, strides = array<i64>, window = array<i64: 2, 2>} : (tensor<?x2x2x2xf32>) -> tensor<?x1x1x2xf32> loc(#loc1)
    %5 = hub.reshape %4, %1 : (tensor<?x1x1x2xf32>, tensor<2xi64>) -> tensor<?x2xf32> loc(#loc1)
    %6 = hub.read @total : tensor<2xf32> loc(#loc1)
    %7 = hub.map Dequantize %2 : (tensor<2x!quant.uniform<i8:f32, 5.000000e-01:1>>) -> tensor<2xf32> loc(#loc1)
    %8 = hub.map Add %6, %7 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32> loc(#loc1)
    hub.assign @total = %8 : tensor<2xf32> loc(#loc1)
    %9 = hub.map Add %5, %8 : (tensor<?x2xf32>, tensor<2xf32>) -> tensor<?x2xf32> loc(#loc1)
    return %9 : tensor<?x2xf32>
  }
  hub.variable @total : tensor<2xf32>
  func.func private @initialize() {
    %0 = hub.constant dense<[1.010000e+02, -1.000000e+00]> : tensor<2xf32> -> tensor<2xf32>
    hub.assign @total = %0 : tensor<2xf32>
    return
  }
}
#loc = loc("CONV_2D")
#loc1 = loc("layer"(#loc))

{-#
  dialect_resources: {
    builtin: {
      w0: "0x040000000000803F0000803F0000803F000080BF"
    }
  }
#-}
