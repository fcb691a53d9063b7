// The lowered forms are what gets compiled, so each stays as short and as narrow as this.
// RUN: tensmith opt %s --lower-quantized --fold --clean --merge-lookups --clean | grep -v hub.constant \
// RUN:   | FileCheck %s --check-prefixes=CHECK,EXACT
// RUN: tensmith opt %s --lower-quantized=rounding=fast --fold --clean --merge-lookups --clean | grep -v hub.constant \
// RUN:   | FileCheck %s --check-prefixes=CHECK,FAST

!a = !quant.uniform<i8:f32, 0.043:-3>
!b = !quant.uniform<i8:f32, 0.071:10>
!w = !quant.uniform<i8:f32:0, {0.003, 0.005}>
!wide = !quant.uniform<i16:f32, 0.001>

// CHECK-LABEL: @relu_joins_the_rescale
// CHECK-NEXT: hub.dense {{.*}}input_zero_point = -3{{.*}} -> tensor<1x2xi32>
// EXACT-NEXT: DoublingHighMul
// EXACT-NEXT: RoundingShiftRight
// EXACT-NEXT: Add
// EXACT-NEXT: Clamp
// FAST-NEXT: Cast
// FAST-NEXT: Mul
// FAST-NEXT: Clamp
// FAST-NEXT: RoundToInt
// FAST-NEXT: Add
// CHECK-NEXT: Cast
// CHECK-NEXT: return
func.func @relu_joins_the_rescale(%x: tensor<1x8x!a>, %w: tensor<2x8x!w>) -> tensor<1x2x!b> {
  %low = hub.constant dense<0.0> : tensor<f32> -> tensor<f32>
  %high = hub.constant dense<6.0> : tensor<f32> -> tensor<f32>
  %y = hub.dense %x, %w : (tensor<1x8x!a>, tensor<2x8x!w>) -> tensor<1x2x!b>
  %z = hub.map Clamp %y, %low, %high : (tensor<1x2x!b>, tensor<f32>, tensor<f32>) -> tensor<1x2x!b>
  return %z : tensor<1x2x!b>
}

// CHECK-LABEL: @short_int16_sums_stay_in_32_bits
// CHECK-NOT: xi64>
// CHECK: return
func.func @short_int16_sums_stay_in_32_bits(%x: tensor<1x500x!wide>) -> tensor<1x2x!wide> {
  %w = hub.constant dense<127> : tensor<2x500xi8> -> tensor<2x500x!w>
  %y = hub.dense %x, %w : (tensor<1x500x!wide>, tensor<2x500x!w>) -> tensor<1x2x!wide>
  return %y : tensor<1x2x!wide>
}

// CHECK-LABEL: @long_int16_sums_do_not
// CHECK-NEXT: hub.dense {{.*}} -> tensor<1x2xi64>
func.func @long_int16_sums_do_not(%x: tensor<1x520x!wide>) -> tensor<1x2x!wide> {
  %w = hub.constant dense<127> : tensor<2x520xi8> -> tensor<2x520x!w>
  %y = hub.dense %x, %w : (tensor<1x520x!wide>, tensor<2x520x!w>) -> tensor<1x2x!wide>
  return %y : tensor<1x2x!wide>
}

// CHECK-LABEL: @a_sum_is_one_plane
// CHECK-COUNT-2: map Mul
// CHECK-NOT: DoublingHighMul
// CHECK: map ShiftRight
// CHECK-NEXT: Clamp
// CHECK-NEXT: Cast
// CHECK-NEXT: return
func.func @a_sum_is_one_plane(%x: tensor<4096x!a>, %y: tensor<4096x!b>) -> tensor<4096x!b> {
  %z = hub.map Add %x, %y : (tensor<4096x!a>, tensor<4096x!b>) -> tensor<4096x!b>
  return %z : tensor<4096x!b>
}

// CHECK-LABEL: @an_average_does_not_divide
// CHECK-NEXT: hub.pool Sum
// CHECK-NEXT: DoublingHighMul
// CHECK-NEXT: Cast
// CHECK-NEXT: return
func.func @an_average_does_not_divide(%x: tensor<1x5x5x8x!a>) -> tensor<1x5x5x8x!a> {
  %y = hub.pool Mean %x {window = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = #hub.padding<Same>, pads = array<i64: 0, 0, 0, 0>} : (tensor<1x5x5x8x!a>) -> tensor<1x5x5x8x!a>
  return %y : tensor<1x5x5x8x!a>
}

// CHECK-LABEL: @swish_is_one_table
// CHECK-NEXT: hub.lookup %arg0
// CHECK-NEXT: return
func.func @swish_is_one_table(%x: tensor<9x!a>) -> tensor<9x!b> {
  %gate = hub.map Logistic %x : (tensor<9x!a>) -> tensor<9x!quant.uniform<i8:f32, 0.00390625:-128>>
  %y = hub.map Mul %x, %gate : (tensor<9x!a>, tensor<9x!quant.uniform<i8:f32, 0.00390625:-128>>) -> tensor<9x!b>
  return %y : tensor<9x!b>
}

// CHECK-LABEL: @a_change_of_sign_is_an_offset
// CHECK-NEXT: Cast
// CHECK-NEXT: Add
// CHECK-NEXT: Cast
// CHECK-NEXT: return {{.*}} tensor<9xui8>
func.func @a_change_of_sign_is_an_offset(%x: tensor<9x!a>) -> tensor<9x!quant.uniform<u8:f32, 0.043:125>> {
  %y = hub.map Quantize %x : (tensor<9x!a>) -> tensor<9x!quant.uniform<u8:f32, 0.043:125>>
  return %y : tensor<9x!quant.uniform<u8:f32, 0.043:125>>
}

// CHECK-LABEL: @an_embedding_table_stays_narrow
// CHECK-NEXT: hub.gather {{.*}} -> tensor<3x4xi8>
func.func @an_embedding_table_stays_narrow(%rows: tensor<3xi32>) -> tensor<3x4xf32> {
  %table = hub.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8]]> : tensor<2x4xi8> -> tensor<2x4x!w>
  %reals = hub.map Dequantize %table : (tensor<2x4x!w>) -> tensor<2x4xf32>
  %y = hub.gather %reals, %rows {axis = 0} : (tensor<2x4xf32>, tensor<3xi32>) -> tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}
