// RUN: tensmith opt %s --split-input-file --verify-diagnostics

func.func @arity(%x: tensor<f32>) {
  // expected-error @+1 {{it has 1 input, but needs 2}}
  %0 = "tf.AddV2"(%x) : (tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @lists(%x: tensor<f32>) {
  // expected-error @+1 {{3 inputs do not make 2 lists of one length}}
  %0 = "tf.DynamicStitch"(%x, %x, %x) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @required(%x: tensor<*xf32>) {
  // expected-error @+1 {{it needs the attribute 'strides'}}
  %0 = "tf.Conv2D"(%x, %x) {padding = "SAME"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return
}

// -----
func.func @kind(%x: tensor<*xf32>) {
  // expected-error @+1 {{its attribute 'squeeze_dims' must be a list of ints}}
  %0 = "tf.Squeeze"(%x) <{squeeze_dims = ["0"]}> : (tensor<*xf32>) -> tensor<*xf32>
  return
}

// -----
func.func @constant() {
  // expected-error @+1 {{its value has the type tensor<2xi32>, but its result tensor<3xi32>}}
  %0 = "tf.Const"() {value = dense<1> : tensor<2xi32>} : () -> tensor<3xi32>
  return
}

// -----
// expected-error @+1 {{unknown TensorFlow type 'text'}}
func.func private @type(tensor<!tf_type.text>)

// -----
func.func @yields(%p: tensor<i1>) {
  // expected-error @+1 {{its region 1 must yield 1 values, but yields 0}}
  %0 = "tf.IfRegion"(%p) ({ "tf.Yield"(%p) : (tensor<i1>) -> () }, { "tf.Yield"() : () -> () }) : (tensor<i1>) -> tensor<i1>
  return
}

// -----
func.func @bare() {
  // expected-error @+1 {{it holds only nodes, so tf.NoOp must be in an island}}
  tf_executor.graph { "tf.NoOp"() : () -> () }
  return
}

// -----
func.func @outside() {
  // expected-error @+1 {{it must be directly in a tf_executor.graph}}
  %0 = tf_executor.island {}
  return
}

// -----
func.func @token() {
  tf_executor.graph {
    // expected-error @+1 {{its token must go to one tf_executor.NextIteration.Sink}}
    %0:3 = tf_executor.NextIteration.Source : tensor<f32>
  }
  return
}
