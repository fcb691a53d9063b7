// RUN: tensmith opt %s -tf-functional-to-executor-conversion -o %t.one.mlir
// RUN: FileCheck %s --check-prefix=ONE < %t.one.mlir
// RUN: tensmith opt %t.one.mlir -tf-executor-break-up-islands -o %t.many.mlir
// RUN: FileCheck %s --check-prefix=MANY < %t.many.mlir
// RUN: tensmith compare --check %s %t.one.mlir
// RUN: tensmith compare --check %s %t.many.mlir

// ONE: %[[GRAPH:.*]]:2 = tf_executor.graph
// ONE-NEXT: tf_executor.island {
// ONE-COUNT-6: "tf.
// ONE-NEXT: tf_executor.yield %{{.*}}, %arg0
// ONE: return %[[GRAPH]]#0, %[[GRAPH]]#1

// Effects follow each other, and the last is fetched although nothing reads it. A pure op waits for nothing.
// MANY: %[[HANDLE:.*]], %{{.*}} = tf_executor.island wraps "tf.VarHandleOp"
// MANY-NEXT: %[[SET:.*]] = tf_executor.island wraps "tf.AssignVariableOp"(%[[HANDLE]], %arg0)
// MANY-NEXT: tf_executor.island wraps "tf.Neg"
// MANY-NEXT: %[[ADD:.*]] = tf_executor.island(%[[SET]]) wraps "tf.AssignAddVariableOp"
// MANY-NEXT: %[[VALUE:.*]], %[[READ:.*]] = tf_executor.island(%[[ADD]]) wraps "tf.ReadVariableOp"
// MANY-NEXT: %[[LAST:.*]] = tf_executor.island(%[[READ]]) wraps "tf.AssignVariableOp"
// MANY-NEXT: tf_executor.fetch %[[VALUE]], %arg0, %[[LAST]]
!handle = tensor<!tf_type.resource<tensor<3xf32>>>
func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> !handle
  "tf.AssignVariableOp"(%v, %x) : (!handle, tensor<3xf32>) -> ()
  %n = "tf.Neg"(%y) : (tensor<3xf32>) -> tensor<3xf32>
  "tf.AssignAddVariableOp"(%v, %n) : (!handle, tensor<3xf32>) -> ()
  %r = "tf.ReadVariableOp"(%v) : (!handle) -> tensor<3xf32>
  "tf.AssignVariableOp"(%v, %y) : (!handle, tensor<3xf32>) -> ()
  return %r, %x : tensor<3xf32>, tensor<3xf32>
}
