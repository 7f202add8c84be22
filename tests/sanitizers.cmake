# For Clang. Any finding ends the program.
# Tests take less time to run than to optimise, unlike fuzzing.
set(level -O0)
if(SHARDSCOPE_SANITIZE MATCHES fuzzer)
    set(level -O1)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "${level} -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
add_compile_options(-fsanitize=${SHARDSCOPE_SANITIZE} -fno-sanitize-recover=all -w)
add_link_options(-fsanitize=${SHARDSCOPE_SANITIZE})
