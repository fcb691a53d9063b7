// RUN: tensmith opt %s --recognize-activations --clean | FileCheck %s

!t = tensor<64xf32>
!s = tensor<f32>

// CHECK-LABEL: @gelu
// CHECK-NEXT: hub.map Gelu %arg0
// CHECK-NEXT: return
func.func @gelu(%x: !t) -> !t {
  %half = hub.constant dense<0.5> : !s -> !s
  %one = hub.constant dense<1.0> : !s -> !s
  %root = hub.constant dense<1.41421356> : !s -> !s
  %a = hub.map Div %x, %root : (!t, !s) -> !t
  %b = hub.map Erf %a : (!t) -> !t
  %c = hub.map Add %b, %one : (!t, !s) -> !t
  %d = hub.map Mul %x, %c : (!t, !t) -> !t
  %e = hub.map Mul %d, %half : (!t, !s) -> !t
  return %e : !t
}

// CHECK-LABEL: @gelu_by_erfc
// CHECK-NEXT: hub.map Gelu %arg0
// CHECK-NEXT: return
func.func @gelu_by_erfc(%x: !t) -> !t {
  %half = hub.constant dense<0.5> : !s -> !s
  %root = hub.constant dense<0.70710678> : !s -> !s
  %a = hub.map Neg %x : (!t) -> !t
  %b = hub.map Mul %a, %root : (!t, !s) -> !t
  %c = hub.map Erfc %b : (!t) -> !t
  %d = hub.map Mul %half, %x : (!s, !t) -> !t
  %e = hub.map Mul %d, %c : (!t, !t) -> !t
  return %e : !t
}

// CHECK-LABEL: @gelu_by_tanh
// CHECK-NEXT: hub.map GeluTanh %arg0
// CHECK-NEXT: return
func.func @gelu_by_tanh(%x: !t) -> !t {
  %half = hub.constant dense<0.5> : !s -> !s
  %one = hub.constant dense<1.0> : !s -> !s
  %cubic = hub.constant dense<0.044715> : !s -> !s
  %k = hub.constant dense<0.7978845608> : !s -> !s
  %a = hub.map Square %x : (!t) -> !t
  %b = hub.map Mul %a, %cubic : (!t, !s) -> !t
  %c = hub.map Add %b, %one : (!t, !s) -> !t
  %d = hub.map Mul %x, %k : (!t, !s) -> !t
  %e = hub.map Mul %d, %c : (!t, !t) -> !t
  %f = hub.map Tanh %e : (!t) -> !t
  %g = hub.map Mul %f, %half : (!t, !s) -> !t
  %h = hub.map Add %half, %g : (!s, !t) -> !t
  %i = hub.map Mul %h, %x : (!t, !t) -> !t
  return %i : !t
}

// CHECK-LABEL: @another_cubic
// CHECK: hub.map Tanh
func.func @another_cubic(%x: !t) -> !t {
  %half = hub.constant dense<0.5> : !s -> !s
  %one = hub.constant dense<1.0> : !s -> !s
  %cubic = hub.constant dense<0.0447> : !s -> !s
  %k = hub.constant dense<0.7978845608> : !s -> !s
  %a = hub.map Square %x : (!t) -> !t
  %b = hub.map Mul %a, %cubic : (!t, !s) -> !t
  %c = hub.map Add %b, %one : (!t, !s) -> !t
  %d = hub.map Mul %x, %k : (!t, !s) -> !t
  %e = hub.map Mul %d, %c : (!t, !t) -> !t
  %f = hub.map Tanh %e : (!t) -> !t
  %g = hub.map Mul %f, %half : (!t, !s) -> !t
  %h = hub.map Add %half, %g : (!s, !t) -> !t
  %i = hub.map Mul %h, %x : (!t, !t) -> !t
  return %i : !t
}

// The model's sixth is not quite one, so the difference remains as a factor.
// CHECK-LABEL: @hard_swish
// CHECK-NEXT: hub.map HardSwish %arg0
// CHECK-NEXT: hub.constant dense<1.00002
func.func @hard_swish(%x: !t) -> !t {
  %zero = hub.constant dense<0.0> : !s -> !s
  %three = hub.constant dense<3.0> : !s -> !s
  %six = hub.constant dense<6.0> : !s -> !s
  %sixth = hub.constant dense<0.16667> : !s -> !s
  %a = hub.map Add %x, %three : (!t, !s) -> !t
  %b = hub.map Clamp %a, %zero, %six : (!t, !s, !s) -> !t
  %c = hub.map Mul %x, %b : (!t, !t) -> !t
  %d = hub.map Mul %c, %sixth : (!t, !s) -> !t
  return %d : !t
}

// CHECK-LABEL: @a_gate_on_something_else
// CHECK: hub.map Clamp
func.func @a_gate_on_something_else(%x: !t, %y: !t) -> !t {
  %zero = hub.constant dense<0.0> : !s -> !s
  %three = hub.constant dense<3.0> : !s -> !s
  %six = hub.constant dense<6.0> : !s -> !s
  %a = hub.map Add %x, %three : (!t, !s) -> !t
  %b = hub.map Clamp %a, %zero, %six : (!t, !s, !s) -> !t
  %c = hub.map Mul %y, %b : (!t, !t) -> !t
  return %c : !t
}
