# The build for fuzzing, in which the layers that read or write a model are instrumented. The rest compiles as it always does.

option(TENSMITH_FUZZ "Build tensmith-fuzz with libFuzzer, ASan and UBSan" OFF)
set(TENSMITH_FUZZ_FOLDERS "src/(support|dialects|formats|reference|import|passes|export|driver)"
    CACHE STRING "A pattern for the folders that are instrumented")

# LLVM's libraries are not instrumented, so they would hand out memory that its headers have poisoned.
set(TENSMITH_FUZZ_FLAGS
    -fsanitize=address,undefined -fno-sanitize=vptr,function,object-size -fsanitize-address-use-after-return=never
    -fsanitize-coverage=inline-8bit-counters,pc-table -gline-tables-only -fno-omit-frame-pointer -UNDEBUG
    -D_GLIBCXX_ASSERTIONS -D__asan_poison_memory_region=__asan_unpoison_memory_region -Wno-error)

# tensmith_sanitizers(<variable>) sets the variable to the flags that instrument the current folder, if any do.
function(tensmith_sanitizers result)
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  set(flags)
  if(TENSMITH_FUZZ AND folder MATCHES "^(${TENSMITH_FUZZ_FOLDERS})")
    set(flags ${TENSMITH_FUZZ_FLAGS})
    # Checking each use of a pointer doubles the code. It pays where pointers are made from a file's offsets.
    if(NOT folder MATCHES "^src/(support|formats|dialects/tfl)")
      list(APPEND flags -fno-sanitize=null,alignment,pointer-overflow)
    endif()
  endif()
  set(${result} ${flags} PARENT_SCOPE)
endfunction()
