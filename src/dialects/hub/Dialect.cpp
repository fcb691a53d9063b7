#include "dialects/hub/Dialect.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Quant/IR/Quant.h>
#include <mlir/IR/DialectImplementation.h>

#include "dialects/hub/Dialect.cpp.inc"
#include "dialects/hub/Enums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/hub/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/hub/Attributes.cpp.inc"

void tensmith::hub::HubDialect::initialize() {
  addTypes<StringType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/hub/Attributes.cpp.inc"
      >();
  addCoreOps();
  addSearchOps();
  addRecurrentOps();
  addRoutineOps();
}
