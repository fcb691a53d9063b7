tensmith_tablegen(tf-ods Types.td TypeDialect.h.inc=dialect-decls TypeDialect.cpp.inc=dialect-defs
                  Types.h.inc=typedef-decls Types.cpp.inc=typedef-defs Attributes.h.inc=attrdef-decls
                  Attributes.cpp.inc=attrdef-defs)
tensmith_library(tf PCH hub SOURCES *.cpp */*.cpp AFTER tf-ods LINKS tensmith-hub)
