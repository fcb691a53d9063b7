// RUN: tensmith opt %s --expand-fourier --clean | FileCheck %s

!c = complex<f32>

// A spectrogram is two products, and no complex tensor is left.
// CHECK-LABEL: @magnitudes
// CHECK-NOT: complex
// CHECK: hub.dense
// CHECK-NOT: complex
// CHECK: hub.matmul
// CHECK-NOT: complex
// CHECK: Sqrt
func.func @magnitudes(%x: tensor<7x1x400xf32>) -> tensor<7x1x257xf32> {
  %lengths = hub.constant dense<[1, 512]> : tensor<2xi32> -> tensor<2xi32>
  %spectra = hub.rfft %x, %lengths : (tensor<7x1x400xf32>, tensor<2xi32>) -> tensor<7x1x257x!c>
  %y = hub.map Magnitude %spectra : (tensor<7x1x257x!c>) -> tensor<7x1x257xf32>
  return %y : tensor<7x1x257xf32>
}

// CHECK-LABEL: @too_long
// CHECK: hub.rfft
func.func @too_long(%x: tensor<1x9xf32>) -> tensor<1x8193x!c> {
  %lengths = hub.constant dense<[1, 16384]> : tensor<2xi32> -> tensor<2xi32>
  %spectra = hub.rfft %x, %lengths : (tensor<1x9xf32>, tensor<2xi32>) -> tensor<1x8193x!c>
  return %spectra : tensor<1x8193x!c>
}
