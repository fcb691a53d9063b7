tensmith_library(passes PCH hub SOURCES "*.cpp" "*/*.cpp" LINKS tensmith-import tensmith-reference tensmith-tf)
