#include "core/plan/resolve/output_formats.hpp"

#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/float4.hpp"
#include "core/plan/resolve/step_members.hpp"
#include "core/state/loader_node.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace shardscope {
namespace {

bool holds_value(const FormatTraits::Values& held, const Value& value)
{
    return std::holds_alternative<BigInteger>(value)    ? held.big_integers
           : std::holds_alternative<Bytes>(value)       ? held.bytes
           : std::holds_alternative<StringArray>(value) ? held.string_arrays
                                                        : held.plain;
}

bool holds_opaque(FormatTraits::Opaque held, const Leaf& leaf)
{
    return held == FormatTraits::Opaque::Any ||
           (held == FormatTraits::Opaque::PythonObjects && leaf.hints.contains("python.type"));
}

/// The remedy that leaves out this one leaf, and nothing below its path.
Message skip_alone(const Draft& draft)
{
    return skip_remedy(draft.saved != nullptr && !draft.derivation ? draft.saved->path : draft.leaf.path, true);
}

/// Writes a loader state's numbers as text. Stored as tensors they would be data, which no later plan can see.
void spell_out_loader_states(std::span<Draft* const> drafts)
{
    const auto parent_of = [](const Draft& draft) { return draft.leaf.path.substr(0, draft.leaf.path.rfind('/') + 1); };
    std::set<std::string> states;
    for (const Draft* draft : drafts) {
        if (draft->leaf.path.ends_with(loader_tag_key)) {
            states.insert(parent_of(*draft));
        }
    }
    for (Draft* draft : drafts) {
        Value& value = draft->leaf.value;
        if ((std::holds_alternative<std::int64_t>(value) || std::holds_alternative<bool>(value)) &&
            states.contains(parent_of(*draft))) {
            value = plain_json(value);
        }
    }
}

class Fitter {
public:
    /// `key` is the top key above the drafts' own tree, or empty.
    Fitter(Resolution& resolution, std::string_view format, std::span<Draft* const> drafts, std::string key)
        : resolution_(resolution), format_(traits_of(format)), drafts_(drafts), key_(std::move(key))
    {
    }

    void run()
    {
        if (format_.stores_numbers_as_tensors) {
            spell_out_loader_states(drafts_);
        }
        for_each_written(&Fitter::fit);
        if (format_.is_nested && !format_.holds_leaves_as_parents) {
            for_each_written(&Fitter::record_parents);
        }
        for_each_written(&Fitter::fit_name);
        if (format_.leaves_are_folders) {
            for_each_written(&Fitter::keep_out_of_chunks);
        }
        if (format_.is_pickled) {
            for_each_written(&Fitter::fit_to_pickle);
        }

        // A Placeholder has no data to lose, but a value does.
        using enum FormatTraits::Placeholders;
        const std::string_view fate = format_.placeholders == None      ? "restored as None"
                                      : format_.placeholders == LeftOut ? "left out"
                                                                        : "left out, or None in a list";
        tell(Notice::Level::Note, placeholders_, "Placeholder", fate);
        tell(Notice::Level::Warning, values_, format_.values.plain ? "such value" : "value", "left out");
    }

private:
    void for_each_written(void (Fitter::*step)(Draft&))
    {
        for (Draft* draft : drafts_) {
            if (draft->is_written(resolution_.frame.mesh)) {
                (this->*step)(*draft);
            }
        }
    }

    [[nodiscard]] std::string stored_name(std::string_view path) const
    {
        return join(keys_of(path.substr(key_.empty() ? 0 : std::min(path.size(), key_.size() + 1))), format_.separator);
    }

