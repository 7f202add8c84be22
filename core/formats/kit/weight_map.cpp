#include "core/formats/kit/weight_map.hpp"

#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/kit/shard_names.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

#include <set>
#include <unordered_map>
#include <unordered_set>

namespace shardscope {
namespace {

/// Puts a checkpoint together from the leaves of its shard files.
class ShardJoiner {
public:
    ShardJoiner(const Location& first_file, const std::string& format, const OpenPart& open_part)
        : first_file_(first_file), folder_(folder_of(first_file)), open_part_(open_part), builder_(format, folder_)
    {
    }

    SourceBuilder& builder() { return builder_; }
    Fingerprint& fingerprint() { return fingerprint_; }
    Checkpoint& checkpoint() { return builder_.checkpoint(); }

    /// Opens the files side by side where that helps. Their leaves are still to be added.
    void open_all(const std::vector<std::string>& files)
    {
        std::vector<std::pair<Location, Part*>> fresh;
        for (const std::string& file : files) {
            if (const auto [entry, is_new] = parts_.try_emplace(file); is_new) {
                fresh.emplace_back(member_path(folder_, file), &entry->second);
            }
        }
        for_each_file(folder_, fresh.size(), [&](std::size_t i) {
            try {
                fresh[i].second->source = open_part_(fresh[i].first);
            } catch (const Error& error) {
                fresh[i].second->damage = damage_from(error);
            }
        });
        for (const auto& [path, part] : fresh) {
            if (part->source) {
                take_in(*part);
            }
        }
    }

    /// Empty if the file has opened.
    const Message& damage_of_file(const std::string& file) const { return parts_.at(file).damage; }

    void add_listed(const std::string& path, const std::string& file)
    {
        Part& part = parts_.at(file);
        paths_.insert(path);
        if (const auto found = part.leaves.find(path); found != part.leaves.end()) {
            add(part, found->second);
            part.leaves.erase(found);
        } else {
            builder_.add(damaged({.path = path}, part.source ? say("{} lacks it, although {} says that it is there",
                                                                   folder_ / file, first_file_.name())
                                                             : part.damage));
        }
    }

    struct Rest {
        std::vector<Message> added;
        /// Leaves whose path another file has given already.
        std::vector<Message> repeated;
    };

    /// Adds the leaves of the opened files that have not been listed.
    Rest add_rest()
    {
        Rest rest;
        for (auto& [file, part] : parts_) {
            for (std::size_t i = 0; part.source && i < part.source->checkpoint().leaves.size(); ++i) {
                const Leaf& leaf = part.source->checkpoint().leaves[i];
                if (!part.leaves.contains(leaf.path) || std::holds_alternative<EmptyContainer>(leaf.value)) {
                    continue;
                }
                const bool is_new = paths_.insert(leaf.path).second;
                (is_new ? rest.added : rest.repeated).push_back(say("{} in {}", named(leaf), file));
                if (is_new) {
                    add(part, i);
                }
            }
        }
        return rest;
    }

    SourcePtr build() &&
    {
        checkpoint().fingerprint = fingerprint_.text();
        checkpoint().files = {first_file_.name()};
        for (const auto& [file, part] : parts_) {
            if (file != first_file_.name()) {
                checkpoint().files.push_back(file);
            }
        }
        return std::move(builder_).build();
    }

private:
    struct Part {
        SourcePtr source;
        Message damage;
        /// The positions of the leaves that have not been added yet.
        std::unordered_map<std::string_view, std::size_t> leaves;
        std::unordered_map<std::string, std::string> first_tied;
    };

    void take_in(Part& part)
    {
        const Checkpoint& opened = part.source->checkpoint();
        for (const Leaf& leaf : opened.leaves) {
            part.leaves.emplace(leaf.path, part.leaves.size());
        }
        fingerprint_.add(opened.fingerprint);
        lacks_checksums_ = lacks_checksums_ || !opened.has_checksums;
        checkpoint().has_checksums = !lacks_checksums_;
        std::ranges::copy_if(opened.metadata, std::back_inserter(checkpoint().metadata),
                             [&](const auto& pair) { return metadata_keys_.insert(pair.first).second; });
        for (const Message& fault : part.source->file_faults(false, {})) {
            builder_.add_fault(fault);
        }
    }

    void add(Part& part, std::size_t position)
    {
        Leaf leaf = part.source->checkpoint().leaves[position];
        // The index has its own order, so another of the tied tensors may come first.
        const auto [first, is_first] = part.first_tied.try_emplace(leaf.tied_to.value_or(leaf.path), leaf.path);
        leaf.tied_to = is_first ? std::nullopt : std::optional(first->second);
        builder_.add(std::move(leaf), [source = part.source, position] { return source->stored(position); });
    }

