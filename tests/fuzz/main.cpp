// One libFuzzer program for all targets. tests/fuzz/run sets SHARDSCOPE_FUZZ_TARGET and SHARDSCOPE_FUZZ_WORK, a folder
// whose `corpus` gets the seeds.

#include "core/model/error.hpp"
#include "tests/fuzz/target.hpp"

#include <fstream>
#include <iostream>
#include <sstream>

namespace shardscope::fuzz {

std::string read_file(const std::filesystem::path& file)
{
    std::ostringstream bytes;
    bytes << std::ifstream(file, std::ios::binary).rdbuf();
    return bytes.str();
}

void write_file(const std::filesystem::path& file, std::string_view bytes)
{
    std::filesystem::remove(file); // ext4 flushes a file that is truncated and written again.
    std::ofstream(file, std::ios::binary) << bytes;
}

namespace {

Target chosen_target()
{
    Targets targets = file_targets();
    targets.merge(text_targets());
    targets.merge(remote_targets());
    const char* name = std::getenv("SHARDSCOPE_FUZZ_TARGET");
    const char* work = std::getenv("SHARDSCOPE_FUZZ_WORK");
    if (name == nullptr || work == nullptr) {
        for (const auto& [known, make] : targets) {
            std::cout << known << '\n';
        }
        std::exit(0);
    }
    const std::filesystem::path folder = work;
    std::filesystem::remove_all(folder / "scratch");
    std::filesystem::create_directories(folder / "scratch");
    std::filesystem::create_directories(folder / "corpus");
    Target target = targets.at(name)(folder / "scratch");
    for (std::size_t i = 0; i < target.seeds.size(); ++i) {
        write_file(folder / "corpus" / ("seed-" + std::to_string(i)), target.seeds[i]);
    }
    return target;
}

const Target& target()
{
    static const Target chosen = chosen_target();
    return chosen;
}

} // namespace
} // namespace shardscope::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/)
{
    shardscope::fuzz::target();
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size)
{
    try {
        shardscope::fuzz::target().run({data, size});
    } catch (const shardscope::Error&) { // NOLINT(bugprone-empty-catch): a refusal is the right answer.
    }
    return 0;
}

#ifndef SHARDSCOPE_LIBFUZZER
int main(int argc, char** argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; ++i) {
        const std::string input = shardscope::fuzz::read_file(argv[i]);
        LLVMFuzzerTestOneInput(input.data(), input.size());
    }
}
#endif
