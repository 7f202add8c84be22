#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/step/step.hpp"
#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/steps/tracker.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"

#include <algorithm>
#include <deque>

namespace shardscope::step {
namespace {

constexpr std::uint64_t max_edited_companion_bytes = std::uint64_t{1} << 20U;
/// Links can lead in a circle.
constexpr int max_companion_depth = 16;

Location step_folder_in(const Location& path, const StepContents& step)
{
    const std::string subfolder = place_of(step, path).subfolder;
    return subfolder.empty() ? path : path / subfolder;
}

/// Hands each member's leaves to the writer of its format, and copies all that does not change.
class StepWriter final : public CheckpointWriter {
public:
    StepWriter(const Checkpoint& target, const Location& path, const WriterContext& context)
        : target_(target), step_(*target.step), path_(path), folder_(step_folder_in(path, step_)), poll_(context.poll),
          places_(target.leaves.size())
    {
        create_folder(folder_);
        for (std::size_t i = 0; i < step_.members.size(); ++i) {
            if (MemberTree part = step_.members[i].is_copied ? MemberTree() : member_tree(target, i);
                !part.positions.empty()) {
                add_writer(step_.members[i], std::move(part), context);
            }
        }
    }

    /// A leaf of a copied member has no boxes. It is still read, which checks it.
    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override
    {
        return places_[leaf].writer != nullptr ? places_[leaf].writer->stored_boxes(places_[leaf].leaf) : no_boxes_;
    }

    void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes, std::span<const std::byte> bytes) override
    {
        places_[leaf].writer->write(places_[leaf].leaf, box, offset_bytes, bytes);
    }

    void finish() override
    {
        for (const Written& each : written_) {
            each.writer->finish();
            each.writer->write_index(std::array{each.writer->receipt()});
        }
        for (const StepMember& member : step_.members) {
            for (const std::string& name : member.is_copied ? member.files : std::vector<std::string>()) {
                copy(name, 0);
            }
        }
        for (const std::string& name : step_.companions) {
            copy(name, 0);
        }
        if (const StepPlace place = place_of(step_, path_); !place.subfolder.empty()) {
            write_whole_file(path_ / place.tracker, place.text);
        }
    }

private:
    struct Written {
        MemberTree part;
        WriterContext context;
        std::unique_ptr<CheckpointWriter> writer;
    };

    struct Place {
        CheckpointWriter* writer = nullptr;
        std::size_t leaf = 0;
    };

    void add_writer(const StepMember& member, MemberTree part, const WriterContext& context)
    {
        Written& own = written_.emplace_back(Written{std::move(part), context});
        own.context.member = &member;
        own.context.saved_step = step_.folder;
        own.context.share.claim = [](std::span<const std::uint64_t> files) { return std::vector(files.size(), true); };
        own.context.read_start = [&own, outer = context.read_start](std::size_t leaf, std::uint64_t size_bytes) {
            return outer(own.part.positions[leaf], size_bytes);
        };
        const Location path = member.name.empty() || member.has_rank_files() ? folder_ : folder_ / member.name;
        create_folder((folder_ / member.files.front()).parent());
        own.writer = output_format(member.format).create(own.part.tree, path.without_trailing_slash(), own.context);
        for (std::size_t leaf = 0; leaf < own.part.positions.size(); ++leaf) {
            places_[own.part.positions[leaf]] = {own.writer.get(), leaf};
        }
    }

    void copy(const std::string& name, int depth) const
    {
        const Location from = Location(step_.folder) / name;
        if (depth > max_companion_depth) {
            fail(ErrorKind::Unsupported, "{} passes the limit of {} nested folders", from, max_companion_depth);
        }
        if (is_folder(from)) {
            create_folder(folder_ / name);
            for (const std::string& inner : list_folder(from)) {
                copy(fmt::format("{}/{}", name, inner), depth + 1);
            }
            return;
        }
        create_folder((folder_ / name).parent());
        const ByteSourcePtr bytes = open_input(from);
        const auto read = [&] { return read_all(*bytes, max_edited_companion_bytes); };
        if (const auto edited = companion_for_world(name, read, target_.mesh.ranks())) {
            write_whole_file(folder_ / name, *edited);
        } else {
            write_copy(folder_ / name, *bytes, poll_);
        }
    }

