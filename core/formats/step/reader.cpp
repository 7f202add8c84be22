#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/joining/join.hpp"
#include "core/formats/kit/grafting.hpp"
#include "core/formats/megatron/megatron.hpp"
#include "core/formats/orbax/python_json.hpp"
#include "core/formats/step/step.hpp"
#include "core/formats/table.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::step {
namespace {

/// Under ZeRO-3, PEFT saves each rank's stand-ins for the parameters unless they are gathered first.
Message hollow_weights_fault(const Checkpoint& model, const Step& step)
{
    const auto is_hollow = [](const Leaf& leaf) { return leaf.type && leaf.damage.empty() && leaf.size_bytes() == 0; };
    const auto zero = std::ranges::find(step.members, "deepspeed", &StepMember::key);
    if (zero == step.members.end() || model.leaves.empty() || !std::ranges::all_of(model.leaves, is_hollow)) {
        return {};
    }
    return say(Cause::Empty, "every tensor of {} is empty, as ZeRO-3 did not gather them; the real weights are in {}",
               file_name(model.location), step.folder / zero->name);
}

/// A marker is JSON or YAML, or else the name of a folder beside it.
Message marker_fault(const Location& file)
{
    constexpr std::uint64_t max_name_bytes = 1024;
    try {
        if (open_input(file)->size_bytes() == 0) {
            return say(Cause::Truncated, "{} is empty, so it was truncated or never written; copy it again", file);
        }
        if (file.extension() == ".json") {
            orbax::read_json_tree(file);
        } else if (file.extension() == ".yaml") {
            megatron::check_run_config(file);
        } else if (const std::string name(trim(read_all(*open_input(file), max_name_bytes)));
                   !examine(member_path(file.parent(), name.substr(0, name.find_first_of("\r\n"))))) {
            return say(Cause::Missing, "{} names '{}', which is missing", file, name);
        }
    } catch (const Error& error) {
        return damage_from(error);
    }
    return {};
}

struct OpenMember {
    StepMember member;
    const Step::Member* found = nullptr;
    SourcePtr source;
    Message damage;
};

class StepOpener {
public:
    StepOpener(const Step& step, const SourcePtr& opened)
        : step_(step), contents_{step.trainer->name, step.folder.text(), {}, step.companions}
    {
        for (const Step::Member& member : step.members) {
            // Megatron's flattened states have their true shapes only as the member of a step.
            const bool is_opened = member.name.empty() && step.trainer->name != std::string_view("Megatron");
            open(member, is_opened ? opened : nullptr);
        }
        for (const std::string& marker : step.markers) {
            add_fault(marker_fault(step.folder / marker));
        }
        for (const Step::Absence& absence : step.absent) {
            add_absent(absence);
        }
        require_equal_worlds();
    }

    SourcePtr build() &&
    {
        if (members_.empty()) {
            return nullptr;
        }
        const bool is_lone = step_.trainer->lone_member_is_top && members_.size() == 1;
        return is_lone ? lone_tree() : keyed_tree();
    }

private:
    void add_fault(Message fault)
    {
        if (!fault.empty()) {
            contents_.faults.push_back(std::move(fault));
        }
    }

    void open(const Step::Member& found, const SourcePtr& opened)
    {
        OpenMember member{found, &found, opened};
        const Location first = step_.folder / found.files.front();
        try {
            member.source = opened ? opened : open_member(step_.folder, found);
        } catch (const Error& error) {
            member.damage = error.kind() == ErrorKind::Usage && found.is_guess ? Message() : damage_from(error);
            failure_ = std::current_exception();
        }
        if (member.source) {
            describe(member.member, member.source->checkpoint());
        } else if (member.damage.empty() && found.is_guess && found.role == StepMember::Role::State) {
            std::ranges::copy(found.files, std::back_inserter(contents_.companions));
            return;
        } else if (member.damage.empty()) {
            member.damage = say(Cause::Malformed, "{} is not the checkpoint that {} saves; copy it again", first,
                                step_.trainer->name);
        }
        members_.push_back(std::move(member));
    }

    /// Whether the member's folder holds its checkpoint and nothing else, so that writing that loses nothing.
    [[nodiscard]] bool fills_its_folder(const StepMember& member, const Checkpoint& read) const
    {
        const Location path = step_.folder / member.name;
        if (member.name.empty() || member.name.ends_with('/') || !is_folder(path)) {
            return true;
        }
        const auto inner = step_at(path);
        return path == Location(read.location) && (!inner || (inner->members.size() == 1 && inner->companions.empty()));
    }

