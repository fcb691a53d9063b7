tensmith_library(export PCH hub SOURCES *.cpp */*.cpp LINKS tensmith-import tensmith-passes)
