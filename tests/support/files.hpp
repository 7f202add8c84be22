#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope::test {

/// A new folder that is removed with this object.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }
    std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

/// A file of the source tree, such as "tests/fixtures/x".
std::filesystem::path project_file(std::string_view relative);

std::string read_file(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, std::string_view bytes);
void flip_bit(const std::filesystem::path& file, std::size_t offset_bytes);

/// Sorted names in `folder`, hidden ones included.
std::vector<std::string> names_in(const std::filesystem::path& folder);

/// The one entry of `folder` whose name starts with `prefix`.
std::filesystem::path file_starting_with(const std::filesystem::path& folder, std::string_view prefix);

} // namespace shardscope::test
