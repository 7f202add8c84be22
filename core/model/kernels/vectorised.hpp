#pragma once

/// Compiles a function with and without AVX2, and has the loader pick one, which is too early for ThreadSanitizer.
/// Clang fails to link the templates that only such a function uses.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SHARDSCOPE_VECTORISED __attribute__((target_clones("avx2", "default")))
/// The same for a loop of std::fma.
#define SHARDSCOPE_FUSING __attribute__((target_clones("fma", "default")))
#else
#define SHARDSCOPE_VECTORISED
#define SHARDSCOPE_FUSING
#endif
