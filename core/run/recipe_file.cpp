#include "core/run/recipe_file.hpp"

#include "core/model/address.hpp"
#include "core/model/fail.hpp"
#include "core/plan/spelling/recipe_json.hpp"
#include "core/run/addresses.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

#include <fstream>

namespace shardscope {

namespace {

constexpr std::uint64_t max_recipe_bytes = std::uint64_t{64} << 20U;

/// A pipe has no size, and can be read only once.
std::string read_piped_recipe(const std::filesystem::path& file)
{
    std::ifstream pipe(file, std::ios::binary);
    if (!pipe) {
        fail(ErrorKind::Io, "the pipe {} cannot be opened", Location(file));
    }
    std::string text;
    for (char c = 0; text.size() <= max_recipe_bytes && pipe.get(c);) {
        text += c;
    }
    return read_all(*owned_bytes(file_name(file.string()), std::move(text)), max_recipe_bytes);
}

} // namespace

Recipe load_recipe(const std::filesystem::path& file)
{
    std::error_code absent;
    const bool is_pipe = std::filesystem::is_fifo(file, absent);
    if (!is_pipe && !is_file(file)) {
        fail(ErrorKind::NotFound, "the recipe file {} does not exist; check the {}", Location(file),
             is_address(file.native()) ? "address" : "path");
    }
    const std::string text = is_pipe ? read_piped_recipe(file) : read_all(*open_input(file), max_recipe_bytes);
    return with_context(Location(file), [&] { return with_credentials_aside(recipe_from_json(text)); });
}

void save_recipe(const Recipe& recipe, const std::filesystem::path& file)
{
    if (is_file(file) && open_input(file)->size_bytes() > 0) {
        try {
            load_recipe(file);
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::Io) {
                throw;
            }
            fail(ErrorKind::Usage, "{} exists and is not a recipe, so it was not replaced; choose another name",
                 Location(file));
        }
    }
    replace_file(file, recipe_to_json(recipe));
}

} // namespace shardscope
