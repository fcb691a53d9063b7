tensmith_protos(protos)
tensmith_library(tensorflow PCH hub LINKS tensmith-tf tensmith-protos)
