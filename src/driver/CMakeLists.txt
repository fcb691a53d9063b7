tensmith_library(driver PCH hub SOURCES */*.cpp LINKS tensmith-savedmodel tensmith-tflite tensmith-import tensmith-passes
                 tensmith-export tensmith-reference tensmith-codegen tensmith-loader)
# The cache knows a build of the compiler by this note.
target_link_options(tensmith-driver INTERFACE LINKER:--build-id=sha1)
