#pragma once

#include "core/formats/open.hpp"
#include "tests/formats/fixture.hpp"
#include "tests/support/files.hpp"

namespace shardscope::test {

/// A fixture's folder, copied so that a test can damage it.
class FixtureCopy {
public:
    explicit FixtureCopy(const std::string& name)
    {
        std::filesystem::copy(Fixture(name).folder(), scratch_.path(), std::filesystem::copy_options::recursive);
    }

    std::filesystem::path operator/(std::string_view name) const { return scratch_ / name; }
    [[nodiscard]] SourcePtr open(std::string_view name = {}) const { return open_checkpoint(scratch_ / name); }

private:
    Scratch scratch_;
};

inline const Leaf& leaf_at(const SourcePtr& source, std::string_view path)
{
    return source->checkpoint().leaves[source->checkpoint().find(path)];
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
