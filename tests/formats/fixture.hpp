#pragma once

#include "core/formats/source.hpp"
#include "core/model/json.hpp"

#include <filesystem>

namespace shardscope::test {

/// A checkpoint under tests/fixtures that a real framework wrote, with what that framework says it holds.
class Fixture {
public:
    /// Such as "torch/views".
    static std::vector<std::string> names();

    explicit Fixture(const std::string& name);

    [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
    [[nodiscard]] const Json& expected() const { return *expected_; }

    /// What to point at, in a copy of its folder.
    [[nodiscard]] std::filesystem::path start(const std::filesystem::path& copy) const;

    /// The fixture itself, or a copy of its folder.
    [[nodiscard]] SourcePtr open() const { return open(folder_); }
    [[nodiscard]] SourcePtr open(const std::filesystem::path& copy) const;

    /// The first way in which `source` differs from what is expected; empty if there is none.
    [[nodiscard]] std::string difference(const Source& source, bool with_shards) const;

private:
    std::filesystem::path folder_;
    std::shared_ptr<const Json> expected_;
};

} // namespace shardscope::test
