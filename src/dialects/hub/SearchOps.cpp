// Generated code only: this file is slow to compile.
#include "dialects/hub/SearchOps.h"

#define GET_OP_CLASSES
#include "dialects/hub/SearchOps.cpp.inc"

void tensmith::hub::HubDialect::addSearchOps() {
  addOperations<
#define GET_OP_LIST
#include "dialects/hub/SearchOps.cpp.inc"
      >();
}
