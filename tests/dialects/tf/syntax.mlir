// RUN: tensmith opt %s | tensmith opt | FileCheck %s
// RUN: tensmith opt %s --mlir-print-op-generic --mlir-print-debuginfo | tensmith opt | FileCheck %s
// RUN: tensmith opt %s --emit-bytecode | tensmith opt | FileCheck %s

!handle = tensor<!tf_type.resource<tensor<2x?xf32>>>
#any = #tf_type.shape<*>

// CHECK-LABEL: @types
// CHECK-SAME: tensor<2x!tf_type.string>, {{.*}}tensor<!tf_type.quint16>, {{.*}}!tf_type.resource<tensor<2x?xf32>>
// CHECK-SAME: tensor<!tf_type.variant>, %arg4: tensor<3xf32>
func.func @types(%a: tensor<2x!tf_type.string>, %b: tensor<!tf_type.quint16>, %c: !handle,
                 %d: tensor<!tf_type.variant>, %e: tensor<3x!tf_type.f32ref>) {
  // CHECK: "tf.Mine"() {a = #tf_type.shape<*>, b = #tf_type.shape<>, c = #tf_type.shape<?x0x3>,
  // CHECK-SAME: d = #tf_type.func<@types, {n = 1 : i64}>, e = #tf_type.placeholder<"T">}
  "tf.Mine"() {a = #any, b = #tf_type.shape<>, c = #tf_type.shape<?x0x3>, d = #tf_type.func<@types, {n = 1}>,
               e = #tf_type.placeholder<"T">} : () -> ()
  // CHECK: %cst = "tf.Const"() <{value = #tf_type<tensor_proto : "0x7466"> : tensor<!tf_type.qint8>}> {device = "/CPU:0"}
  %0 = "tf.Const"() <{value = #tf_type<tensor_proto : "0x7466"> : tensor<!tf_type.qint8>}> {device = "/CPU:0"}
      : () -> tensor<!tf_type.qint8>
  // CHECK: %values, %indices = "tf.TopKV2"
  %k = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %1:2 = "tf.TopKV2"(%e, %k) : (tensor<3x!tf_type.f32ref>, tensor<i32>) -> (tensor<1xf32>, tensor<1xi32>)
  return
}

// CHECK-LABEL: @nodes
func.func @nodes(%x: tensor<2xf32>, %p: tensor<i1>, %i: tensor<i32>) -> tensor<*xf32> {
  %r = tf_executor.graph {
    // CHECK: %outputs, %control = tf_executor.island wraps "tf.Neg"(%arg0) : (tensor<2xf32>) -> tensor<2xf32>
    %a, %c = tf_executor.island {
      %n = "tf.Neg"(%x) : (tensor<2xf32>) -> tensor<2xf32> loc("same")
      tf_executor.yield %n : tensor<2xf32>
    } loc("same")
    // CHECK: tf_executor.island(%control) {
    // CHECK-NEXT: tf_executor.yield
    %empty = tf_executor.island(%c) {}
    // CHECK: %falseOutput, %trueOutput, %{{.*}} = tf_executor.Switch %outputs, %arg1, %control : tensor<2xf32> {T = f32}
    %f, %t, %sc = tf_executor.Switch %a, %p, %c : tensor<2xf32> {T = f32}
    // CHECK: tf_executor._SwitchN %outputs, %arg2 of 3 (%control) : tensor<2xf32>
    %n:4 = tf_executor._SwitchN %a, %i of 3 (%c) : tensor<2xf32>
    // CHECK: tf_executor.Merge %falseOutput, %trueOutput, %control : tensor<2xf32>
    %m:3 = tf_executor.Merge %f, %t, %c : tensor<2xf32>
    // CHECK: tf_executor.Merge {{.*}} : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<*xf32>, tensor<i32>, !tf_executor.control)
    %all:3 = tf_executor.Merge %n#0, %n#1, %n#2 : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> (tensor<*xf32>, tensor<i32>, !tf_executor.control)
    // CHECK: tf_executor.Enter {{.*}} frame "a/b" parallel_iterations 3 constant : tensor<*xf32>
    %e:2 = tf_executor.Enter %all#0 frame "a/b" parallel_iterations 3 constant : tensor<*xf32>
    // CHECK: %token, {{.*}} = tf_executor.NextIteration.Source : tensor<*xf32>
    %s:3 = tf_executor.NextIteration.Source : tensor<*xf32>
    // CHECK: tf_executor.NextIteration.Sink [%token] {{.*}}, %control : tensor<*xf32>
    tf_executor.NextIteration.Sink [%s#1] %e#0, %c : tensor<*xf32>
    // CHECK: tf_executor.LoopCond %arg1 : tensor<i1>
    %l:2 = tf_executor.LoopCond %p : (tensor<i1>) -> (tensor<i1>, !tf_executor.control)
    // CHECK: tf_executor.ControlTrigger %control, %
    %trigger = tf_executor.ControlTrigger %c, %empty
    // CHECK: tf_executor.Exit {{.*}} : tensor<*xf32>
    %out:2 = tf_executor.Exit %e#0 : tensor<*xf32>
    // CHECK: tf_executor.fetch {{.*}} : tensor<*xf32>, !tf_executor.control
    tf_executor.fetch %out#0, %trigger : tensor<*xf32>, !tf_executor.control
  }
  return %r : tensor<*xf32>
}