    void fit(Draft& draft)
    {
        const Leaf& leaf = draft.leaf;
        if (leaf.kind == LeafKind::Placeholder) {
            if (format_.placeholders != FormatTraits::Placeholders::Kept) {
                placeholders_.emplace_back(leaf.path);
            }
            draft.is_omitted = format_.placeholders == FormatTraits::Placeholders::LeftOut;
        } else if (leaf.kind == LeafKind::Value && !holds_value(format_.values, leaf.value)) {
            values_.emplace_back(leaf.path);
            draft.leave_unused(fmt::format("{} cannot hold this {}", format_.name, type_name(leaf.value)));
        } else if (leaf.rank && !format_.holds_per_rank_state) {
            draft.conflict(say("{} is per-rank state, which {} cannot hold; choose with {}, or {}",
                               leaf_name(leaf.path), format_.name, option_name("merge"),
                               remedy("per-rank", Pattern::literal(leaf.path) + "=copy:0")));
        } else if (leaf.kind == LeafKind::Opaque && !holds_opaque(format_.opaque, leaf)) {
            draft.conflict(say("{} is opaque data ({}), which {} cannot hold; leave it out with {}",
                               leaf_name(leaf.path), leaf.opaque_type, format_.name, skip_alone(draft)));
        } else if (leaf.kind == LeafKind::Tensor && leaf.type) {
            fit_tensor(draft);
        }
    }

    void fit_tensor(Draft& draft) const
    {
        const std::string& path = draft.leaf.path;
        const auto& [dtype, shape] = *draft.leaf.type;
        if (!format_.dtypes.contains(dtype)) {
            if (const auto other = repacked_type(*draft.leaf.type); other && draft.verdict == Verdict::Load) {
                draft.needs_repacking = format_.dtypes.contains(other->dtype);
            }
            const DTypeClass type_class = class_of(dtype);
            const bool is_real = type_class != DTypeClass::Complex && type_class != DTypeClass::Packed;
            const std::string cast =
                Pattern::literal(path, true) + (type_class == DTypeClass::Float ? "=float32" : "=int8");
            draft.conflict(say("{} is {}, which {} lacks; {} {}", leaf_name(path), name_of(dtype), format_.name,
                               is_real ? "add" : "leave it out with",
                               is_real ? remedy("cast", cast) : skip_alone(draft)));
        } else if (!format_.holds_empty_tensors && element_count(shape) == 0) {
            draft.conflict(say("{} has no elements, which {} cannot hold; leave it out with {}", leaf_name(path),
                               format_.name, skip_alone(draft)));
        } else if (format_.packs_float4 && dtype == DType::Float4E2M1Fn && (shape.empty() || shape.back() % 2 != 0)) {
            draft.conflict(say("{} has rows of 4-bit elements that do not fill whole bytes; leave it out with {}",
                               leaf_name(path), skip_alone(draft)));
        }
    }

    void record_parents(Draft& draft)
    {
        const std::string_view path = draft.leaf.path;
        for (auto end = path.find('/'); end != std::string_view::npos; end = path.find('/', end + 1)) {
            parents_.emplace(path.substr(0, end), &draft);
        }
    }

    void fit_name(Draft& draft)
    {
        const std::string& path = draft.leaf.path;
        const auto parent = parents_.find(path);
        const bool is_too_deep = format_.max_depth > 0 && std::ranges::count(path, '/') >= format_.max_depth;
        if (draft.leaf.kind == LeafKind::Placeholder) {
            draft.is_omitted = parent != parents_.end() || is_too_deep;
            return;
        }
        const auto refuse_name = [&](const Message& fault) {
            draft.conflict(say("{}; use {}, or {}", fault, option_name("rename"), skip_alone(draft)));
        };
        if (parent != parents_.end()) {
            refuse_name(say("{} is both a leaf and the parent of {}, which {} cannot hold", leaf_name(path),
                            leaf_name(parent->second->leaf.path), format_.name));
        }
        if (is_too_deep) {
            refuse_name(say("'{}…' nests deeper than the limit of {} levels in {}", path.substr(0, 60),
                            format_.max_depth, format_.name));
        }
        if (format_.separator.empty()) {
            return;
        }
        const std::string name = stored_name(path);
        const auto [first, is_new] = by_name_.try_emplace({name, draft.leaf.rank}, &draft);
        if (!is_new) {
            refuse_name(say("{} and {} would both be stored as '{}' in {}", leaf_name(first->second->leaf.path),
                            leaf_name(path), name, format_.name));
        } else if (const auto fault = name_fault(name)) {
            refuse_name(say("{} cannot be a name in {}, as {}", leaf_name(path), format_.name, *fault));
        }
        if (!format_.is_nested) {
            draft.flat_path = child_path(key_.empty() ? nullptr : &key_, name);
        }
    }

