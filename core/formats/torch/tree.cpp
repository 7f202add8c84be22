#include "core/formats/torch/tree.hpp"

#include "core/formats/codecs/pickle/values.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/torch/containers.hpp"
#include "core/formats/torch/numpy_objects.hpp"
#include "core/formats/torch/tensors.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>

namespace shardscope::torch {
namespace {

using pickle::Kind;
using pickle::Node;

/// Where a node goes. The root has no path.
struct Place {
    std::optional<std::string> path;
    /// What is known of its key.
    NodeInfo info;
    int depth = 0;
    /// Whether it is below a container that has occurred before.
    bool repeated = false;
};

Leaf named_value(std::string_view text, const char* type)
{
    return {.kind = LeafKind::Value, .value = text_or_bytes(std::string(text)), .hints = {{hint::type, type}}};
}

/// The leaf, without its path, of an object that is neither a tensor nor a container.
std::optional<Leaf> value_leaf(Node node)
{
    if (auto value = pickle::plain_value(node)) {
        Leaf leaf{.kind = LeafKind::Value, .value = *std::move(value)};
        if (node.is(Kind::ByteArray) || node.name() == "builtins.bytearray") {
            leaf.hints[hint::type] = "bytearray";
        }
        return leaf;
    }
    if (node.is(Kind::Global)) {
        return named_value(node.name(), "global");
    }
    if (node.name() == "torch.device") {
        const pickle::Items arguments = node.arguments();
        const std::string index = arguments.size() > 1 ? fmt::format(":{}", arguments[1].integer()) : "";
        return named_value(std::string(arguments[0].text()) + index, "device");
    }
    return numpy_scalar(node);
}

std::size_t text_bytes(const Leaf& leaf)
{
    if (const auto* number = std::get_if<BigInteger>(&leaf.value)) {
        // Finding the digits takes time that grows with the square of their number.
        return number->decimal.size() * (1 + number->decimal.size() / 64);
    }
    if (const auto* bytes = std::get_if<Bytes>(&leaf.value)) {
        return bytes->data.size();
    }
    const auto* text = std::get_if<std::string>(&leaf.value);
    return text != nullptr ? text->size() : leaf.damage.size() + leaf.opaque_type.size();
}

/// Unfolds a pickle's graph into a tree. A shared container is listed wherever it occurs, unless it is part of a
/// cycle: that is listed once, and referred to after.
class TreeWalk {
public:
    explicit TreeWalk(SavedFile& file, RankDetails* rank = nullptr)
        : file_(file), rank_(rank), file_name_(file.name()), budget_(file.pickle_bytes())
    {
    }

    void walk(const std::optional<std::string>& path)
    {
        try {
            visit(file_.root(), {.path = path});
        } catch (const Error& error) {
            constexpr std::size_t max_quoted_bytes = 200;
            const std::string where =
                current_.empty() ? "" : fmt::format("at '{}': ", current_.substr(0, max_quoted_bytes));
            fail(error.kind(), "{}: {}{}", file_name_, where, error);
        }
    }

    [[nodiscard]] bool has_data() const
    {
        return std::ranges::any_of(leaves_, [](const auto& entry) { return entry.first.has_data(); });
    }

    void move_to(SourceBuilder& builder, bool is_root, std::optional<int> rank)
    {
        Checkpoint& checkpoint = builder.checkpoint();
        if (is_root) {
            checkpoint.root = std::move(root_);
        }
        for (auto& [path, info] : nodes_) {
            NodeInfo& present = checkpoint.nodes[std::move(path)];
            if (!info.key) {
                info.key = std::move(present.key);
            }
            present = std::move(info);
        }
        for (const std::string& wrapper : wrappers_) {
            const Message note = say("Each {} is shown as the plain tensor that it holds.", wrapper);
            if (std::ranges::count(checkpoint.notes, note.text()) == 0) {
                add_notice(checkpoint, note);
            }
        }
        for (; !leaves_.empty(); leaves_.pop_front()) {
            auto& [leaf, locate] = leaves_.front();
            leaf.rank = rank;
            builder.add(std::move(leaf), std::move(locate));
        }
    }

private:
    struct Visit {
        std::string path;
        bool is_open = true;
        bool in_cycle = false;
    };

    using Memory = std::tuple<ByteSourcePtr, std::uint64_t, DType, Shape, Shape, bool, bool>;

