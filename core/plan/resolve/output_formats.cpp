#include "core/plan/resolve/output_formats.hpp"

#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/state/loader_node.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

namespace shardscope {
namespace {

constexpr auto format_names = std::to_array<std::string_view>({"hdf5", "safetensors", "torch", "dcp", "orbax", "npz"});

bool is_flat(std::string_view format)
{
    return format == "safetensors" || format == "npz";
}

bool holds_dtype(std::string_view format, DType dtype)
{
    const bool is_torch = format == "torch" || format == "dcp";
    switch (dtype) {
    case DType::BFloat16:
    case DType::Float8E4M3Fn:
    case DType::Float8E4M3Fnuz:
    case DType::Float8E5M2:
    case DType::Float8E5M2Fnuz: return format != "npz";
    case DType::Float8E8M0Fnu: return is_torch || format == "safetensors";
    case DType::Float4E2M1Fn: return format == "safetensors";
    case DType::Float4E2M1FnX2:
    case DType::Complex32: return is_torch;
    case DType::Int4:
    case DType::Float8E3M4:
    case DType::Float8E4M3B11Fnuz: return format == "orbax";
    case DType::Int2:
    case DType::UInt2:
    case DType::UInt4:
    case DType::Float8E4M3: return false;
    case DType::Complex128: return format != "safetensors";
    default: return true;
    }
}

bool holds_value(std::string_view format, const Value& value)
{
    const bool is_beyond_orbax = std::holds_alternative<BigInteger>(value) || std::holds_alternative<Bytes>(value);
    return !is_flat(format) && !std::holds_alternative<StringArray>(value) && !(format == "orbax" && is_beyond_orbax);
}

std::string skip_rule(const Draft& draft)
{
    return "--skip " + shell_quote(Pattern::literal(
                           draft.saved != nullptr && !draft.derivation ? draft.saved->path : draft.leaf.path, true));
}

/// Orbax turns numbers into arrays, whose data no plan can see, so a loader state's go as text.
void spell_out_loader_states(std::vector<Draft>& drafts)
{
    const auto parent_of = [](const Draft& draft) { return draft.leaf.path.substr(0, draft.leaf.path.rfind('/') + 1); };
    std::set<std::string> states;
    for (const Draft& draft : drafts) {
        if (draft.leaf.path.ends_with(loader_tag_key)) {
            states.insert(parent_of(draft));
        }
    }
    for (Draft& draft : drafts) {
        Value& value = draft.leaf.value;
        if ((std::holds_alternative<std::int64_t>(value) || std::holds_alternative<bool>(value)) &&
            states.contains(parent_of(draft))) {
            value = plain_json(value);
        }
    }
}

class Fitter {
public:
    explicit Fitter(Resolution& resolution) : resolution_(resolution), format_(resolution.frame.format) {}

    void run()
    {
        for (Draft& draft : resolution_.drafts) {
            if (draft.is_written(resolution_.frame.mesh)) {
                fit(draft);
            }
        }
        require_distinct_names();
        const std::string_view in_a_tree = format_ == "orbax" ? "restored as None" : "left out, or None in a list";
        warn(placeholders_, "Placeholder", is_flat(format_) ? "left out" : in_a_tree);
        warn(values_, is_flat(format_) ? "value" : "such value", "left out");
        if (is_flat(format_)) {
            resolution_.frame.root = NodeInfo{};
            resolution_.frame.nodes.clear();
        }
    }

private:
    void fit(Draft& draft)
    {
        Leaf& leaf = draft.leaf;
        if (leaf.kind == LeafKind::Placeholder) {
            // A list's Placeholder stays in the tree, so that its writer keeps the later indices.
            placeholders_.push_back(draft.leaf.path);
            draft.is_omitted = is_flat(format_);
        } else if (leaf.kind == LeafKind::Value && !holds_value(format_, leaf.value)) {
            values_.push_back(draft.leaf.path);
            draft.leave_unused(fmt::format("{} cannot hold this {}", format_, type_name(leaf.value)));
        } else if (leaf.rank && format_ != "torch") {
            draft.conflict(
                fmt::format("'{}' is per-rank state, which {} cannot hold; choose with --merge, or --per-rank {}",
                            draft.leaf.path, format_, shell_quote(Pattern::literal(draft.leaf.path) + "=copy:0")));
        } else if (leaf.kind == LeafKind::Opaque &&
                   !(leaf.hints.contains("python.type") && (format_ == "torch" || format_ == "dcp"))) {
            draft.conflict(fmt::format("'{}' is opaque data ({}), which {} cannot hold; leave it out with {}",
                                       draft.leaf.path, leaf.opaque_type, format_, skip_rule(draft)));
        } else if (leaf.kind == LeafKind::Tensor && leaf.type) {
            fit_tensor(draft);
        }
    }

    void fit_tensor(Draft& draft) const
    {
        const auto& [dtype, shape] = *draft.leaf.type;
        if (!holds_dtype(format_, dtype)) {
            const DTypeClass type_class = class_of(dtype);
            const bool is_real = type_class != DTypeClass::Complex && type_class != DTypeClass::Packed;
            const std::string cast =
                Pattern::literal(draft.leaf.path, true) + (type_class == DTypeClass::Float ? "=float32" : "=int8");
            draft.conflict(
                fmt::format("'{}' is {}, which {} lacks; {}", draft.leaf.path, name_of(dtype), format_,
                            is_real ? "add --cast " + shell_quote(cast) : "leave it out with " + skip_rule(draft)));
        } else if (format_ == "orbax" && element_count(shape) == 0) {
            draft.conflict(fmt::format("'{}' has no elements, which Orbax cannot hold; leave it out with {}",
                                       draft.leaf.path, skip_rule(draft)));
        } else if (dtype == DType::Float4E2M1Fn && (shape.empty() || shape.back() % 2 != 0)) {
            draft.conflict(
                fmt::format("'{}' has rows of 4-bit elements that do not fill whole bytes; leave it out with {}",
                            draft.leaf.path, skip_rule(draft)));
        }
    }

