tensmith_library(export PCH hub SOURCES *.cpp */*.cpp LINKS tensmith-tensorflow tensmith-import tensmith-passes)
