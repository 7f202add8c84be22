#include "core/formats/tensorflow/bundle.hpp"
#include "core/formats/tensorflow/sorted_table.hpp"
#include "core/formats/tensorflow/tensorflow.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <set>

namespace shardscope::tensorflow {
namespace {

SourcePtr open_bundle(const Location& index, const Location& location, std::string note = {})
{
    SourceBuilder builder("tensorflow", location);
    read_bundle(index, builder);
    if (!note.empty()) {
        add_notice(builder.checkpoint(), std::move(note));
    }
    return std::move(builder).build();
}

/// PREFIX.data-00000-of-00002
bool is_data_name(const Location& name)
{
    std::string extension = name.extension();
    std::ranges::replace_if(extension, [](char c) { return c >= '0' && c <= '9'; }, '0');
    return extension == ".data-00000-of-00000";
}

bool is_saved_model_name(std::string_view name)
{
    return name == "saved_model.pb" || name == "saved_model.pbtxt";
}

/// Whether `file` is an index, or was one before it was damaged.
bool is_index(const Location& file)
{
    if (has_table_footer(*open_input(file))) {
        return true;
    }
    return file.extension() == ".index" && std::ranges::any_of(list_folder(folder_of(file)), [&](const Location& name) {
               return is_data_name(name) && name.stem() == file.stem();
           });
}

SourcePtr open_from_part(const Location& part)
{
    const Location index = part.with_extension(".index");
    if (!is_file(index)) {
        fail(Cause::Unfinished, "{} is missing, so {} is of an unfinished save or copy; copy the index too", index,
             part.name());
    }
    return open_bundle(
        index, index,
        fmt::format("{} is one file of the checkpoint {}, which was opened whole.", part.name(), part.stem()));
}

SourcePtr open_saved_model(const Location& folder)
{
    const Location index = folder / "variables" / "variables.index";
    if (!is_file(index)) {
        fail(Cause::Missing,
             "{} is missing: the SavedModel is frozen, with its weights in the graph, or was not "
             "copied whole",
             index);
    }
    return open_bundle(index, folder, "Only the variables of the SavedModel are read, not its graph or assets.");
}

SourcePtr open_current(const Location& folder)
{
    const std::vector<Location> prefixes = listed_prefixes(folder);
    if (prefixes.empty()) {
        return nullptr;
    }
    const Location index = index_of(prefixes.back());
    if (!is_file(index)) {
        fail(Cause::Missing, "{} is missing, although {} names it; copy it again, or open another .index file", index,
             (folder / "checkpoint"));
    }
    return open_bundle(index, index,
                       fmt::format("Opened {}, which the file 'checkpoint' names as the current one{}.",
                                   prefixes.back().name(),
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
    std::set<std::string> stems;
    Location part;
    for (const std::string& name : folder.names) {
        if (!name.starts_with('.') && is_data_name(name)) {
            part = folder.path / name;
            stems.insert(part.stem());
        }
    }
    std::vector<Location> indexes;
    for (const std::string& name : folder.names) {
        const Location file = folder.path / name;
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
    const std::string name = probe.path.name();
    if (is_data_name(name) || (name.ends_with(".meta") && is_file(probe.path.with_extension(".index")))) {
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
