# For Clang. Any finding ends the program.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
add_compile_options(-fsanitize=${SHARDSCOPE_SANITIZE} -fno-sanitize-recover=all -w)
add_link_options(-fsanitize=${SHARDSCOPE_SANITIZE})
