#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/gguf/gguf.hpp"
#include "core/formats/gguf/tensor_types.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <set>

namespace shardscope::gguf {
namespace {

/// The parts of a split model are named STEM-00001-of-00003.gguf.
struct SplitName {
    std::string stem;
    std::int64_t parts = 0;

    static std::optional<SplitName> parse(std::string_view name)
    {
        constexpr std::size_t tail_size = std::string_view("-00001-of-00003.gguf").size();
        if (name.size() < tail_size) {
            return std::nullopt;
        }
        const std::string_view tail = name.substr(name.size() - tail_size);
        const std::int64_t number = parse_integer(tail.substr(1, 5)).value_or(0);
        const SplitName split{std::string(name.substr(0, name.size() - tail_size)),
                              parse_integer(tail.substr(10, 5)).value_or(0)};
        return number >= 1 && number <= split.parts && split.part(number) == name ? std::optional(split) : std::nullopt;
    }

    [[nodiscard]] std::string part(std::int64_t number) const
    {
        return fmt::format("{}-{:05}-of-{:05}.gguf", stem, number, parts);
    }
};

class Model {
public:
    explicit Model(const Location& location) : builder_("gguf", location) {}

    void add(const Location& path, const ByteSourcePtr& file, Header header)
    {
        fingerprint_.add(std::to_string(header.data_offset_bytes)).add_file(path);
        Checkpoint& checkpoint = builder_.checkpoint();
        for (Pair& pair : header.pairs) {
            if (checkpoint.root->hints.emplace("gguf.type:" + printable(pair.key), pair.type).second) {
                checkpoint.metadata.emplace_back(std::move(pair.key), std::move(pair.value));
            }
        }
        std::vector<Leaf> leaves;
        leaves.reserve(header.tensors.size());
        for (const TensorRecord& record : header.tensors) {
            leaves.push_back(leaf_of(record, file->name()));
        }
        mark_overlaps(header.tensors, leaves, file->name());
        for (std::size_t i = 0; i < leaves.size(); ++i) {
            fingerprint_.add(leaves[i].path);
            if (leaves[i].type) {
                builder_.add(std::move(leaves[i]),
                             Chunk{file, header.data_offset_bytes + header.tensors[i].offset_bytes});
            } else {
                builder_.add(std::move(leaves[i]));
            }
        }
    }

    /// Only a part knows its tensors, so one damaged leaf stands for them all and stops a job that would drop them.
    void add_lost_part(const std::string& name, const Message& why)
    {
        builder_.add(damaged({.path = escape_key(name)}, why));
    }

    void add_fault(Message sentence) { builder_.add_fault(std::move(sentence)); }

    void note(Message message, Notice::Level level = Notice::Level::Note)
    {
        add_notice(builder_.checkpoint(), std::move(message), level);
    }

    SourcePtr build() &&
    {
        builder_.checkpoint().fingerprint = fingerprint_.text();
        return std::move(builder_).build();
    }

private:
    static void mark_overlaps(const std::vector<TensorRecord>& records, std::vector<Leaf>& leaves,
                              const Message& file_name)
    {
        std::vector<std::pair<std::uint64_t, std::size_t>> starts;
        for (std::size_t i = 0; i < leaves.size(); ++i) {
            if (leaves[i].size_bytes() > 0) {
                starts.emplace_back(records[i].offset_bytes, i);
            }
        }
        std::ranges::sort(starts);
        for (std::size_t i = 1; i < starts.size(); ++i) {
            Leaf& earlier = leaves[starts[i - 1].second];
            Leaf& later = leaves[starts[i].second];
            if (starts[i - 1].first + earlier.size_bytes() > starts[i].first) {
                const Message why = say("{} is corrupt: the bytes of {} and {} overlap", file_name,
                                        quoted_name(earlier), quoted_name(later));
                mark_damaged(earlier, why);
                mark_damaged(later, why);
            }
        }
    }

    SourceBuilder builder_;
    Fingerprint fingerprint_;
};

SourcePtr open_split(const Location& folder, const SplitName& split)
{
    Model model(folder / split.part(1));
    model.note(fmt::format("The model is split over {}, which were opened together.", count_of(split.parts, "file")));
    struct Part {
        ByteSourcePtr file;
        Header header;
        Message damage;
    };
    std::vector<Part> parts(split.parts);
    for_each_file(folder, parts.size(), [&](std::size_t i) {
        auto& [file, header, damage] = parts[i];
        const auto number = static_cast<std::int64_t>(i) + 1;
        try {
            file = open_input(folder / split.part(number));
            reject_lfs_pointer(*file);
            header = read_header(*file);
            if (header.integer("split.no") != number - 1 || header.integer("split.count") != split.parts) {
                fail(ErrorKind::Corrupt, "{} is not the part that its name says; copy it again", file->name());
            }
        } catch (const Error& error) {
            damage = damage_from(error);
        }
    });
    for (std::int64_t number = 1; number <= split.parts; ++number) {
        if (Part& part = parts[number - 1]; part.damage.empty()) {
            model.add(folder / split.part(number), part.file, std::move(part.header));
        } else {
            model.add_lost_part(split.part(number), part.damage);
        }
    }
    return std::move(model).build();
}

SourcePtr open_file(const Probe& probe)
{
    if (!probe.head.starts_with(signature)) {
        return nullptr;
    }
    Header header = read_header(*probe.file);
    const std::int64_t parts = header.integer("split.count").value_or(1);
    const auto split = SplitName::parse(probe.path.name());
    // The first part is the location, so it must be there.
    if (parts > 1 && split && is_file(probe.path.parent() / split->part(1))) {
        return open_split(probe.path.parent(), *split);
    }
    Model model(probe.path);
    if (parts > 1) {
        model.note(fmt::format("This is one of {} of a split model, and only its own tensors are shown. To open them "
                               "all, put them in one folder, named like NAME-00001-of-{:05}.gguf.",
                               count_of(parts, "part"), parts),
                   Notice::Level::Warning);
        model.add_fault(
            split ? say(Cause::Missing, "{} is missing; copy or download it again",
                        (probe.path.parent() / split->part(1)))
                  : say(Cause::Missing, "{} is only one of {} of a split model", probe.path, count_of(parts, "part")));
    }
    model.add(probe.path, probe.file, std::move(header));
    return std::move(model).build();
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (!probe.is_folder()) {
        return open_file(probe);
    }
    std::set<std::string> stems;
    std::vector<std::string> models;
    for (const std::string& name : probe.names) {
        const auto split = SplitName::parse(name);
        if (name.ends_with(".gguf") && !name.starts_with('.') && (!split || stems.insert(split->stem).second)) {
            models.push_back(name);
        }
    }
    return models.size() == 1 ? open_file(Probe::of(probe.path / models.front())) : nullptr;
}

} // namespace shardscope::gguf