    void describe(StepMember& member, const Checkpoint& read) const
    {
        member.format = member.has_rank_files() && (read.format == "torch" || read.format == ranks_format)
                            ? ranks_format
                            : read.format;
        const bool is_hugging_face = member.format == "safetensors" || member.format == "torch";
        const bool has_index = is_hugging_face && !read.files.empty() && read.files.front().ends_with(".json");
        const bool is_one_file =
            member.files.size() == 1 && Location(read.location).name() == Location(member.files.front()).name();
        if (is_hugging_face && is_one_file) {
            member.name = member.files.front();
        }
        member.is_whole = !member.has_rank_files() && read.mesh.ranks() == 1 &&
                          traits_of(member.format).ranks != FormatTraits::Ranks::AsSaved;

        member.can_be_written = can_be_written(member.format) && fills_its_folder(member, read) &&
                                (!is_hugging_face || is_one_file || (has_index && member.format == "safetensors"));
        member.has_checksums = read.has_checksums || std::ranges::none_of(read.leaves, &Leaf::has_data);
        member.metadata = read.metadata;
    }

    void add_absent(const Step::Absence& absence)
    {
        const auto stands_in = [&](const OpenMember& member) {
            return member.source && std::ranges::any_of(member.source->checkpoint().leaves, [&](const Leaf& leaf) {
                       return leaf.path.starts_with(absence.stand_in);
                   });
        };
        if (absence.key.empty()) {
            add_fault(absence.fault);
        } else if (absence.stand_in == nullptr || std::ranges::none_of(members_, stands_in)) {
            members_.push_back({.member = {.key = absence.key}, .damage = absence.fault});
        }
    }

    /// Where names do not give the number of ranks, a lost last one shows beside another member or the step before.
    void require_equal_worlds()
    {
        const auto ranks_of = [](const OpenMember& each) {
            return each.source ? static_cast<std::size_t>(each.source->checkpoint().mesh.ranks()) : 0;
        };
        for (const OpenMember& member : members_) {
            if (!member.source || !member.member.has_rank_files() ||
                member.member.name.find("{world}") != std::string::npos) {
                continue;
            }
            std::size_t of_others = 0;
            for (const OpenMember& other : members_) {
                const bool counts = &other != &member && other.source && !other.member.is_whole;
                of_others = std::max(of_others, counts ? ranks_of(other) : 0);
            }
            const std::size_t files = member.member.files.size();
            if (const std::size_t world = of_others > 0 ? of_others : member.found->ranks_before; files < world) {
                add_fault(
                    say(Cause::Missing, "{} is missing, although {} has {}",
                        step_.folder / member.member.file_of_rank(static_cast<int>(files), static_cast<int>(world)),
                        of_others > 0 ? "the rest of the step" : "the step before", count_of(world, "rank")));
            }
        }
    }

    /// Orbax reads the items of a step together, and tells by hints which folder each came from.
    void divide_into_items(const Checkpoint& tree)
    {
        const StepMember whole = contents_.members.front();
        std::vector<StepMember> items;
        const auto add_item = [&](const std::string& key, const std::string& name, bool is_pytree) {
            StepMember& item = items.emplace_back(whole);
            item.key = key;
            item.files = {item.name = name};
            item.is_whole = !is_pytree;
            item.can_be_written = is_pytree;
        };
        if (tree.root && tree.root->hints.contains("orbax.lone_item")) {
            add_item("", tree.root->hints.at("orbax.lone_item"), true);
        }
        for (const auto& [path, node] : tree.nodes) {
            if (node.hints.contains("orbax.item") && path.find('/') == std::string::npos) {
                add_item(path, unescape_key(path), node.hints.at("orbax.item") == "pytree");
            }
        }
        if (items.empty()) {
            return;
        }
        std::ranges::stable_partition(items, &StepMember::can_be_written);
        std::ranges::copy_if(whole.files, std::back_inserter(contents_.companions), [&](const std::string& name) {
            return std::ranges::count(items, name, &StepMember::name) == 0;
        });
        contents_.members = std::move(items);
    }

    SourcePtr lone_tree()
    {
        OpenMember& lone = members_.front();
        if (!lone.source && failure_) {
            std::rethrow_exception(failure_);
        }
        if (!lone.source) {
            return nullptr;
        }
        lone.member.key.clear();
        contents_.members = {lone.member};
        Checkpoint tree = lone.source->checkpoint();
        divide_into_items(tree);
        SourceBuilder builder(tree.format, tree.location);
        std::vector<Leaf> leaves = std::exchange(tree.leaves, {});
        builder.checkpoint() = std::move(tree);
        for (std::size_t i = 0; i < leaves.size(); ++i) {
            builder.add(std::move(leaves[i]), [source = lone.source, i] { return source->stored(i); });
        }
        return finish(std::move(builder));
    }

