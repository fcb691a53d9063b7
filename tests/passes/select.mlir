// RUN: tensmith opt %s --select | FileCheck %s --check-prefix=DEFAULT
// RUN: tensmith opt %s --select='signature=outer outputs=middle,result0,image' | FileCheck %s --check-prefix=CHOSEN
// RUN: not tensmith opt %s --select='signature=other' 2>&1 | FileCheck %s --check-prefix=SIGNATURE
// RUN: not tensmith opt %s --select='outputs=z' 2>&1 | FileCheck %s --check-prefix=OUTPUT
// RUN: not tensmith opt %s --select='signature=endless' 2>&1 | FileCheck %s --check-prefix=RECURSION

// DEFAULT: func.func @inner
// DEFAULT-NOT: func.func

// CHOSEN-NOT: @inner
// CHOSEN: func.func @outer{{.*}}["middle"]{{.*}}["score", "out:0"]{{.*}}["image"]
// CHOSEN-NEXT: %[[A:.*]] = hub.map Exp %arg0
// CHOSEN-NEXT: %[[B:.*]] = hub.map Exp %[[A]]
// CHOSEN-NEXT: return %[[A]], %[[B]], %arg0

// SIGNATURE: the model has no signature 'other'; it has 'inner', 'outer', 'endless'
// OUTPUT: 'inner' has no output or tensor named 'z'; its outputs are 'y'
// RECURSION: the function 'endless' calls itself

!t = tensor<f32>

module attributes {hub.default_entry = @inner} {
  func.func @inner(%x: !t) -> (!t {hub.names = ["y"]}) {
    %y = hub.map Exp %x : (!t) -> !t
    return %y : !t
  }
  func.func @outer(%x: !t {hub.names = ["image"]}) -> (!t {hub.names = ["score", "out:0"]}) {
    %a = call @inner(%x) : (!t) -> !t
    %b = hub.label %a {label = "middle"} : (!t) -> !t
    %c = call @inner(%b) : (!t) -> !t
    return %c : !t
  }
  func.func @endless() {
    call @endless() : () -> ()
    return
  }
}
