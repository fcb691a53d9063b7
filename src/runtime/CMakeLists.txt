find_package(Threads REQUIRED)
tensmith_library(runtime HOT LINKS Threads::Threads)
