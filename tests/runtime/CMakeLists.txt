tensmith_unit_tests(runtime LINKS tensmith-runtime)

# The pool alone, compiled again with ThreadSanitizer, which goes with no other sanitizer.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_executable(pool-stress races/PoolStress.cpp "${PROJECT_SOURCE_DIR}/src/runtime/ThreadPool.cpp"
                             "${PROJECT_SOURCE_DIR}/src/runtime/carried/Pool.cpp")
  target_compile_options(pool-stress PRIVATE -fsanitize=thread -gline-tables-only)
  target_link_options(pool-stress PRIVATE -fsanitize=thread)
  add_test(NAME pool-races COMMAND pool-stress)
  add_test(NAME pool-races-are-seen COMMAND pool-stress --race)
  set_tests_properties(pool-races pool-races-are-seen PROPERTIES LABELS slow ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
  set_tests_properties(pool-races-are-seen PROPERTIES PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
endif()