    /// Steps into calls that only give back their argument, which Paddle and TorchScript put around containers.
    [[nodiscard]] Node content_of(Node node) const
    {
        constexpr int max_calls = 8;
        for (int calls = 0; calls < max_calls && node.is(Kind::Object); ++calls) {
            const pickle::Items arguments = node.arguments();
            if (const auto objects = file_.is_plain() ? objects_of_array(node) : std::nullopt) {
                node = *objects;
            } else if (node.name().starts_with("torch.jit._pickle.") ||
                       (node.name() == "builtins.tuple" && arguments.size() == 1 && arguments[0].is(Kind::Tuple))) {
                node = arguments[0];
            } else {
                break;
            }
        }
        return node;
    }

    void visit(Node node, Place place)
    {
        current_ = place.path.value_or("");
        node = content_of(node);
        if (auto leaf = value_leaf(node)) {
            add_leaf(*std::move(leaf), std::move(place));
        } else if (const auto seen = visits_.find(node.id());
                   seen != visits_.end() && (seen->second.is_open || seen->second.in_cycle)) {
            ++references_;
            add_leaf(named_value(seen->second.path, "reference"), std::move(place));
        } else if (auto shards = rank_ != nullptr ? rank_shards(file_, node) : std::nullopt) {
            add_shards(node, *std::move(shards), std::move(place));
        } else if (auto tensor = find_tensor(node)) {
            add_tensor(node, *std::move(tensor), std::move(place));
        } else if (auto opaque = opaque_tensor(file_, node)) {
            budget_.spend_text(opaque->description_bytes);
            add_leaf(std::move(opaque->leaf), std::move(place),
                     [stored = std::move(opaque->stored)] { return stored; });
        } else if (node.is(Kind::Persistent)) {
            add_persistent(node, std::move(place));
        } else {
            add_container(node, container_of(node, budget_), std::move(place));
        }
    }

    std::optional<DenseTensor> find_tensor(Node node)
    {
        auto array = arrays_.find(node.id());
        if (array == arrays_.end()) {
            auto saved = numpy_array(node, file_name_);
            if (!saved) {
                return dense_tensor(file_, node);
            }
            // Several arrays can each be a copy of one short text.
            constexpr std::uint64_t most_copied_bytes = 4096;
            budget_.spend_text(std::min(saved->type.size_bytes(), most_copied_bytes));
            array = arrays_.emplace(node.id(), *std::move(saved)).first;
        }
        return DenseTensor{.saved = array->second, .hints = {{hint::type, "ndarray"}}};
    }

    void add_shards(Node node, RankShards shards, Place place)
    {
        if (rank_->dtensor_form.empty() && !shards.mesh.empty() && shards.damage.empty()) {
            rank_->dtensor_form = dtensor_form_of(node);
        }
        add_leaf({.kind = LeafKind::Placeholder, .type = shards.type}, std::move(place));
        rank_->sharded.emplace(current_, std::move(shards));
    }

    void add_persistent(Node node, Place place)
    {
        const Node id = node.persistent_id();
        const bool is_class = id.is(Kind::Tuple) && id.items()[0].is(Kind::Global);
        if (!is_class && (!id.is(Kind::Tuple) || id.items()[0].text() != "module")) {
            fail(ErrorKind::Unsupported, "a persistent object of an unknown kind is not supported");
        }
        add_leaf(named_value(id.items()[is_class ? 0 : 1].name(), "global"), std::move(place));
    }

    void add_tensor(Node node, DenseTensor tensor, Place place)
    {
        const auto& [type, chunk, sequential] = tensor.saved;
        Leaf leaf = damaged({.type = type, .hints = std::move(tensor.hints)}, tensor.damage);
        if (chunk.bytes && element_count(type.shape) > 0) {
            const auto [first, is_new] =
                first_paths_.try_emplace(Memory{chunk.bytes, chunk.offset_bytes, type.dtype, type.shape, chunk.strides,
                                                tensor.conjugated, tensor.negated},
                                         current_);
            if (!is_new) {
                leaf.tied_to = first->second;
                budget_.spend_text(first->second.size());
            }
        }
        if (rank_ != nullptr && (tensor.storage_crc != 0 || element_count(type.shape) == 0)) {
            rank_->contents[current_] = fmt::format("{} {} {} {} {}", tensor.storage_crc, chunk.offset_bytes,
                                                    describe(chunk.strides), tensor.conjugated, tensor.negated);
        }
        if (!tensor.wrapper.empty()) {
            wrappers_.emplace(tensor.wrapper);
        }
        Container attributes;
        if (tensor.attributes && !tensor.attributes->is(Kind::None)) {
            if (auto json = budget_.tagged_json(*tensor.attributes)) {
                leaf.hints[hint::attributes] = *std::move(json);
            } else {
                attributes.children.push_back({.name = hint::state_key, .content = *tensor.attributes});
            }
        }
        add_leaf(std::move(leaf), place, [saved = std::move(tensor.saved)] {
            return single_chunk(saved.type.shape, saved.chunk, saved.sequential);
        });
        if (!attributes.children.empty()) {
            place.path = place.path.value_or("");
            descend(node, attributes, place);
        }
    }

