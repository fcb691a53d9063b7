tensmith_library(loader PCH hub LINKS tensmith-hub tensmith-runtime ${CMAKE_DL_LIBS})
