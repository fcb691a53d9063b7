"""Small models as StableHLO text, which needs no TensorFlow to write."""

import numpy as np

WEIGHTS = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)


def layer(batch="?"):
    """x @ WEIGHTS"""
    return f"""
func.func @main(%x: tensor<{batch}x4xf32>) -> tensor<{batch}x3xf32> {{
  %w = stablehlo.constant dense<{WEIGHTS.tolist()}> : tensor<4x3xf32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<{batch}x4xf32>, tensor<4x3xf32>) -> tensor<{batch}x3xf32>
  return %y : tensor<{batch}x3xf32>
}}"""


SUM_AND_PRODUCT = """
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %sum = stablehlo.add %a, %b : tensor<?x?xf32>
  %product = stablehlo.multiply %a, %b : tensor<?x?xf32>
  return %sum, %product : tensor<?x?xf32>, tensor<?x?xf32>
}"""


def rows(count):
    return np.random.default_rng(0).normal(size=(count, 4)).astype(np.float32)