    Location first_file_;
    Location folder_;
    const OpenPart& open_part_;
    SourceBuilder builder_;
    Fingerprint fingerprint_;
    std::map<std::string, Part> parts_;
    std::unordered_set<std::string> paths_;
    std::set<std::string> metadata_keys_;
    bool lacks_checksums_ = false;
};

Message first_few(const std::vector<Message>& items)
{
    constexpr std::size_t most_named = 5;
    return listed(std::span(items).first(std::min(items.size(), most_named)), items.size());
}

SourcePtr open_shard_set(const Probe& folder, const ShardName& shard, const std::string& format,
                         const OpenPart& open_part)
{
    // Some count from 0, and then end either at the count or before it.
    const std::int64_t first = folder.holds(shard.with_number(0)) ? 0 : 1;
    const std::int64_t last =
        first == 0 && !folder.holds(shard.with_number(shard.count)) ? shard.count - 1 : shard.count;
    ShardJoiner joiner(folder.path / shard.with_number(first), format, open_part);
    std::vector<std::string> files;
    for (std::int64_t number = first; number <= last; ++number) {
        if (!folder.holds(shard.with_number(number))) {
            fail(Cause::Missing, "{} is missing, and the shards' index is missing too; copy them",
                 folder.path / shard.with_number(number));
        }
        files.push_back(shard.with_number(number));
    }
    joiner.open_all(files);
    for (const std::string& file : files) {
        require_undamaged(joiner.damage_of_file(file));
    }
    if (const auto rest = joiner.add_rest(); !rest.repeated.empty()) {
        fail(Cause::Missing,
             "{}: several shard files hold the same tensor, such as {}, and their index is missing; copy the "
             "*.index.json file too",
             folder.path, rest.repeated.front());
    }
    add_notice(joiner.checkpoint(), say("{} has no index, so all its {} were opened together.", folder.path,
                                        count_of(last - first + 1, "shard file")));
    joiner.builder().add_fault(say(Cause::Missing,
                                   "the index of the shards in {} is missing, so Hugging Face's libraries will not "
                                   "load them; a restore writes a new one",
                                   folder.path));
    return std::move(joiner).build();
}

} // namespace

bool is_weight_map(const Probe& probe)
{
    return probe.head.find('\0') == std::string::npos && probe.head.find("\"weight_map\"") != std::string::npos;
}

SourcePtr open_weight_map(const Location& index, const std::string& format, const OpenPart& open_part,
                          std::string (*path_of_name)(std::string_view))
{
    const auto index_file = open_input(index);
    reject_lfs_pointer(*index_file);
    const std::string text = read_all(*index_file, max_weight_map_bytes);
    std::vector<std::pair<std::string, std::string>> files_by_name;
    interpret_json(index, [&] {
        const Json json = parse_json(text);
        const Json& map = json.at("weight_map");
        for (const std::string& name : json_keys_in_order(text, "weight_map")) {
            files_by_name.emplace_back(name, map.at(name).get<std::string>());
        }
    });

    ShardJoiner joiner(index, format, open_part);
    joiner.fingerprint().add(text);
    std::vector<std::string> files(files_by_name.size());
    std::ranges::transform(files_by_name, files.begin(), [](const auto& pair) { return pair.second; });
    joiner.open_all(files);
    for (const auto& [name, file] : files_by_name) {
        joiner.add_listed(path_of_name(name), file);
    }
    const auto [added, repeated] = joiner.add_rest();
    if (!added.empty()) {
        add_notice(joiner.checkpoint(),
                   say("{} does not list all that its shards hold; also opened {}.", index.name(), first_few(added)));
    }
    if (!repeated.empty()) {
        add_notice(
            joiner.checkpoint(),
            say(Cause::Unsupported,
                "Left out {}, since {} takes each from another file; transformers loads whichever it reads last.",
                first_few(repeated), index.name()),
            Notice::Level::Warning);
    }
    return std::move(joiner).build();
}

SourcePtr open_other_shards(const Probe& folder, std::string_view extension, const std::string& format,
                            const OpenPart& open_part)
{
    std::vector<std::string> indexes;
    std::map<std::string, std::string> sets;
    for (const std::string& name : folder.names) {
        if (is_index_name(name, extension)) {
            indexes.push_back(name);
        } else if (const auto shard = ShardName::parse(name); shard && name.ends_with(extension)) {
            sets.try_emplace(shard->with_number(0), name);
        }
    }
    std::vector<std::string> choices = indexes;
    for (const auto& set : indexes.empty() ? sets : decltype(sets){}) {
        choices.push_back(set.second);
    }
    if (choices.size() > 1) {
        fail(ErrorKind::Usage, "{} holds {}, such as {} and {}; {}", folder.path,
             count_of(choices.size(), "checkpoint"), choices[0], choices[1],
             indexes.empty() ? "move all but one away" : "name the one to open");
    }
    if (choices.empty()) {
        return nullptr;
    }
    return indexes.empty() ? open_shard_set(folder, *ShardName::parse(choices.front()), format, open_part)
                           : open_weight_map(folder.path / indexes.front(), format, open_part);
}

} // namespace shardscope
