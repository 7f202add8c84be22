#pragma once

#include "core/model/error.hpp"

#include <fmt/core.h>

#include <utility>

namespace shardscope {

template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> sentence, Args&&... args)
{
    throw Error(kind, fmt::format(sentence, std::forward<Args>(args)...));
}

/// Runs `body`, and puts "`context`: " before the sentence of any Error that it throws.
template <typename Body>
decltype(auto) with_context(std::string_view context, Body&& body)
{
    try {
        return std::forward<Body>(body)();
    } catch (const Error& error) {
        fail(error.kind(), "{}: {}", context, error.what());
    }
}

} // namespace shardscope
