#pragma once

#include "core/formats/open.hpp"
#include "tests/formats/fixture.hpp"
#include "tests/support/files.hpp"

#include <stdexcept>

namespace shardscope::test {

/// A fixture's folder, copied so that a test can damage it.
class FixtureCopy {
public:
    /// `name` may also be a folder inside a fixture.
    explicit FixtureCopy(std::string_view name)
    {
        std::filesystem::copy(project_file("tests/fixtures") / name, path(), std::filesystem::copy_options::recursive);
    }

    [[nodiscard]] const std::filesystem::path& path() const { return scratch_.path(); }

    std::filesystem::path operator/(std::string_view name) const { return scratch_ / name; }
    [[nodiscard]] SourcePtr open(std::string_view name = {}) const { return open_checkpoint(scratch_ / name); }

    /// Replaces the first `from` in one of its files, which must have it.
    void replace(std::string_view file, std::string_view from, std::string_view to) const
    {
        std::string bytes = read_file(path() / file);
        const std::size_t at = bytes.find(from);
        if (at == std::string::npos) {
            throw std::logic_error("the fixture lacks the text to replace");
        }
        write_file(path() / file, bytes.replace(at, from.size(), to));
    }

private:
    Scratch scratch_;
};

inline const Leaf& leaf_at(const SourcePtr& source, std::string_view path)
{
    return source->checkpoint().leaves[source->checkpoint().find(path)];
}

/// Those that start with `prefix`, in order, with spaces between.
inline std::string paths_in(const Checkpoint& checkpoint, std::string_view prefix = {})
{
    std::string paths;
    for (const Leaf& leaf : checkpoint.leaves) {
        if (leaf.path.starts_with(prefix)) {
            paths += (paths.empty() ? "" : " ") + leaf.path;
        }
    }
    return paths;
}

/// As plain JSON; empty if there is no such key.
inline std::string metadata_at(const SourcePtr& source, std::string_view key)
{
    for (const auto& [name, value] : source->checkpoint().metadata) {
        if (name == key) {
            return plain_json(value);
        }
    }
    return {};
}

} // namespace shardscope::test
