#include "core/run/write/carrying.hpp"

#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/run/write/packaging.hpp"
#include "core/steps/tracker.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"

#include <algorithm>

namespace shardscope {
namespace {

bool takes_companions(const Plan& plan, const Location& destination)
{
    return package_of(plan, destination) ||
           (output_format(plan.target.format).carry != nullptr && !writes_one_file(plan, destination));
}

Message some_files(std::span<const std::string> names)
{
    constexpr std::size_t most_named = 50;
    const auto shown = names.first(std::min(names.size(), most_named));
    return listed(std::vector<Message>(shown.begin(), shown.end()), names.size());
}

bool have_same_bytes(const ByteSource& a, const ByteSource& b)
{
    return a.size_bytes() == b.size_bytes() && digest_of(a) == digest_of(b);
}

void add_kept(const Location& folder, const std::string& name, CarriedFiles& kept)
{
    if (is_file(folder / name)) {
        kept.files.emplace_back(name, open_input(folder / name));
    } else if (is_folder(folder / name)) {
        for (const std::string& inner : list_folder(folder / name)) {
            add_kept(folder, fmt::format("{}/{}", name, inner), kept);
        }
    }
}

} // namespace

bool writes_one_file(const Plan& plan, const Location& destination)
{
    const OutputFormat& format = output_format(plan.target.format);
    return format.is_one_file != nullptr && !package_of(plan, destination) &&
           format.is_one_file(plan.target, destination.empty() ? destination : resolved_path(destination));
}

CarriedFiles plan_carrying(const Plan& plan, const Neighbours& source, const Location& destination)
{
    if (plan.target.format == same_format) {
        // Its writer copies all that the step holds.
        return {.notices = plan.target.step ? place_of(*plan.target.step, destination).notices : std::vector<Notice>()};
    }
    CarriedFiles carried;
    if (const auto package = package_of(plan, destination)) {
        carried = packaged_files(*package, plan);
    } else if (takes_companions(plan, destination)) {
        carried = output_format(plan.target.format).carry(plan.target, source, plan.recipe.max_shard_bytes);
        if (!source.is_adapter) {
            keep_config_in_step(carried, plan);
        }
    } else if (!source.companions.empty()) {
        carried.notices.push_back(
            {source.is_shared ? Notice::Level::Note : Notice::Level::Warning,
             say("left behind in {}: {}; only a folder written with {} takes them along", source.folder,
                 some_files(source.companions), option_name("to", "safetensors"))});
    }
    if (takes_companions(plan, destination)) {
        keep_companions_in_step(carried, plan);
    }
    if (!source.others.empty()) {
        carried.notices.insert(carried.notices.begin(), {Notice::Level::Note, say("left behind beside the weights: {}",
                                                                                  some_files(source.others))});
    }
    return carried;
}

void require_no_companion_lost(const Plan& plan, const Location& destination)
{
    if (!takes_companions(plan, destination)) {
        return;
    }
    const auto coming = plan_carrying(plan, neighbours_of(plan.sources.at(0).location), destination).files;
    for (const std::string& name : companions_in(destination)) {
        if (std::ranges::none_of(coming, [&](const auto& file) { return file.first == name; })) {
            fail(ErrorKind::Usage,
                 "{} will not be overwritten, because its '{}' would be lost; move that file, or choose another "
                 "destination",
                 destination, name);
        }
    }
}

CarriedFiles plan_keeping(const Plan& plan, const CarriedFiles& carried, const Location& destination)
{
    CarriedFiles kept;
    if (!takes_companions(plan, destination) || !is_folder(destination)) {
        return kept;
    }
    add_kept(destination, std::string(replaced_files_folder), kept);
    for (const auto& [name, bytes] : carried.files) {
        const ByteSourcePtr old = is_file(destination / name) ? open_input(destination / name) : nullptr;
        if (!old || have_same_bytes(*old, *bytes)) {
            continue;
        }
        std::string aside;
        for (int number = 1; aside.empty() || examine(destination / aside); ++number) {
            aside = fmt::format("{}/{}.{}", replaced_files_folder, name, number);
        }
        kept.files.emplace_back(aside, old);
        kept.notices.push_back(
            {Notice::Level::Warning, say("{} differs from the one that replaces it, so it is kept as {}",
                                         destination / name, destination / aside)});
    }
    return kept;
}

void write_carried(const CarriedFiles& carried, const Location& folder, const std::function<void()>& poll)
{
    for (const auto& [name, bytes] : carried.files) {
        if (const Location parent = (folder / name).parent(); !is_folder(parent)) {
            create_folder(parent);
        }
        write_copy(folder / name, *bytes, poll);
    }
}

} // namespace shardscope
