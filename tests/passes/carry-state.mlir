// RUN: tensmith opt %s --carry-state --lower-for-execution | FileCheck %s

// Only @total changes, so @step becomes a constant. The composite leaves its decomposition.
// CHECK-NOT: hub.variable
// CHECK: func.func @main(%arg0: tensor<2xf32> {hub.carried_by = 1 : i64, hub.names = ["total"]})
// CHECK-NEXT: %[[STEP:.*]] = hub.constant dense<3.000000e+00>
// CHECK-NEXT: %[[NEW:.*]] = hub.map Add %arg0, %[[STEP]]
// CHECK-NEXT: return %arg0, %[[NEW]]

!t = tensor<2xf32>

module attributes {hub.initializer = @init} {
  hub.variable @total : !t
  hub.variable @step : tensor<*xf32>
  func.func private @init() {
    %three = hub.constant dense<3.0> : !t -> !t
    hub.assign @step = %three : !t
    return
  }
  func.func @main() -> !t {
    %old = hub.read @total : !t
    %step = hub.read @step : tensor<*xf32>
    %new = hub.composite(%old, %step) attributes {source_op = "ADD_N", options = {}} : (!t, tensor<*xf32>) -> tensor<*xf32> {
    ^bb0(%a: !t, %b: tensor<*xf32>):
      %sum = hub.map Add %a, %b : (!t, tensor<*xf32>) -> tensor<*xf32>
      hub.yield %sum : tensor<*xf32>
    }
    hub.assign @total = %new : tensor<*xf32>
    return %old : !t
  }
}
