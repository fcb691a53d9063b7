// Generated code only: this file is slow to compile.
#include "dialects/hub/CoreOps.h"

#define GET_OP_CLASSES
#include "dialects/hub/CoreOps.cpp.inc"

void tensmith::hub::HubDialect::addCoreOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/hub/CoreOps.cpp.inc"
      >();
}
