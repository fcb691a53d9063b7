// The twin of while-loop-outline.mlir. It has no loop, so the pass leaves it alone.
// RUN: tensmith opt %s -tfl-while-loop-outline | FileCheck %s
// CHECK-COUNT-3: tfl.mul
// CHECK-NOT: func.func
!x = tensor<2xf32>
func.func @main(%x: !x, %factor: !x) -> !x {
  %0 = tfl.mul %x, %factor {fused_activation_function = "NONE"} : !x
  %1 = tfl.mul %0, %factor {fused_activation_function = "NONE"} : !x
  %2 = tfl.mul %1, %factor {fused_activation_function = "NONE"} : !x
  return %2 : !x
}
