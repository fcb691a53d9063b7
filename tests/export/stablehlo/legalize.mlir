// RUN: tensmith opt %s --xla-legalize-tf | FileCheck %s
// RUN: tensmith opt %s --legalize-to-stablehlo | FileCheck %s --check-prefix=STABLE
// Converting runs both modules, and fails if their values differ.
// RUN: tensmith convert %s -o %t.mlir --to=mhlo --no-cache

// CHECK-LABEL: @strided_slice
// CHECK: "mhlo.reverse"(%arg0) <{dimensions = dense<1> : tensor<1xi64>}>
// CHECK: "mhlo.slice"
// STABLE-LABEL: @strided_slice
// STABLE: stablehlo.reverse %arg0, dims = [1]
// STABLE: stablehlo.slice %{{.*}} [1:3, 0:6:2]
func.func @strided_slice(%x: tensor<4x6xf32>) -> tensor<2x3xf32> {
  %begin = "tf.Const"() <{value = dense<[1, 0]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %end = "tf.Const"() <{value = dense<[3, 0]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %strides = "tf.Const"() <{value = dense<[1, -2]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %0 = "tf.StridedSlice"(%x, %begin, %end, %strides) <{begin_mask = 2 : i64, end_mask = 2 : i64}>
      : (tensor<4x6xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

// CHECK-LABEL: @diagonal
// CHECK-NOT: "tf.
func.func @diagonal(%x: tensor<3x3xf32>) -> tensor<3xf32> {
  %0 = "tf.DiagPart"(%x) : (tensor<3x3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @mean
// CHECK: "mhlo.reduce"
// CHECK: "mhlo.get_dimension_size"
// CHECK: mhlo.divide
func.func @mean(%x: tensor<?x3xf32>) -> tensor<3xf32> {
  %axis = arith.constant dense<0> : tensor<i32>
  %0 = "tf.Mean"(%x, %axis) : (tensor<?x3xf32>, tensor<i32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @qint(%arg0: tensor<2xi8>
// CHECK: mhlo.convert %arg0 : (tensor<2xi8>) -> tensor<2xf32>
func.func @qint(%x: tensor<2x!tf_type.qint8>) -> tensor<2xf32> {
  %low = "tf.Const"() <{value = dense<-1.0> : tensor<f32>}> : () -> tensor<f32>
  %high = "tf.Const"() <{value = dense<1.0> : tensor<f32>}> : () -> tensor<f32>
  %0 = "tf.Dequantize"(%x, %low, %high) <{mode = "SCALED"}> : (tensor<2x!tf_type.qint8>, tensor<f32>, tensor<f32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @branch
// CHECK: "mhlo.if"(%arg0)
// CHECK: mhlo.negate
func.func @branch(%go: tensor<i1>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.IfRegion"(%go) <{is_stateless = true}> ({
    %1 = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
    "tf.Yield"(%1) : (tensor<2xf32>) -> ()
  }, {
    "tf.Yield"(%x) : (tensor<2xf32>) -> ()
  }) : (tensor<i1>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
