#pragma once

#include "core/model/say.hpp"

#include <utility>

namespace shardscope {

/// Io for what the system refused, Unsupported, and otherwise Corrupt.
ErrorKind kind_of(Cause cause);

/// Throws what say() makes of the sentence.
template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> sentence, const Args&... args)
{
    throw Error(say(sentence, args...), kind);
}

template <typename... Args>
[[noreturn]] void fail(Cause cause, fmt::format_string<const Args&...> sentence, const Args&... args)
{
    throw Error(say(cause, sentence, args...), kind_of(cause));
}

/// Runs `body`, and puts "`context`: " before the sentence of any Error that it throws.
template <typename Context, typename Body>
decltype(auto) with_context(const Context& context, Body&& body)
{
    try {
        return std::forward<Body>(body)();
    } catch (const Error& error) {
        fail(error.kind(), "{}: {}", context, error);
    }
}

} // namespace shardscope
