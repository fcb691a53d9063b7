// Generated code only: this file is slow to compile.
#include "dialects/hub/RoutineOps.h"

#define GET_OP_CLASSES
#include "dialects/hub/RoutineOps.cpp.inc"

void tensmith::hub::HubDialect::addRoutineOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/hub/RoutineOps.cpp.inc"
      >();
}
