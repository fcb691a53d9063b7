// Generated code only: this file is slow to compile.
#include "dialects/hub/RecurrentOps.h"

#define GET_OP_CLASSES
#include "dialects/hub/RecurrentOps.cpp.inc"

void tensmith::hub::HubDialect::addRecurrentOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/hub/RecurrentOps.cpp.inc"
      >();
}
