#include "core/formats/tensorflow/bundle.hpp"
#include "core/formats/tensorflow/sorted_table.hpp"
#include "core/formats/tensorflow/tensorflow.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/input_file.hpp"

#include <algorithm>
#include <set>

namespace shardscope::tensorflow {
namespace {

namespace fs = std::filesystem;

SourcePtr open_bundle(const fs::path& index, const fs::path& location, std::string note = {})
{
    SourceBuilder builder("tensorflow", location);
    read_bundle(index, builder);
    if (!note.empty()) {
        builder.checkpoint().notes.push_back(std::move(note));
    }
    return std::move(builder).build();
}

/// PREFIX.data-00000-of-00002
bool is_data_name(const fs::path& name)
{
    std::string extension = name.extension();
    std::ranges::replace_if(extension, [](char c) { return c >= '0' && c <= '9'; }, '0');
    return extension == ".data-00000-of-00000";
}

bool is_saved_model_name(const fs::path& name)
{
    return name == "saved_model.pb" || name == "saved_model.pbtxt";
}

/// Whether `file` is an index, or was one before it was damaged.
bool is_index(const fs::path& file)
{
    if (has_table_footer(*open_input(file))) {
        return true;
    }
    return file.extension() == ".index" && std::ranges::any_of(list_folder(folder_of(file)), [&](const fs::path& name) {
               return is_data_name(name) && name.stem() == file.stem();
           });
}

SourcePtr open_from_part(const fs::path& part)
{
    const fs::path index = fs::path(part).replace_extension(".index");
    if (!is_file(index)) {
        fail(ErrorKind::Corrupt, "{} is missing, so {} is of an unfinished save or copy; copy the index too",
             index.string(), part.filename().string());
    }
    return open_bundle(index, index,
                       fmt::format("{} is one file of the checkpoint {}, which was opened whole.",
                                   part.filename().string(), part.stem().string()));
}

SourcePtr open_saved_model(const fs::path& folder)
{
    const fs::path index = folder / "variables" / "variables.index";
    if (!is_file(index)) {
        fail(ErrorKind::Corrupt,
             "{} is missing: the SavedModel is frozen, with its weights in the graph, or was not "
             "copied whole",
             index.string());
    }
    return open_bundle(index, folder, "Only the variables of the SavedModel are read, not its graph or assets.");
}

SourcePtr open_current(const fs::path& folder)
{
    const std::vector<fs::path> prefixes = listed_prefixes(folder);
    if (prefixes.empty()) {
        return nullptr;
    }
    const fs::path index = index_of(prefixes.back());
    if (!is_file(index)) {
        fail(ErrorKind::Corrupt, "{} is missing, although {} names it; copy it again, or open another .index file",
             index.string(), (folder / "checkpoint").string());
    }
    return open_bundle(index, index,
                       fmt::format("Opened {}, which the file 'checkpoint' names as the current one{}.",
                                   prefixes.back().filename().string(),
                                   prefixes.size() > 1 ? fmt::format(" of {}", prefixes.size()) : ""));
}

SourcePtr open_folder(const Probe& folder)
{
    if (std::ranges::any_of(folder.names, is_saved_model_name)) {
        return open_saved_model(folder.path);
    }
    if (SourcePtr current = open_current(folder.path)) {
        return current;
    }
    std::set<fs::path> stems;
    fs::path part;
    for (const std::string& name : folder.names) {
        if (!name.starts_with('.') && is_data_name(name)) {
            part = folder.path / name;
            stems.insert(part.stem());
        }
    }
    std::vector<fs::path> indexes;
    for (const std::string& name : folder.names) {
        const fs::path file = folder.path / name;
        if (!name.starts_with('.') && name.ends_with(".index") && is_file(file) &&
            (stems.contains(file.stem()) || has_table_footer(*open_input(file)))) {
            indexes.push_back(file);
        }
    }
    if (indexes.size() == 1) {
        return open_bundle(indexes.front(), indexes.front());
    }
    return indexes.empty() && !part.empty() ? open_from_part(part) : nullptr;
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (probe.is_folder()) {
        return open_folder(probe);
    }
    const fs::path name = probe.path.filename();
    if (is_data_name(name) ||
        (name.extension() == ".meta" && is_file(index_of(probe.path.parent_path() / name.stem())))) {
        return open_from_part(probe.path);
    }
    if (is_saved_model_name(name)) {
        return open_saved_model(folder_of(probe.path));
    }
    if (is_index(probe.path)) {
        return open_bundle(probe.path, probe.path);
    }
    return name == "checkpoint" ? open_current(folder_of(probe.path)) : nullptr;
}

} // namespace shardscope::tensorflow
