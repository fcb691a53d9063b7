# The client with our headers. The tests build it with TensorFlow's too, and link that with both libraries.
file(GLOB sources CONFIGURE_DEPENDS "*.c")
add_executable(tensorflow-client ${sources})
target_link_libraries(tensorflow-client PRIVATE libtensmith_tf)
