#pragma once

/// Compiles a function once for each width of vector, and picks one when the program starts. ThreadSanitizer is not
/// ready that early.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SHARDSCOPE_VECTORISED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define SHARDSCOPE_VECTORISED
#endif
