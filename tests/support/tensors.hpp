#pragma once

#include "core/formats/source.hpp"
#include "core/plan/recipe.hpp"
#include "core/run/job.hpp"

#include <algorithm>

namespace shardscope::test {

/// Bytes in which no short run repeats, so that a misplaced element shows.
std::vector<std::byte> noise(std::size_t size_bytes, std::uint64_t seed = 1);

/// `box` of a dense tensor, taken element by element: the slow, plain way.
std::vector<std::byte> slice_of(std::span<const std::byte> whole, const TensorType& type, const Box& box);

/// From command-line words: recipe_of({"--skip", "optimizer", "--ranks", "4"}).
Recipe recipe_of(const std::vector<std::string>& words);

/// Plans, runs, and opens the result.
SourcePtr run_recipe(const SourcePtr& source, const std::filesystem::path& destination,
                     const std::vector<std::string>& words = {}, const JobOptions& options = {});

template <typename T>
std::vector<T> values_of(const Source& source, std::string_view path)
{
    const std::vector<std::byte> bytes = source.read(path);
    std::vector<T> values(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin());
    return values;
}

template <typename T>
std::span<const std::byte> view_of(const std::vector<T>& values)
{
    return std::as_bytes(std::span(values));
}

} // namespace shardscope::test
