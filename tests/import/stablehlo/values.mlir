// The ops and forms that JAX does not write. The expected values are worked out from StableHLO's specification.
// RUN: tensmith run %s --output-dir %t --no-cache --no-fold
// RUN: tensmith run %s --output-dir %t --no-cache --engine=reference

!q = !quant.uniform<i8:f32, 0.5:-3>
!channels = !quant.uniform<i8:f32:1, {0.25, 2.0}>
!pair = tuple<tensor<i32>, tensor<2xf32>>

func.func private @expect(%found: tensor<2xf32>, %wanted: tensor<2xf32>) {
  stablehlo.custom_call @check.expect_close(%found, %wanted) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

func.func private @quantized() {
  %x = stablehlo.constant dense<[1.3, 100.0]> : tensor<2xf32>
  %w = stablehlo.constant() {value = dense<[[4, 1], [0, -1]]> : tensor<2x2xi8>} : () -> tensor<2x2x!channels>
  // 1.5 and 65, times the columns (1, 0) and (2, -2); the second sum saturates at (-128 + 3) / 2.
  %0 = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!q>
  %1 = stablehlo.dot %0, %w : (tensor<2x!q>, tensor<2x2x!channels>) -> tensor<2x!q>
  %2 = stablehlo.reverse %1, dims = [0] : tensor<2x!q>
  %3 = stablehlo.uniform_dequantize %2 : (tensor<2x!q>) -> tensor<2xf32>
  %wanted = stablehlo.constant dense<[-62.5, 1.5]> : tensor<2xf32>
  call @expect(%3, %wanted) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

func.func private @tuples() {
  %one = mhlo.constant dense<1> : tensor<i32>
  %four = mhlo.constant dense<4> : tensor<i32>
  %x = mhlo.constant dense<[1.0, -2.0]> : tensor<2xf32>
  %first = mhlo.tuple %one, %x : !pair
  %last = mhlo.while(%now = %first) : !pair cond {
    %count = mhlo.get_tuple_element %now[0] : (!pair) -> tensor<i32>
    %more = mhlo.compare LT, %count, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>
    mhlo.return %more : tensor<i1>
  } do {
    %count = mhlo.get_tuple_element %now[0] : (!pair) -> tensor<i32>
    %value = mhlo.get_tuple_element %now[1] : (!pair) -> tensor<2xf32>
    %next = mhlo.add %count, %one : tensor<i32>
    %twice = mhlo.add %value, %value : tensor<2xf32>
    %both = mhlo.tuple %next, %twice : !pair
    mhlo.return %both : !pair
  }
  %0 = mhlo.get_tuple_element %last[1] : (!pair) -> tensor<2xf32>
  %wanted = mhlo.constant dense<[8.0, -16.0]> : tensor<2xf32>
  call @expect(%0, %wanted) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

func.func private @client() {
  %m = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %v = stablehlo.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %row = stablehlo.constant dense<7> : tensor<i32>
  // The vector lies along the rows, and an index past the end takes the last one: (23, 24).
  %0 = chlo.broadcast_add %m, %v {broadcast_dimensions = array<i64: 0>} : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %1 = "stablehlo.torch_index_select"(%0, %row) <{dim = 0, batch_dims = 0}> : (tensor<2x2xf32>, tensor<i32>) -> tensor<2xf32>
  %2 = stablehlo.einsum %1, %m, config = "a,ab->b" : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
  %3 = "chlo.constant_like"(%2) <{value = 5.0 : f32}> : (tensor<2xf32>) -> tensor<2xf32>
  %4 = "stablehlo.map"(%2, %3) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %difference = stablehlo.subtract %a, %b : tensor<f32>
    stablehlo.return %difference : tensor<f32>
  }) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %wanted = stablehlo.constant dense<[90.0, 137.0]> : tensor<2xf32>
  call @expect(%4, %wanted) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

func.func private @triangles() {
  // The upper factor is ((2, 1), (0, 3)), and x (2, 1; 0, 3) = (4, 11) for x = (2, 3).
  %m = stablehlo.constant dense<[[4.0, 2.0], [-99.0, 10.0]]> : tensor<2x2xf32>
  %b = stablehlo.constant dense<[[4.0, 11.0]]> : tensor<1x2xf32>
  %0 = stablehlo.cholesky %m, lower = false : tensor<2x2xf32>
  %1 = "stablehlo.triangular_solve"(%0, %b)
      <{left_side = false, lower = false, unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>}>
      : (tensor<2x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
  %2 = stablehlo.reshape %1 : (tensor<1x2xf32>) -> tensor<2xf32>
  %wanted = stablehlo.constant dense<[2.0, 3.0]> : tensor<2xf32>
  call @expect(%2, %wanted) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

// Updates at one constant position all count.
func.func private @collisions() {
  %x = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %at = stablehlo.constant dense<1> : tensor<3x1xi64>
  %updates = stablehlo.constant dense<[10.0, 20.0, 40.0]> : tensor<3xf32>
  %0 = "stablehlo.scatter"(%x, %at, %updates) <{scatter_dimension_numbers =
      #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<2xf32>, tensor<3x1xi64>, tensor<3xf32>) -> tensor<2xf32>
  %wanted = stablehlo.constant dense<[1.0, 72.0]> : tensor<2xf32>
  call @expect(%0, %wanted) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}

func.func @main() {
  call @collisions() : () -> ()
  call @quantized() : () -> ()
  call @tuples() : () -> ()
  call @client() : () -> ()
  call @triangles() : () -> ()
  return
}
