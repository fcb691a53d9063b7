tensmith_compat_library(tf EXPORTS "TF_*")