    void keep_out_of_chunks(Draft& draft)
    {
        const std::string name = stored_name(draft.leaf.path);
        for (const std::string_view part : split(name, '/')) {
            const auto start = static_cast<std::size_t>(part.data() - name.data());
            const bool is_taken = part.find_first_not_of("0123456789.") == std::string_view::npos || part == ".zarray";
            const auto owner =
                start > 0 && is_taken ? by_name_.find({name.substr(0, start - 1), draft.leaf.rank}) : by_name_.end();
            if (owner != by_name_.end()) {
                draft.conflict(say("{} would lie among the files of {} in {}; use {}, or {}", named(draft.leaf),
                                   named(owner->second->leaf), format_.name, option_name("rename"), skip_alone(draft)));
            }
        }
    }

    void fit_to_pickle(Draft& draft)
    {
        const auto hint = [](const Hints& hints, const char* key) { return hints.contains(key) ? hints.at(key) : ""; };
        const auto refuse = [&](const Message& why) {
            draft.conflict(say("{} cannot be written to {}, as {}; leave it out with {}", named(draft.leaf),
                               format_.name, why, skip_alone(draft)));
        };
        const Leaf& leaf = draft.leaf;
        if (leaf.kind == LeafKind::Opaque && hint(leaf.hints, "torch.byte_order") == "big") {
            refuse("it is big-endian opaque data");
        }
        if (const auto* target = std::get_if<std::string>(&leaf.value);
            target != nullptr && hint(leaf.hints, "python.type") == "reference" && !target->empty()) {
            if (const auto first = parents_.find(*target); first == parents_.end() || first->second > &draft) {
                refuse(say("it refers to '{}', which is not written before it", *target));
            }
        }
        const auto& nodes = resolution_.frame.nodes;
        const std::string_view path = leaf.path;
        for (auto end = path.find('/'); !nodes.empty() && end != std::string_view::npos;
             end = path.find('/', end + 1)) {
            const auto node = nodes.find(path.substr(0, end));
            const std::string_view key = path.substr(end + 1, path.find('/', end + 1) - end - 1);
            if (node != nodes.end() && hint(node->second.hints, "python.children") == "arguments" &&
                !parse_integer(key) && !key.starts_with("__")) {
                refuse("the arguments of a Python object must keep their numbers as their names");
            }
        }
    }

    [[nodiscard]] std::optional<std::string_view> name_fault(std::string_view name) const
    {
        constexpr std::size_t longest_file_name = 255;
        if (!is_utf8(name) || (!format_.names_hold_nul && name.find('\0') != std::string_view::npos)) {
            return "it is not plain UTF-8 text";
        }
        if (!format_.names_hold_backslash && name.find('\\') != std::string_view::npos) {
            return "a backslash would be read as a slash";
        }
        if (format_.max_name_bytes > 0 && name.size() > format_.max_name_bytes) {
            return "it is too long";
        }
        const auto slash = name.find('/');
        const bool is_file_name =
            format_.file_names == FormatTraits::FileNames::Always ||
            (format_.file_names == FormatTraits::FileNames::IfNested && slash != std::string_view::npos);
        if (std::ranges::count(format_.reserved_names, is_file_name ? name.substr(0, slash) : name) > 0) {
            return "the format reserves it";
        }
        const auto is_bad_part = [&](std::string_view part) {
            return part.empty() || part == "." || part == ".." || part.size() > longest_file_name ||
                   std::ranges::count(format_.reserved_file_names, part) > 0;
        };
        if (is_file_name && std::ranges::any_of(split(name, '/'), is_bad_part)) {
            return "it would not be a valid file name";
        }
        return std::nullopt;
    }

    void tell(Notice::Level level, std::span<const std::string_view> paths, std::string_view noun,
              std::string_view fate)
    {
        constexpr std::size_t most_named = 3;
        std::vector<Message> names;
        for (const std::string_view path : paths.first(std::min(paths.size(), most_named))) {
            names.push_back(leaf_name(std::string(path)));
        }
        if (!paths.empty()) {
            resolution_.notices.push_back(
                {level, say("{} cannot hold {}, which will be {}: {}", format_.name, count_of(paths.size(), noun), fate,
                            listed(names, paths.size()))});
        }
    }

