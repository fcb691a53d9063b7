tensmith_library(passes PCH hub SOURCES "*.cpp" "*/*.cpp" LINKS tensmith-reference tensmith-tf)