    const Checkpoint& target_;
    const StepContents& step_;
    Location path_;
    Location folder_;
    std::function<void()> poll_;
    std::deque<Written> written_;
    /// By leaf of the step.
    std::vector<Place> places_;
    BoxIndex no_boxes_{{}};
};

/// `member`, with the names that it has been written under in `folder`.
Step::Member as_written(const StepMember& member, const Location& folder, int ranks)
{
    Step::Member written{member};
    if (member.has_rank_files()) {
        written.files.clear();
        for (int rank = 0; rank < ranks && is_file(folder / member.file_of_rank(rank, ranks)); ++rank) {
            written.files.push_back(member.file_of_rank(rank, ranks));
            written.rank_files.push_back({.name = Location(written.files.back()).name(), .numbers = {rank}});
        }
    } else if (!member.is_copied && member.name.empty()) {
        written.files = {"."}; // Its files may have other names now.
    }
    return written;
}

/// The read_back of a format that is offered by itself knows nothing of the names in a step.
SourcePtr reopen(const Checkpoint& tree, const Location& folder, const Step::Member& written)
{
    const OutputFormat* const output = can_be_written(written.format) ? &output_format(written.format) : nullptr;
    return output != nullptr && !output->is_offered && output->read_back != nullptr && !written.is_copied
               ? output->read_back(tree, (folder / written.name).without_trailing_slash())
               : open_member(folder, written);
}

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context)
{
    return std::make_unique<StepWriter>(target, path, context);
}

std::optional<std::string> overwrite_objection(const Probe& /*existing*/)
{
    return "a step may hold files that the new one would lack";
}

void rehearse(const Checkpoint& target)
{
    for (std::size_t i = 0; i < target.step->members.size(); ++i) {
        const StepMember& member = target.step->members[i];
        const auto own = traits_of(member.format).rehearse;
        if (MemberTree part = member.is_copied || own == nullptr ? MemberTree() : member_tree(target, i);
            !part.positions.empty()) {
            part.tree.location = (Location(target.step->folder) / member.name).without_trailing_slash().text();
            const std::string label = member.label();
            with_context(label.empty() ? Location(part.tree.location).name() : label, [&] { own(part.tree); });
        }
    }
}

SourcePtr read_back(const Checkpoint& target, const Location& path)
{
    const Location folder = step_folder_in(path, *target.step);
    SourceBuilder builder(target.step->members.front().format, path);
    builder.checkpoint().mesh = target.mesh;
    for (std::size_t i = 0; i < target.step->members.size(); ++i) {
        const StepMember& member = target.step->members[i];
        const MemberTree part = member_tree(target, i);
        // Orbax opens some items only with the rest of their step.
        const bool opens_all = member.format == "orbax" && !member.key.empty();
        const Step::Member written =
            opens_all ? Step::Member{{.files = {"."}}} : as_written(member, folder, target.mesh.ranks());
        const SourcePtr source = part.positions.empty() ? nullptr : reopen(part.tree, folder, written);
        std::map<std::pair<std::string_view, std::optional<int>>, std::size_t> found;
        for (const Leaf& leaf : source ? std::span(source->checkpoint().leaves) : std::span<const Leaf>()) {
            found.try_emplace({leaf.path, leaf.rank}, found.size());
        }
        for (std::size_t k = 0; k < part.positions.size(); ++k) {
            const Leaf& wanted = target.leaves[part.positions[k]];
            const std::string& own_path = opens_all ? wanted.path : part.tree.leaves[k].path;
            // Files do not say whether equal copies are one leaf or several.
            auto at = found.find({own_path, wanted.rank});
            at = at != found.end() ? at : found.find({own_path, wanted.rank ? std::nullopt : std::optional(0)});
            if (at != found.end()) {
                Leaf leaf = source->checkpoint().leaves[at->second];
                leaf.path = wanted.path;
                leaf.rank = wanted.rank;
                leaf.layout = replicated_layout();
                leaf.tied_to.reset();
                builder.add(std::move(leaf), [source, position = at->second] { return source->stored(position); });
            }
        }
    }
    return std::move(builder).build();
}

} // namespace shardscope::step
