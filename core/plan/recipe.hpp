#pragma once

#include "core/model/fused_rule.hpp"
#include "core/model/layout.hpp"
#include "core/model/merge_rule.hpp"

namespace shardscope {

struct Mark {
    enum class Action : std::uint8_t {
        Skip, ///< Make it a Placeholder.
        Keep, ///< Take an earlier mark back.
        Only, ///< Make everything that no Only names a Placeholder. They act together, where the first one stands.
    };

    Action action = Action::Skip;
    std::string pattern;

    bool operator==(const Mark&) const = default;
};

struct ShardRule {
    std::string pattern;
    /// For each dimension its mesh axes, outermost first.
    std::vector<std::vector<std::string>> axes;

    bool operator==(const ShardRule&) const = default;
};

/// Puts tensors on some ranks only: a pipeline stage, or the owner of a table.
struct PlaceRule {
    std::string pattern;
    /// If not empty, the positions are along this mesh axis; else they are ranks.
    std::string axis;
    /// Rising.
    std::vector<int> positions;

    bool operator==(const PlaceRule&) const = default;
};

struct PerRankRule {
    enum class Policy : std::uint8_t {
        Fail, ///< A conflict, if the world changes.
        Keep, ///< Each rank keeps its own. A new one gets that of `from_rank`, or else a Placeholder.
        Copy, ///< Every rank gets that of `from_rank`, which must be set.
        Placeholder,
        Replicated, ///< One copy for all, provided that the saved ones are equal.
    };

    std::string pattern;
    Policy policy = Policy::Fail;
    std::optional<int> from_rank;

    bool operator==(const PerRankRule&) const = default;
};

struct CastRule {
    std::string pattern;
    DType dtype = DType::Float32;

    bool operator==(const CastRule&) const = default;
};

/// One change to the names or the shapes of a source's leaves, as its option spells it.
struct Edit {
    enum class Kind : std::uint8_t {
        Rename,
        Transpose,
        Reshape,
        Resize,
        Split,
        Concat,
        Unstack,
        Stack,
        Drop,
        Copy,
        Tie
    };

    Kind kind = Kind::Rename;
    std::string text;

    bool operator==(const Edit&) const = default;
};

/// A further source, for what those before it lack.
struct Fallback {
    std::string location;
    std::vector<Edit> edits;

    bool operator==(const Fallback&) const = default;
};

/// A setting of the id tables whose path matches, which their checkpoints do not record.
struct IdTableRule {
    std::string pattern;
    std::int64_t number = 0;

    bool operator==(const IdTableRule&) const = default;
};

/// What to do when a new rank is sent more ids than it has rows for.
enum class OverflowPolicy : std::uint8_t { Refuse, Grow, Evict };

/// The arithmetic that a recipe asks for. It acts in the order of these fields.
struct Computing {
    /// The dtype in which quantised weights are given as their real values.
    std::optional<DType> dequantize;
    /// The rows and columns that share a saved scale, for a checkpoint that has no config to say so.
    std::vector<std::int64_t> saved_block;
    /// The checkpoints that are averaged with the first source, which comes before them.
    std::vector<std::string> averaged;
    /// Or this many steps of its run, oldest first, of which it is the last.
    std::optional<int> last_steps;
    /// One for each of those checkpoints. They are equal unless these or `ema` are given.
    std::vector<double> weights;
    std::optional<double> ema;
    /// The PEFT adapters to merge, in order.
    std::vector<std::string> adapters;
    /// If not empty, linear layers become float8_e4m3fn, with a scale for each block of these rows and columns.
    std::vector<std::int64_t> quantize_block;

    bool operator==(const Computing&) const = default;
};

/// What a person wants made of a checkpoint. In each list, later rules override earlier ones.
struct Recipe {
    std::vector<Mark> marks;

    /// Absent to keep the source's mesh and layouts.
    std::optional<Mesh> mesh;
    std::vector<ShardRule> shard_rules;
    /// Ceiling if absent.
    std::optional<CutRule> cut;
    /// Names of built-in shard rules, which come before `shard_rules`.
    std::vector<std::string> presets;
    /// With `merge`, they also say how the ranks' pieces are joined.
    std::vector<FusedRule> fused_rules;
    std::vector<PlaceRule> place_rules;
    std::vector<PerRankRule> per_rank_rules;

    /// The output format; "hdf5" if empty.
    std::string format;
    /// The subtree that becomes the top of the output.
    std::optional<std::string> root;
    std::vector<CastRule> casts;
    /// Of tensors that were one memory, write only the first.
    bool one_of_tied = false;
    /// For a Hugging Face folder.
    std::optional<std::uint64_t> max_shard_bytes;

    /// Of the first source, applied in order.
    std::vector<Edit> edits;
    std::vector<Fallback> fallbacks;
    /// If not empty, the checkpoint or listing whose tree is wanted.
    std::string like;
    /// Makes a conflict of each saved leaf that `like` lacks.
    bool strict = false;

    /// TorchRec's `input_hash_size`, by which ids are routed to ranks.
    std::vector<IdTableRule> id_hash_sizes;
    /// The number of buckets of a hashed table.
    std::vector<IdTableRule> id_buckets;
    OverflowPolicy on_overflow = OverflowPolicy::Refuse;
    /// For data-loader state: what is to change, or what a torchdata state lacks, by name.
    std::vector<std::pair<std::string, std::string>> loader_settings;

    /// For OpenOptions: they act when the source is opened, so the other rules see the joined leaves.
    std::vector<MergeRule> merge;

    /// Gives each pickled torch.nn.Module of the first source as its state_dict(), before `root` and `edits` act.
    bool state_dict = false;
    /// For OpenOptions: the first source is a whole training step. The format "same" implies it.
    bool step = false;

    /// The layout to convert the model to, and that of the source if it is not to be recognised: a name, or a layout's
    /// file. with_model_rules replaces these four with the ordinary rules that they stand for; make_plan refuses them.
    std::string to_layout;
    std::string from_layout;
    /// The model's config.json, or its folder.
    std::string config;
    /// The layers to keep, in their new order: "0-25,27".
    std::string layers;
    /// JSON that says which files go around the weights, as a conversion has worked it out.
    std::string package;

    /// It acts on the first source, which must have passed through with_further_sources or rerouted_for. After
    /// with_model_rules, pass the sources through rerouted_for again.
    Computing computing;

    bool operator==(const Recipe&) const = default;
};

} // namespace shardscope