    void add_leaf(Leaf leaf, Place place, SourceBuilder::Locate locate = {})
    {
        leaf.path = place.path.value_or("");
        budget_.spend_text(text_bytes(leaf));
        if (place.info != NodeInfo{}) {
            nodes_.emplace_back(leaf.path, std::move(place.info));
        }
        leaves_.emplace_back(std::move(leaf), std::move(locate));
    }

    /// `node` is absent for a run of nodes that is no object of its own.
    void add_container(std::optional<Node> node, Container container, Place place)
    {
        container.info.key = std::move(place.info.key);
        container.info.hints.merge(place.info.hints);
        place.info = std::move(container.info);
        budget_.spend_text(place.info.class_name.size());
        if (container.children.empty() && place.path) {
            Leaf leaf{.kind = LeafKind::Value, .value = EmptyContainer{place.info.container}};
            if (place.info.class_name.empty()) {
                place.info.container = {};
            }
            add_leaf(std::move(leaf), std::move(place));
            return;
        }
        if (const auto seen = node ? visits_.find(node->id()) : visits_.end();
            seen != visits_.end() && place.info.container != ContainerKind::Tuple) {
            place.info.hints[hint::same_as] = seen->second.path;
            budget_.spend_text(seen->second.path.size());
        }
        if (!place.path) {
            root_ = place.info;
        } else if (place.info != NodeInfo{}) {
            nodes_.emplace_back(*place.path, place.info);
        }
        if (node) {
            descend(*node, container, place);
        } else {
            visit_children(container, place, place.repeated);
        }
    }

    void descend(Node node, Container& container, const Place& place)
    {
        const auto [entry, is_new] = visits_.try_emplace(node.id(), Visit{place.path.value_or("")});
        Visit& own = entry->second;
        const std::size_t references_before = references_;
        own.is_open = true;
        visit_children(container, place, place.repeated || !is_new);
        own.is_open = false;
        own.in_cycle = references_ != references_before;
    }

    void visit_children(Container& container, const Place& place, bool repeated)
    {
        if (place.depth >= max_tree_depth) {
            fail(ErrorKind::Unsupported, "its tree nests deeper than the limit of {} levels", max_tree_depth);
        }
        budget_.spend_nodes(container.children.size(), repeated);
        for (Child& child : container.children) {
            Place below{child_path(place.path ? &*place.path : nullptr, child.name), std::move(child.info),
                        place.depth + 1, repeated};
            budget_.spend_text(below.path->size());
            if (const Node* node = std::get_if<Node>(&child.content)) {
                visit(*node, std::move(below));
            } else {
                add_container(std::nullopt, tuple_of(std::get<pickle::Items>(child.content)), std::move(below));
            }
        }
    }

    SavedFile& file_;
    RankDetails* rank_;
    Message file_name_;
    TreeBudget budget_;
    /// The path being visited.
    std::string current_;
    std::size_t references_ = 0;
    std::unordered_map<std::uint32_t, Visit> visits_;
    std::unordered_map<std::uint32_t, SavedTensor> arrays_;
    std::map<Memory, std::string> first_paths_;

    std::set<std::string> wrappers_;
    std::optional<NodeInfo> root_;
    std::vector<std::pair<std::string, NodeInfo>> nodes_;
    std::deque<std::pair<Leaf, SourceBuilder::Locate>> leaves_;
};

} // namespace

void graft(SourceBuilder& builder, SavedFile& file, const std::optional<std::string>& path, std::optional<int> rank)
{
    TreeWalk tree(file);
    tree.walk(path);
    tree.move_to(builder, !path, rank);
}

RankDetails graft_rank(SourceBuilder& builder, SavedFile& file)
{
    RankDetails details;
    TreeWalk tree(file, &details);
    tree.walk(std::nullopt);
    tree.move_to(builder, true, std::nullopt);
    return details;
}

bool graft_if_it_has_data(SourceBuilder& builder, SavedFile& file, const std::string& path)
{
    TreeWalk tree(file);
    tree.walk(path);
    const bool has_data = tree.has_data();
    if (has_data) {
        tree.move_to(builder, false, std::nullopt);
    }
    return has_data;
}

void graft(SourceBuilder& builder, const ByteSourcePtr& file, const std::optional<std::string>& path,
           std::optional<int> rank)
{
    SavedFile saved(file);
    graft(builder, saved, path, rank);
}

} // namespace shardscope::torch
