#pragma once

#include "core/plan/resolve/derivation.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// The arithmetic of a plan, as plain data. core/run/compute writes it down and carries it out.
namespace shardscope {

class Source;

/// Floats are widened to float32 unless it says otherwise, and the result is rounded once.
enum class Operation : std::uint8_t {
    Gather,    ///< `pieces`, cast if need be.
    View,      ///< Elements within an operand of bytes. `sizes` are their strides and then their offset in bytes.
    Constant,  ///< numbers[0] everywhere.
    Sum,       ///< Of each operand times its number, in float64 and in order.
    First,     ///< The first operand. Elements in which another differs are counted.
    Equal,     ///< The same, but a difference stops the job. `variant` says so.
    Scale,     ///< (codes - zero points) × scales, of codes, scales and perhaps zero points. `sizes` is a block.
    Ggml,      ///< The values in rows of ggml's blocks of the type `variant`.
    Mxfp4,     ///< The values of blocks [..., n, 16] and their scales [..., n].
    LowRank,   ///< W + B·A × numbers[0], of W, A, B and perhaps DoRA's magnitudes. `variant` is a lora_ name below.
    AddScaled, ///< The first operand, and the second times numbers[0].
    Fp8Scales, ///< What is stored as the scales of a matrix, for its blocks of `sizes`.
    Fp8Codes,  ///< Its codes.
};

std::string_view name_of(Operation operation);
std::optional<Operation> operation_named(std::string_view name);

/// W is [out, in].
inline constexpr std::string_view lora_linear = "linear";
/// W is [in, out].
inline constexpr std::string_view lora_transposed = "transposed";
/// The same, but the product is rounded to W's dtype before it is added.
inline constexpr std::string_view lora_embedding = "embedding";

/// The LeafRef::source of an operand that is one of Computation::tensors. Computation::inputs count on from it.
inline constexpr std::size_t computed_here = 0;

struct ComputedTensor {
    Operation operation = Operation::Gather;
    TensorType type;
    /// Whole tensors. A computed one comes earlier in the table.
    std::vector<LeafRef> operands;
    std::vector<double> numbers;
    Shape sizes;
    std::string variant;
    /// The leaf of each origin, here and in `derivation`, is a position in `operands`.
    std::vector<Piece> pieces;
    /// What the pieces are proved against. A plan file does not hold it, and it is not compared.
    DerivationPtr derivation;

    bool operator==(const ComputedTensor& other) const;
};

/// A key of config.json that arithmetic has made untrue.
struct ConfigChange {
    std::string key;
    /// As JSON. Empty to remove the key.
    std::string value;

    bool operator==(const ConfigChange&) const = default;
};

struct Computation {
    /// About one leaf of the checkpoint that the computation gives.
    struct Result {
        /// The position of the leaf that it stands for, in `opened`.
        std::optional<std::size_t> opened;
        /// What has been done to it, in a few words each.
        std::vector<std::string> changes;
        /// The paths that it had before, by which patterns still find it.
        std::vector<std::string> other_names;
        /// How much must be read to compute all of it.
        std::uint64_t saved_bytes = 0;
        /// If not empty, why it cannot be computed. It is then as it was.
        Message conflict;
        /// Whether its values are other than the saved ones.
        bool is_computed = false;
        /// Whether only an averaged checkpoint has it, so that it is there just to be in conflict or to be left out.
        bool is_stranger = false;
        /// Whether it cannot be averaged, and is known to differ between the checkpoints.
        bool differs = false;
        /// Set on new codes and scales, which no cast may touch.
        bool has_fixed_dtype = false;
    };

    /// A saved leaf for which that checkpoint has none.
    struct Spent {
        std::string path;
        /// Consumed or Unused.
        Verdict verdict = Verdict::Consumed;
        std::string reason;
        std::uint64_t skipped_bytes = 0;
    };

    // A plan file holds these four.

    /// The first source, then the averaged checkpoints, and then the adapters.
    std::vector<PlanSource> inputs;
    std::vector<ComputedTensor> tensors;
    /// For each leaf of that checkpoint, the tensor that holds its data, if it has any.
    std::vector<LeafRef> data;
    std::vector<ConfigChange> config_changes;

    /// The first source as it was opened, and the checkpoints of all `inputs`.
    std::shared_ptr<const Source> opened;
    std::vector<std::shared_ptr<const Checkpoint>> checkpoints;
    Computing asked;
    /// False while some of that waits for a conversion to be turned into rules.
    bool is_complete = true;
    /// Set if the arithmetic acts on the result's names: the naming_rules that have been carried out before it.
    std::optional<Recipe> naming;
    /// For each leaf.
    std::vector<Result> results;
    std::vector<Spent> spent;
    std::vector<Notice> notices;
    /// Conflicts that belong to no one leaf.
    std::vector<Message> conflicts;
};

inline bool computes(const Recipe& recipe)
{
    return recipe.computing != Computing{};
}

/// The rules of `recipe` that choose the first source's leaves and give them their names and shapes.
Recipe naming_rules(const Recipe& recipe);

/// Every checkpoint that a job for `plan` reads.
std::vector<PlanSource> inputs_of(const Plan& plan);

/// The plan's arithmetic, with its checkpoints named as they were found rather than as they were typed.
Computing located_computing(const Plan& plan);

} // namespace shardscope
