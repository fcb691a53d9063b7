tensmith_library(import PCH hub SOURCES *.cpp */*.cpp LINKS tensmith-tfl tensmith-tf tensmith-stablehlo tensmith-reference
                 tensmith-keras tensmith-tensorflow)
