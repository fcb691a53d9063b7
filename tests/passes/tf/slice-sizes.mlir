// RUN: tensmith opt %s -tf-increase-dynamism-for-auto-jit -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: tensmith compare --check %s %t.mlir

!pair = tensor<2xi64>
!any = tensor<?x?xf32>

// CHECK: %[[START:.*]] = "tf.Cast"
// CHECK: %[[SHAPE:.*]] = "tf.Shape"(%arg0) {{.*}} -> tensor<2xi64>
// CHECK: %[[WHOLE:.*]] = "tf.Slice"(%[[SHAPE]],
// CHECK: %[[FIRST:.*]] = "tf.Slice"(%[[START]],
// CHECK: %[[REST:.*]] = "tf.Sub"(%[[WHOLE]], %[[FIRST]])
// CHECK: %[[SIZE:.*]] = "tf.ConcatV2"(%{{.*}}, %[[REST]],
// CHECK: "tf.Slice"(%arg0, %[[START]], %[[SIZE]]) {_XlaCompileTimeConstantInputs = ["size"]}
// CHECK-NEXT: "tf.Slice"(%arg0, %cst{{[_0-9]*}}, %cst{{[_0-9]*}}) :
func.func @main(%x: tensor<5x6xf32>, %y: tensor<2xf32>) -> (!any, !any) {
  %size = "tf.Const"() {value = dense<[2, -1]> : !pair} : () -> !pair
  %fixed = "tf.Const"() {value = dense<[1, 2]> : !pair} : () -> !pair
  %finite = "tf.IsFinite"(%y) : (tensor<2xf32>) -> tensor<2xi1>
  %start = "tf.Cast"(%finite) : (tensor<2xi1>) -> !pair
  %0 = "tf.Slice"(%x, %start, %size) : (tensor<5x6xf32>, !pair, !pair) -> !any
  %1 = "tf.Slice"(%x, %fixed, %size) : (tensor<5x6xf32>, !pair, !pair) -> !any
  return %0, %1 : !any, !any
}
