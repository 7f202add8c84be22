#include "core/formats/table.hpp"
#include "core/model/address.hpp"
#include "core/python/bindings.hpp"
#include "core/storage/output_file.hpp"
#include "core/storage/staging.hpp"
#include "core/storage/stores.hpp"

#include <algorithm>

/// What a Run does to its folder in a bucket, where Python's own functions do not reach. Each call sees it afresh.
namespace shardscope::python {
namespace {

using namespace nb::literals;

Location afresh(const std::filesystem::path& address)
{
    forget_listings();
    return address;
}

std::string native_marker()
{
    return output_format("hdf5").marker({}, {}, std::nullopt);
}

/// Its marker goes first, so that no part of it passes for the whole.
void remove_step(const Location& step)
{
    step.store().remove(step / native_marker());
    step.store().remove(step);
}

/// File by file, whatever they hold. The copy appears whole or not at all.
void copy_step(const Location& step, const Location& place)
{
    const std::vector<StoreEntry> files = step.store().list_all(step).value_or(std::vector<StoreEntry>());
    if (files.empty()) {
        return;
    }
    const bool has_marker = std::ranges::count(files, native_marker(), &StoreEntry::name) > 0;
    const auto staging = place.store().stage(place, {has_marker ? native_marker() : files.front().name});
    for (const StoreEntry& file : files) {
        write_copy(staging->path() / file.name, *open_input(step / file.name, file), {});
    }
    staging->seal();
    staging->publish(false);
}

} // namespace

PathOrAddress to_path(const std::string& text)
{
    return is_address(text) ? PathOrAddress(to_text(text)) : PathOrAddress(std::filesystem::path(text));
}

void bind_buckets(nb::module_& module)
{
    using Address = const std::filesystem::path&;
    const auto released = nb::call_guard<nb::gil_scoped_release>();
    module.attr("NATIVE_MARKER") = native_marker();
    module.def("is_address", [](Address path) { return is_address(path.native()); }, "path"_a);
    module.def(
        "require_writable",
        [](Address folder) {
            const Location location = folder;
            location.store().check_publishing(location, true);
        },
        "folder"_a, released);
    module.def(
        "names_in",
        [](Address folder) {
            const auto names = is_folder(afresh(folder)) ? list_folder(folder) : std::vector<std::string>();
            return std::vector<std::filesystem::path>(names.begin(), names.end());
        },
        "folder"_a, released);
    module.def(
        "is_unpublished",
        [](Address folder) {
            const Location location = afresh(folder);
            return location.store().is_unpublished(location);
        },
        "folder"_a, released);
    module.def(
        "read_note",
        [](Address file) {
            const ByteSourcePtr bytes = open_input(afresh(file));
            return bytes->read_string(0, std::min<std::uint64_t>(bytes->size_bytes(), 256));
        },
        "file"_a, released);
    module.def(
        "write_note", [](Address file, const std::string& text) { replace_file(afresh(file), text); }, "file"_a,
        "text"_a, released);
    module.def("remove_note", [](Address file) { Location(file).store().remove(file); }, "file"_a, released);
    module.def("remove_step", [](Address step) { remove_step(step); }, "step"_a, released);
    module.def(
        "copy_step", [](Address step, Address place) { copy_step(afresh(step), place); }, "step"_a, "place"_a,
        released);
    module.def(
        "clear_after_save", [](Address step) { std::ignore = afresh(step).store().stage(step, {native_marker()}); },
        "step"_a, released);
}

} // namespace shardscope::python