    SourcePtr keyed_tree()
    {
        SourceBuilder builder(std::string(step_format), step_.folder);
        Checkpoint& whole = builder.checkpoint();
        Fingerprint fingerprint;
        for (const OpenMember& each : members_) {
            fingerprint.add(each.member.key).add(each.source ? each.source->checkpoint().fingerprint : "");
            const Mesh& mesh = each.source ? each.source->checkpoint().mesh : whole.mesh;
            if (std::pair(mesh.ranks(), mesh.is_named()) > std::pair(whole.mesh.ranks(), whole.mesh.is_named())) {
                whole.mesh = mesh;
            }
        }
        whole.fingerprint = fingerprint.text();
        for (const OpenMember& each : members_) {
            contents_.members.push_back(each.member);
            if (each.source) {
                add_member(builder, each);
            } else {
                builder.add(damaged({.path = each.member.key}, each.damage));
            }
        }
        if (const SourcePtr& model = members_.front().source) {
            whole.metadata = model->checkpoint().metadata;
            whole.files = members_.front().member.files;
            std::ranges::stable_partition(whole.files, [](const std::string& name) { return name.ends_with(".json"); });
            for (const OpenMember& each : std::span(members_).subspan(1)) {
                std::ranges::copy(each.member.files, std::back_inserter(whole.files));
            }
            if (const Message hollow = hollow_weights_fault(model->checkpoint(), step_); !hollow.empty()) {
                builder.add_fault(hollow);
                add_notice(whole, hollow, Notice::Level::Warning);
            }
        }
        return finish(std::move(builder));
    }

    static void add_member(SourceBuilder& builder, const OpenMember& each)
    {
        const Checkpoint& part = each.source->checkpoint();
        const bool is_state = each.member.role == StepMember::Role::State;
        const bool is_lone_rank = is_state && each.member.has_rank_files() && part.mesh.ranks() == 1;
        graft_source(builder, each.source, each.member.key, is_lone_rank ? std::optional(0) : std::nullopt);
        builder.checkpoint().has_checksums |= part.has_checksums;
        for (const Notice& notice : part.notices) {
            // Random state is meant to differ between ranks.
            if (!is_state || !ranks::is_advice_on_joining(notice)) {
                add_notice(builder.checkpoint(), say("{}: {}", leaf_name(each.member.key), notice.message),
                           notice.level);
            }
        }
    }

    SourcePtr finish(SourceBuilder builder)
    {
        for (const Message& fault : contents_.faults) {
            builder.add_fault(fault);
            add_notice(builder.checkpoint(), fault, Notice::Level::Warning);
        }
        builder.checkpoint().step = std::make_shared<const StepContents>(std::move(contents_));
        std::vector<SourcePtr> parts;
        for (const OpenMember& each : members_) {
            if (each.source) {
                parts.push_back(each.source);
            }
        }
        return with_checks_of(std::move(builder).build(), std::move(parts));
    }

    const Step& step_;
    StepContents contents_;
    std::vector<OpenMember> members_;
    std::exception_ptr failure_;
};

} // namespace

SourcePtr open_whole(const Step& step, const SourcePtr& opened)
{
    return StepOpener(step, opened).build();
}

SourcePtr with_rest_noted(SourcePtr model, const Step& step)
{
    const Checkpoint& opened = model->checkpoint();
    const Message hollow = hollow_weights_fault(opened, step);
    std::vector<Message> others;
    bool has_passed_model = false;
    for (const Step::Member& member : step.members) {
        const bool is_inside = !member.name.empty() && step.folder / member.name == Location(opened.location);
        const bool is_model = member.role == StepMember::Role::Model && !std::exchange(has_passed_model, true);
        const bool is_doubtful = member.is_guess && member.role == StepMember::Role::State &&
                                 !member.has_rank_files() && member.name.find('.') == std::string::npos;
        if (!is_inside && !is_model && !is_doubtful && step.members.size() > 1) {
            others.emplace_back(member.label());
        }
    }
    if (!others.empty()) {
        model = with_note(std::move(model),
                          say("This is only the model of a step, which also has {}; open all of it with {}",
                              listed(others), remedy("step")));
    }
    for (const Message& risk : {step.unfinished(), hollow}) {
        model = risk.empty() ? std::move(model) : with_note(std::move(model), risk, Notice::Level::Warning);
    }
    return model;
}

} // namespace shardscope::step
