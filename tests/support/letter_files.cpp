#include "tests/support/letter_files.hpp"

#include "core/model/text.hpp"
#include "tests/support/files.hpp"

#include <fmt/core.h>

namespace shardscope::test {

void write_letters(const std::filesystem::path& file, const std::vector<Letters>& tensors)
{
    std::vector<std::string> members;
    std::string data;
    for (const Letters& tensor : tensors) {
        members.push_back(fmt::format(R"("{}":{{"dtype":"U8","shape":{},"data_offsets":[{},{}]}})", tensor.name,
                                      describe(tensor.shape), data.size(), data.size() + tensor.elements.size()));
        data += tensor.elements;
    }
    const std::string header = "{" + join(members, ",") + "}";
    const std::uint64_t size = header.size();
    write_file(file, std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data);
}

std::string letters_of(const Source& source, std::string_view path, const std::optional<Box>& box)
{
    const std::vector<std::byte> bytes = source.read(path, box);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

} // namespace shardscope::test
