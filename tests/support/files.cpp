#include "tests/support/files.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace shardscope::test {

namespace fs = std::filesystem;

Scratch::Scratch()
{
    std::string name = fs::temp_directory_path() / "shardscope-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
        throw std::runtime_error("cannot create " + name);
    }
    path_ = name;
}

Scratch::~Scratch()
{
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

fs::path project_file(std::string_view relative)
{
    return fs::path(SHARDSCOPE_SOURCE_DIR) / relative;
}

std::string read_file(const fs::path& file)
{
    const std::ifstream in(file, std::ios::binary);
    if (!in) {
        throw std::runtime_error("cannot read " + file.string());
    }
    std::ostringstream bytes;
    bytes << in.rdbuf();
    return bytes.str();
}

void write_file(const fs::path& file, std::string_view bytes)
{
    fs::create_directories(file.parent_path());
    if (!(std::ofstream(file, std::ios::binary) << bytes)) {
        throw std::runtime_error("cannot write " + file.string());
    }
}

void flip_bit(const fs::path& file, std::size_t offset_bytes)
{
    std::string bytes = read_file(file);
    bytes.at(offset_bytes) ^= 1;
    write_file(file, bytes);
}

std::vector<std::string> names_in(const fs::path& folder)
{
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder)) {
        names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
}

fs::path file_starting_with(const fs::path& folder, std::string_view prefix)
{
    auto names = names_in(folder);
    std::erase_if(names, [&](const std::string& name) { return !name.starts_with(prefix); });
    if (names.size() != 1) {
        throw std::runtime_error("not exactly one file starts with " + std::string(prefix));
    }
    return folder / names.front();
}

} // namespace shardscope::test
