tensmith_tablegen(tfl-ods Ops.td Dialect.h.inc=dialect-decls Dialect.cpp.inc=dialect-defs Types.h.inc=typedef-decls
                  Types.cpp.inc=typedef-defs Ops.h.inc=op-decls Ops.cpp.inc=op-defs)
tensmith_flatc(tfl-schema Options.fbs Options_bfbs_generated.h --bfbs-gen-embed)
tensmith_library(tfl PCH hub AFTER tfl-ods tfl-schema LINKS tensmith-hub ${TENSMITH_FLATBUFFERS_LIBRARY})