    /// All these formats but torch store a leaf under its keys joined, and none has a leaf that is also a parent.
    void require_distinct_names()
    {
        std::map<std::pair<std::string, std::optional<int>>, const Draft*> by_name;
        std::unordered_map<std::string_view, const Draft*> parents;
        for (const Draft& draft : resolution_.drafts) {
            for (auto end = draft.leaf.path.find('/');
                 !is_flat(format_) && draft.is_written(resolution_.frame.mesh) && end != std::string::npos;
                 end = draft.leaf.path.find('/', end + 1)) {
                parents.emplace(std::string_view(draft.leaf.path).substr(0, end), &draft);
            }
        }
        for (Draft& draft : resolution_.drafts) {
            if (!draft.is_written(resolution_.frame.mesh)) {
                continue;
            }
            const auto parent = parents.find(draft.leaf.path);
            if (parent != parents.end() && draft.leaf.kind == LeafKind::Placeholder) {
                draft.is_omitted = true;
                continue;
            }
            if (parent != parents.end()) {
                draft.conflict(
                    fmt::format("'{}' is both a leaf and the parent of '{}', which {} cannot hold; use --rename, or {}",
                                draft.leaf.path, parent->second->leaf.path, format_, skip_rule(draft)));
            }
            if (format_ == "torch" || (draft.leaf.kind == LeafKind::Placeholder)) {
                continue;
            }
            const std::string name = join(keys_of(draft.leaf.path), format_ == "npz" ? "/" : ".");
            const auto [first, is_new] = by_name.try_emplace({name, draft.leaf.rank}, &draft);
            if (!is_new) {
                draft.conflict(fmt::format("'{}' and '{}' would both be stored as '{}' in {}; use --rename, or {}",
                                           first->second->leaf.path, draft.leaf.path, name, format_, skip_rule(draft)));
            } else if (const auto fault = name_fault(name)) {
                draft.conflict(fmt::format("'{}' cannot be a name in {}, as {}; use --rename, or {}", draft.leaf.path,
                                           format_, *fault, skip_rule(draft)));
            }
            if (is_flat(format_)) {
                draft.flat_path = escape_key(name);
            }
        }
    }

    [[nodiscard]] std::optional<std::string_view> name_fault(const std::string& name) const
    {
        constexpr std::size_t longest_file_name = 255;
        if (!is_utf8(name) || (format_ != "safetensors" && format_ != "dcp" && name.find('\0') != std::string::npos)) {
            return "it is not plain UTF-8 text";
        }
        // Orbax would take an array's folder of that name for the file in which its first releases kept the tree.
        if ((format_ == "safetensors" && name == "__metadata__") ||
            (format_ == "orbax" && split(name, '/').front() == "checkpoint")) {
            return "the format reserves it";
        }
        const auto is_bad_part = [&](std::string_view part) {
            return part.empty() || part == "." || part == ".." || part.size() > longest_file_name ||
                   (format_ == "orbax" && (part == "_METADATA" || part == "_sharding" || part == "_strings.json" ||
                                           part == "_CHECKPOINT_METADATA"));
        };
        if ((format_ == "orbax" || (format_ == "npz" && name.find('/') != std::string::npos)) &&
            std::ranges::any_of(split(name, '/'), is_bad_part)) {
            return "it would not be a valid file name";
        }
        return std::nullopt;
    }

    void warn(const std::vector<std::string>& paths, std::string_view noun, std::string_view fate)
    {
        constexpr std::size_t most_named = 3;
        if (!paths.empty()) {
            const std::size_t named = std::min(paths.size(), most_named);
            resolution_.warnings.push_back(
                fmt::format("{} cannot hold {}, which will be {}: '{}'{}", format_, count_of(paths.size(), noun), fate,
                            join(std::span(paths).first(named), "', '"), named < paths.size() ? ", …" : ""));
        }
    }

    Resolution& resolution_;
    const std::string& format_;
    std::vector<std::string> placeholders_;
    std::vector<std::string> values_;
};

} // namespace

std::span<const std::string_view> output_format_names()
{
    return format_names;
}

Mesh output_mesh(const Checkpoint& source, const Recipe& recipe)
{
    if (recipe.max_shard_bytes && recipe.format != "safetensors") {
        fail(ErrorKind::Usage, "--max-shard-size is for a Hugging Face folder; add --to safetensors");
    }
    if (is_flat(recipe.format) && recipe.mesh && recipe.mesh->ranks() > 1) {
        fail(ErrorKind::Usage, "{} holds whole tensors and has no ranks; use restore, with no mesh", recipe.format);
    }
    const bool is_one_file = is_flat(recipe.format) || recipe.format == "torch";
    return recipe.mesh.value_or(is_one_file ? Mesh{} : source.mesh);
}

void fit_to_format(Resolution& resolution)
{
    if (resolution.frame.format == "orbax") {
        spell_out_loader_states(resolution.drafts);
    }
    if (resolution.frame.format != "hdf5") {
        Fitter(resolution).run();
    }
}

} // namespace shardscope
