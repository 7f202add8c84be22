#include "tests/support/tensors.hpp"

#include "core/formats/open.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/plan_file.hpp"

#include <random>

namespace shardscope::test {

std::vector<std::byte> noise(std::size_t size_bytes, std::uint64_t seed)
{
    std::mt19937_64 engine(seed);
    std::vector<std::uint64_t> words(size_bytes / 8 + 1);
    std::ranges::generate(words, std::ref(engine));
    const auto bytes = view_of(words).first(size_bytes);
    return {bytes.begin(), bytes.end()};
}

std::vector<std::byte> slice_of(std::span<const std::byte> whole, const TensorType& type, const Box& box)
{
    const std::size_t item = item_bytes(type.dtype);
    std::vector<std::byte> slice;
    for (std::int64_t i = 0; i < box.element_count(); ++i) {
        std::int64_t position = 0;
        std::int64_t stride = 1;
        std::int64_t rest = i;
        for (std::size_t d = box.dimensions(); d-- > 0;) {
            position += (box.offset[d] + rest % box.shape[d]) * stride;
            rest /= box.shape[d];
            stride *= type.shape[d];
        }
        const auto element = whole.subspan(position * item, item);
        slice.insert(slice.end(), element.begin(), element.end());
    }
    return slice;
}

Recipe recipe_of(const std::vector<std::string>& words)
{
    Recipe recipe;
    for (std::size_t i = 0; i < words.size(); ++i) {
        const std::string name = words[i].substr(2);
        const bool is_flag = i + 1 == words.size() || words[i + 1].starts_with("--");
        apply_option(recipe, name, is_flag ? "true" : words[++i]);
    }
    return recipe;
}

SourcePtr run_recipe(const SourcePtr& source, const std::filesystem::path& destination,
                     const std::vector<std::string>& words, const JobOptions& options)
{
    const Recipe recipe = recipe_of(words);
    const auto sources = with_further_sources(source, recipe);
    run_job(make_plan(checkpoints_of(sources), recipe), sources, destination, options);
    return open_checkpoint(destination);
}

} // namespace shardscope::test
