// RUN: tensmith opt %s --write-lists-in-place --clean --fold --clean | FileCheck %s

!i = tensor<1xi32>
!v = tensor<2xi32>
!list = tensor<?x3xf32>

// CHECK-LABEL: @inside
// CHECK-NOT: hub.{{dynamic_slice|gather}}
// CHECK: hub.update_slice
// CHECK: return {{.*}} : tensor<4x3xf32>
func.func @inside(%list0: tensor<4x3xf32>, %item: tensor<1x3xf32>) -> !list {
  %zero = hub.constant dense<0> : !i -> !i
  %one = hub.constant dense<1> : !i -> !i
  %gap = hub.constant dense<1> : !i -> !i
  %all = hub.constant dense<-1> : !i -> !i
  %limit = hub.constant dense<4> : !i -> !i
  %origin = hub.constant dense<0> : !v -> !v
  %rest = hub.constant dense<-1> : !v -> !v
  %out:2 = hub.while(%zero, %list0) : (!i, tensor<4x3xf32>) -> (!i, !list) {
  ^test(%t: !i, %list: !list):
    %more = hub.map Less %t, %limit : (!i, !i) -> tensor<1xi1>
    hub.yield %more : tensor<1xi1>
  }, {
  ^body(%t: !i, %list: !list):
    %size = hub.concat %t, %all {axis = 0} : (!i, !i) -> !v
    %head = hub.dynamic_slice %list, %origin, %size : (!list, !v, !v) -> !list
    %after = hub.map Add %t, %gap : (!i, !i) -> !i
    %start = hub.concat %after, %zero {axis = 0} : (!i, !i) -> !v
    %tail = hub.dynamic_slice %list, %start, %rest : (!list, !v, !v) -> !list
    %next = hub.concat %head, %item, %tail {axis = 0} : (!list, tensor<1x3xf32>, !list) -> !list
    %t1 = hub.map Add %t, %one : (!i, !i) -> !i
    hub.yield %t1, %next : !i, !list
  }
  return %out#1 : !list
}

// update_slice would clamp the fifth index, so a gather checks it first.
// CHECK-LABEL: @past_the_end
// CHECK: hub.gather
// CHECK: hub.update_slice
func.func @past_the_end(%list0: tensor<4x3xf32>, %item: tensor<1x3xf32>) -> !list {
  %zero = hub.constant dense<0> : !i -> !i
  %one = hub.constant dense<1> : !i -> !i
  %gap = hub.constant dense<1> : !i -> !i
  %all = hub.constant dense<-1> : !i -> !i
  %limit = hub.constant dense<5> : !i -> !i
  %origin = hub.constant dense<0> : !v -> !v
  %rest = hub.constant dense<-1> : !v -> !v
  %out:2 = hub.while(%zero, %list0) : (!i, tensor<4x3xf32>) -> (!i, !list) {
  ^test(%t: !i, %list: !list):
    %more = hub.map Less %t, %limit : (!i, !i) -> tensor<1xi1>
    hub.yield %more : tensor<1xi1>
  }, {
  ^body(%t: !i, %list: !list):
    %size = hub.concat %t, %all {axis = 0} : (!i, !i) -> !v
    %head = hub.dynamic_slice %list, %origin, %size : (!list, !v, !v) -> !list
    %after = hub.map Add %t, %gap : (!i, !i) -> !i
    %start = hub.concat %after, %zero {axis = 0} : (!i, !i) -> !v
    %tail = hub.dynamic_slice %list, %start, %rest : (!list, !v, !v) -> !list
    %next = hub.concat %head, %item, %tail {axis = 0} : (!list, tensor<1x3xf32>, !list) -> !list
    %t1 = hub.map Add %t, %one : (!i, !i) -> !i
    hub.yield %t1, %next : !i, !list
  }
  return %out#1 : !list
}

// CHECK-LABEL: @insertion
// CHECK-NOT: hub.update_slice
// CHECK: return {{.*}} : tensor<?x3xf32>
func.func @insertion(%list0: tensor<4x3xf32>, %item: tensor<1x3xf32>) -> !list {
  %zero = hub.constant dense<0> : !i -> !i
  %one = hub.constant dense<1> : !i -> !i
  %gap = hub.constant dense<0> : !i -> !i
  %all = hub.constant dense<-1> : !i -> !i
  %limit = hub.constant dense<4> : !i -> !i
  %origin = hub.constant dense<0> : !v -> !v
  %rest = hub.constant dense<-1> : !v -> !v
  %out:2 = hub.while(%zero, %list0) : (!i, tensor<4x3xf32>) -> (!i, !list) {
  ^test(%t: !i, %list: !list):
    %more = hub.map Less %t, %limit : (!i, !i) -> tensor<1xi1>
    hub.yield %more : tensor<1xi1>
  }, {
  ^body(%t: !i, %list: !list):
    %size = hub.concat %t, %all {axis = 0} : (!i, !i) -> !v
    %head = hub.dynamic_slice %list, %origin, %size : (!list, !v, !v) -> !list
    %after = hub.map Add %t, %gap : (!i, !i) -> !i
    %start = hub.concat %after, %zero {axis = 0} : (!i, !i) -> !v
    %tail = hub.dynamic_slice %list, %start, %rest : (!list, !v, !v) -> !list
    %next = hub.concat %head, %item, %tail {axis = 0} : (!list, tensor<1x3xf32>, !list) -> !list
    %t1 = hub.map Add %t, %one : (!i, !i) -> !i
    hub.yield %t1, %next : !i, !list
  }
  return %out#1 : !list
}
