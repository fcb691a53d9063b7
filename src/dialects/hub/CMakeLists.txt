tensmith_tablegen(hub-base-ods Base.td Dialect.h.inc=dialect-decls Dialect.cpp.inc=dialect-defs Enums.h.inc=enum-decls
                  Enums.cpp.inc=enum-defs Types.h.inc=typedef-decls Types.cpp.inc=typedef-defs
                  Attributes.h.inc=attrdef-decls Attributes.cpp.inc=attrdef-defs)
set(generated hub-base-ods)
# Each group of ops has its own header, so that a change to a rare op rebuilds only the code that names it.
foreach(group Core Search Recurrent Routine)
  tensmith_tablegen(hub-${group}-ods ${group}Ops.td ${group}Ops.h.inc=op-decls ${group}Ops.cpp.inc=op-defs)
  list(APPEND generated hub-${group}-ods)
endforeach()

tensmith_precompile(hub Precompiled.h hub-base-ods hub-Core-ods)
tensmith_library(hub PCH hub AFTER ${generated} LINKS tensmith-support ${TENSMITH_MLIR})