    Resolution& resolution_;
    const FormatTraits& format_;
    std::span<Draft* const> drafts_;
    std::string key_;
    std::vector<std::string_view> placeholders_;
    std::vector<std::string_view> values_;
    /// For each container's path, the first draft below it.
    std::unordered_map<std::string_view, const Draft*> parents_;
    /// By stored name and rank.
    std::map<std::pair<std::string, std::optional<int>>, const Draft*> by_name_;
};

} // namespace

Mesh output_mesh(const Checkpoint& source, const Recipe& recipe)
{
    const FormatTraits& format = output_traits(recipe.format);
    if (recipe.max_shard_bytes && !format.divides_by_size) {
        const auto names = output_format_names();
        const auto suited = std::ranges::find_if(names, [](auto name) { return traits_of(name).divides_by_size; });
        fail(ErrorKind::Usage, "{} is for a Hugging Face folder; add {}", option_name("max-shard-size"),
             remedy("to", std::string(*suited)));
    }
    if (format.ranks == FormatTraits::Ranks::One && recipe.mesh && recipe.mesh->ranks() > 1) {
        fail(ErrorKind::Usage, "{} holds whole tensors and has no ranks; use restore, with no mesh", format.name);
    }
    return recipe.mesh.value_or(format.ranks == FormatTraits::Ranks::AsSaved ? source.mesh : Mesh{});
}

const FormatTraits& result_traits(const Checkpoint& source, const Recipe& recipe)
{
    if (recipe.format != same_format || source.step) {
        return output_traits(recipe.format);
    }
    if (std::ranges::count(output_format_names(), source.format) == 0) {
        fail(ErrorKind::Usage, "{} is {}, which cannot be written; choose another format with {}",
             file_name(source.location), source.format, option_name("to"));
    }
    for (const Notice& notice : notices_of(source)) {
        if (notice.message.facts().cause == Cause::Unsupported) {
            fail(ErrorKind::Usage,
                 "{} is not read whole, so it cannot be written as it was saved; choose a format for its tensors with "
                 "{}",
                 file_name(source.location), option_name("to"));
        }
    }
    const FormatTraits& format = output_traits(source.format);
    if (format.ranks != FormatTraits::Ranks::AsSaved && recipe.mesh && recipe.mesh->ranks() > 1) {
        fail(ErrorKind::Usage,
             "{} holds whole tensors, which any number of ranks load as they are; use restore, with no mesh",
             file_name(source.location));
    }
    return format;
}

void fit_member_to_format(Resolution& resolution, const StepMember& member, std::span<Draft* const> drafts)
{
    Fitter(resolution, member.format, drafts, member.key).run();
}

void fit_to_format(Resolution& resolution, const Checkpoint& source, const Recipe& recipe)
{
    const FormatTraits& format = traits_of(resolution.frame.format);
    if (format.name == same_format) {
        fit_to_step(resolution, source, recipe);
    } else {
        std::vector<Draft*> all(resolution.drafts.size());
        std::ranges::transform(resolution.drafts, all.begin(), [](Draft& draft) { return &draft; });
        Fitter(resolution, format.name, all, "").run();
    }
    if (!format.is_nested) {
        resolution.frame.root = NodeInfo{};
        resolution.frame.nodes.clear();
    }
    const bool keeps_placeholders = format.placeholders == FormatTraits::Placeholders::Kept;
    if (resolution.drafts.empty() && !format.holds_empty_tree) {
        fail(ErrorKind::Usage, "{} holds nothing, and {} cannot hold an empty tree", file_name(source.location),
             format.name);
    }
    if (!resolution.drafts.empty() && std::ranges::all_of(resolution.drafts, [&](const Draft& draft) {
            return draft.verdict == Verdict::Unused || (draft.verdict == Verdict::Placeholder && !keeps_placeholders);
        })) {
        resolution.problems.push_back(problem_of(
            Problem::Kind::Conflict, std::nullopt,
            say("the result would hold nothing, as each leaf of {} is left out or is of a kind that {} cannot hold; "
                "keep some, or choose another format with {}",
                file_name(source.location), format.name, option_name("to"))));
    }
}

} // namespace shardscope
