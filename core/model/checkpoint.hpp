#pragma once

#include "core/model/layout.hpp"
#include "core/model/message.hpp"
#include "core/model/value.hpp"

#include <map>

namespace shardscope {

enum class LeafKind : std::uint8_t { Tensor, Value, Opaque, Placeholder };

std::string_view name_of(LeafKind kind);

/// What one format knows about a node and needs in order to write it back, such as "this was a NumPy array".
/// Keys and values are UTF-8. They pass through plans and the native format untouched.
using Hints = std::map<std::string, std::string>;

struct Leaf {
    std::string path;
    LeafKind kind = LeafKind::Tensor;

    /// Of a tensor, and of a Placeholder that stands for one. An opaque leaf's bytes are read as uint8[size].
    /// Absent for a tensor only if damage hides it.
    std::optional<TensorType> type;
    LayoutPtr layout = replicated_layout();

    /// Set on per-rank state: the path then occurs once for each rank that has it.
    std::optional<int> rank;

    Value value;

    /// What an opaque leaf is ("Q8_0", a class name), and the shape that it stands for, if it has one.
    std::string opaque_type;
    std::optional<Shape> opaque_shape;

    /// The path of the earlier tensor that this one was the same memory as. It is still read like any other.
    std::optional<std::string> tied_to;

    /// If not empty, the sentence that says why the data cannot be read.
    std::string damage;

    Hints hints;

    /// `damage`, with its cause and its file.
    Message damage_details;

    [[nodiscard]] bool has_data() const { return kind == LeafKind::Tensor || kind == LeafKind::Opaque; }

    /// Bytes of the data, replicas counted once; 0 for a value or a Placeholder.
    [[nodiscard]] std::uint64_t size_bytes() const { return has_data() && type ? type->size_bytes() : 0; }
};

/// What a path does not say about a node.
struct NodeInfo {
    /// Unused for a leaf.
    ContainerKind container = ContainerKind::Dict;
    /// For ContainerKind::Object, and for a subclass of the other kinds.
    std::string class_name;
    /// The node's key in a dict, if it was not a string.
    std::optional<Value> key;
    Hints hints;

    bool operator==(const NodeInfo&) const = default;
};

struct Computation;
struct ReroutedTables;
struct StepContents;

/// The metadata of a checkpoint of any format: plain data, with no file behind it.
struct Checkpoint {
    /// "hdf5", "safetensors", ...
    std::string format;
    /// The file or folder that holds the whole checkpoint, which may be above or below what was pointed at.
    std::string location;
    /// Tells two saves apart, even two steps of one run.
    std::string fingerprint;

    Mesh mesh;

    /// In the saved order, which is also the order of keys in each container.
    std::vector<Leaf> leaves;

    /// The top container; absent if the checkpoint is one bare leaf, whose path is "".
    std::optional<NodeInfo> root = NodeInfo{};
    /// By path. A node that is not listed is a plain dict, or a leaf, under a string key.
    std::map<std::string, NodeInfo, std::less<>> nodes;

    /// File-level key and value pairs.
    std::vector<std::pair<std::string, Value>> metadata;

    /// Sentences for the person who opened it, such as which step of a run was chosen.
    std::vector<std::string> notes;

    /// Whether the format stores checksums over tensor data.
    bool has_checksums = false;

    /// `notes`, each with its level and its facts.
    std::vector<Notice> notices;

    /// Where `location` is a folder that may hold other things too, such as a Hugging Face model's: the names of the
    /// files that the leaves come from, the index first. Where it is a file that was found in the
    /// folder or archive that was opened: its name. Otherwise empty.
    std::vector<std::string> files;

    /// What rerouted_for did to its id tables, for the planner. Null for a checkpoint as it was saved.
    std::shared_ptr<const ReroutedTables> rerouted;
    /// The files behind a whole training step; see OpenOptions::step. Null for any other checkpoint.
    std::shared_ptr<const StepContents> step;
    /// The arithmetic by which a recipe has made these leaves of the saved ones. Null for a checkpoint as it was saved.
    std::shared_ptr<const Computation> computed;

    /// Position in `leaves`. `rank` is needed only for per-rank state that several ranks have.
    /// Throws NotFound, offering the nearest names, or Usage.
    [[nodiscard]] std::size_t find(std::string_view path, std::optional<int> rank = {}) const;
};

/// "; did you mean …?" from the paths of `checkpoint` and their starts, or nothing.
std::string suggest_paths(const Checkpoint& checkpoint, std::string_view wanted);

/// "'model/w'", or "'rng' of rank 1".
std::string quoted_name(const Leaf& leaf);

/// The shards of a leaf with a type. Per-rank state is on its rank alone.
std::vector<Shard> shards_of(const Leaf& leaf, const Mesh& mesh);

/// describe(Layout), or "rank 1 only" for per-rank state.
std::string describe_layout(const Leaf& leaf);

/// Throws Corrupt for a repeated path, a rank outside the mesh or a layout that does not fit, and as
/// validate(TensorType) does. The layouts of damaged leaves are not checked.
void validate(const Checkpoint& checkpoint);

} // namespace shardscope
