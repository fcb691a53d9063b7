"""hub.check stops a run in both engines, wherever it stands."""

import numpy as np

MODEL = """
func.func @main(%x: tensor<37xf32> {hub.names = ["x"]}) -> tensor<37xf32> {
  %zero = hub.constant dense<0.0> : tensor<f32> -> tensor<f32>
  %nine = hub.constant dense<9.0> : tensor<f32> -> tensor<f32>
  %positive = hub.map Greater %x, %zero : (tensor<37xf32>, tensor<f32>) -> tensor<37xi1>
  hub.check %positive, "x must be positive" : tensor<37xi1>
  %most = hub.reduce Max %x {axes = array<i64: 0>} : (tensor<37xf32>) -> tensor<f32>
  %large = hub.map Greater %most, %nine : (tensor<f32>, tensor<f32>) -> tensor<i1>
  hub.if(%large) : (tensor<i1>) -> () {
    %no = hub.constant dense<false> : tensor<i1> -> tensor<i1>
    hub.check %no, "x is too large" : tensor<i1>
    hub.yield
  }, {
    hub.yield
  }
  return %x : tensor<37xf32>
}
"""


def test_a_check_stops_the_run(tensmith, engine):
    model = tensmith.write("checked.mlir", MODEL)
    x = np.ones(37, np.float32)
    assert np.array_equal(tensmith.outputs(model, engine, x=x)[0], x)
    for last, message in [(-1, "x must be positive"), (10, "x is too large")]:
        x[-1] = last
        assert tensmith.error("run", model, engine, "--output-dir", "out", x=x).endswith(message)
