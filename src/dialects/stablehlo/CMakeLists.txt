tensmith_library(stablehlo PCH hub LINKS tensmith-hub)
