#include "core/formats/open.hpp"
#include "core/model/error.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/planner.hpp"
#include "core/storage/files.hpp"
#include "core/view/tree/row_text.hpp"
#include "tests/fuzz/target.hpp"

#include <algorithm>

namespace shardscope::fuzz {

namespace fs = std::filesystem;

fs::path project_file(std::string_view relative)
{
    return fs::path(SHARDSCOPE_SOURCE_DIR) / relative;
}

namespace {

/// A file that an input stands for. The input's first byte picks it.
struct Site {
    fs::path checkpoint;
    fs::path file;
    std::string original;
};

/// What a person's first look does. Sizes are held down, since reading a lot is slow and not wrong.
void use(const fs::path& path)
{
    const SourcePtr source = open_checkpoint(path);
    const Checkpoint& checkpoint = source->checkpoint();
    const Outline outline(checkpoint);
    for (NodeId node = 0; node < std::min<std::size_t>(outline.size(), 100); ++node) {
        row_text(outline, node);
    }
    for (std::size_t i = 0; i < std::min<std::size_t>(checkpoint.leaves.size(), 100); ++i) {
        const Leaf& leaf = checkpoint.leaves[i];
        if (leaf.has_data() && leaf.damage.empty() && leaf.size_bytes() <= 1U << 20U) {
            std::vector<std::byte> bytes(leaf.size_bytes());
            try {
                source->read(i, Box::whole(leaf.type->shape), bytes);
            } catch (const Error&) {
                continue;
            }
        }
    }
    const std::array sources{&checkpoint};
    check_plan(make_plan(checkpoint, {}), sources);
}

void add_sites(std::vector<Site>& sites, const fs::path& fixture, const fs::path& copy)
{
    fs::copy(fixture, copy, fs::copy_options::recursive);
    fs::remove(copy / "expected.json");
    const auto names = list_folder(copy);
    std::vector<fs::path> files(fs::recursive_directory_iterator(copy), {});
    std::ranges::sort(files);
    for (const fs::path& file : files) {
        if (is_file(file)) {
            sites.push_back({names.size() == 1 ? copy / names.front() : copy, file, read_file(file)});
        }
    }
}

Target target_over(const std::vector<std::string>& fixtures, const fs::path& scratch)
{
    std::vector<Site> sites;
    for (const std::string& fixture : fixtures) {
        add_sites(sites, project_file("tests/" + fixture), scratch / std::to_string(sites.size()));
    }
    Target target;
    for (std::size_t i = 0; i < std::min<std::size_t>(sites.size(), 256); ++i) {
        target.seeds.push_back(static_cast<char>(i) + laid_open(sites[i].original));
    }
    target.run = [sites, last = std::size_t{0}](std::string_view input) mutable {
        if (!input.empty()) {
            write_file(sites[last].file, sites[last].original);
            last = static_cast<unsigned char>(input.front()) % sites.size();
            write_file(sites[last].file, resealed(std::string(input.substr(1)), sites[last].original));
            use(sites[last].checkpoint);
        }
    };
    return target;
}

std::vector<std::string> fixtures_of(std::initializer_list<std::string> formats)
{
    std::vector<std::string> fixtures;
    for (const std::string& format : formats) {
        for (const std::string& name : list_folder(project_file("tests/fixtures/" + format))) {
            fixtures.push_back("fixtures/" + format + "/" + name);
        }
    }
    return fixtures;
}

} // namespace

Targets file_targets()
{
    const std::map<std::string, std::vector<std::string>> families{
        {"arrays", fixtures_of({"safetensors", "numpy", "gguf"})},
        {"archive", fixtures_of({"archive"})},
        {"onnx", fixtures_of({"onnx"})},
        {"pickle", fixtures_of({"pickle"})},
        {"dcp", fixtures_of({"dcp"})},
        {"flax", fixtures_of({"flax"})},
        {"keras", {"fixtures/keras/archive", "fixtures/keras/sharded", "fixtures/keras/plain"}},
        {"native", {"golden/v1/checkpoint", "golden/v1/listing"}},
        {"orbax", fixtures_of({"orbax"})},
        {"snapshot", fixtures_of({"snapshot"})},
        {"tensorflow", fixtures_of({"tensorflow"})},
        {"torch", fixtures_of({"torch"})},
        {"ranks", fixtures_of({"deepspeed", "ranks"})}};
    Targets targets;
    for (const auto& family : families) {
        targets[family.first] = [family](const fs::path& scratch) { return target_over(family.second, scratch); };
    }
    return targets;
}

} // namespace shardscope::fuzz
