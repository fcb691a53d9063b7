find_library(TENSMITH_SNAPPY snappy REQUIRED)
tensmith_protos(saved-protos)
target_link_libraries(tensmith-saved-protos PUBLIC tensmith-protos)
tensmith_library(savedmodel PCH hub LINKS tensmith-tensorflow tensmith-saved-protos ${TENSMITH_SNAPPY})
