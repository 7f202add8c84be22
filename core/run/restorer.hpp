#pragma once

#include "core/formats/source.hpp"

#include <functional>

namespace shardscope {

/// Memory of a program's own that a Restorer fills. It must stay valid until it is forgotten or replaced.
struct Variable {
    std::string name;
    /// Of the whole tensor. Both must equal the saved ones: nothing is cast.
    TensorType type;
    /// The whole tensor or, given `boxes`, those one after another, each in C order.
    std::span<std::byte> data;
    /// This rank's shard, as boxes_of_rank gives it.
    std::optional<std::vector<Box>> boxes;
    /// Set if the values belong where the library cannot write, such as on a GPU, and a Deliver takes them there.
    /// `data` then only tells, by its address, which variables are one, and may be a single byte.
    bool is_elsewhere = false;
};

/// Fills variables that are elsewhere, each given by its name, from those leaves of `source`, which have just been read
/// and checked. If it throws, nothing has changed but what it wrote.
using Deliver =
    std::function<void(const SourcePtr& source, const std::vector<std::pair<std::string, std::size_t>>& leaves)>;

/// From a variable's name to a checkpoint's path. Empty for the name as it is.
using KeyMapping = std::function<std::string(std::string_view name)>;

/// Takes `prefix` off the names that have it, and leaves the others alone.
KeyMapping without_prefix(std::string prefix);

struct RestoreOptions {
    KeyMapping key_of;
    /// Lets several variables take one saved value, which is otherwise a conflict.
    bool share_keys = false;
    /// Whose per-rank state to use.
    int rank = 0;
};

/// What has become of one checkpoint of a Restorer's stack.
struct RestoreStatus {
    enum class State : std::uint8_t { Pending, Restored, Shadowed };

    struct Key {
        std::string path;
        State state = State::Pending;
        /// Those that it was restored to or, if it is shadowed, that took another checkpoint's value.
        std::vector<std::string> variables;
        /// The position of that other checkpoint.
        std::optional<std::size_t> shadowed_by;
    };

    std::string location;
    /// Every saved leaf but Placeholders and empty containers.
    std::vector<Key> keys;
    /// The variables that have no value from any checkpoint.
    std::vector<std::string> unmatched;

    [[nodiscard]] std::vector<std::string> paths(State state) const;

    [[nodiscard]] bool existing_matched() const { return unmatched.empty(); }
    /// Whether any of its values is in use.
    [[nodiscard]] bool nontrivial() const { return !paths(State::Restored).empty(); }
    /// Both of those, and nothing is pending.
    [[nodiscard]] bool consumed() const { return existing_matched() && nontrivial() && paths(State::Pending).empty(); }

    /// These throw Conflict, naming what is amiss.
    void require_existing_matched() const;
    void require_nontrivial() const;
    void require_consumed() const;
};

/// Restore on create: an ordered stack of checkpoints whose values go to variables that exist, and wait for those that
/// do not yet. The newest checkpoint that has data for a variable's key wins, and a saved value is used once.
/// A call that throws has changed nothing. Safe to use from several threads, which take turns.
class Restorer {
public:
    /// `warn` is told of saved values that are dropped while still pending; by default, standard error is.
    explicit Restorer(std::function<void(const std::string&)> warn = {});
    Restorer(const Restorer&) = delete;
    Restorer& operator=(const Restorer&) = delete;
    ~Restorer();

    /// Puts a checkpoint on top, fills the variables that exist, and gives its position. So that a failure changes
    /// nothing, their new values are all read before the first is assigned, which takes as much memory again.
    std::size_t restore(SourcePtr source, RestoreOptions options = {}, const Deliver& deliver = {});

    /// Registers a variable, and fills it from the stack or else calls `initialize`, if given. True if it was
    /// restored. Asking again for the same memory does nothing; other memory replaces the variable of that name.
    /// Reads only now, and throws Corrupt if the checkpoint's files have changed since it was opened.
    bool create(const Variable& variable, const std::function<void(std::span<std::byte>)>& initialize = {},
                const Deliver& deliver = {});

    /// The same for a saved value, such as a step count.
    std::optional<Value> take_value(const std::string& name);

    /// The type of the tensor that a variable of this name would get: how an optimizer learns which slots to create.
    [[nodiscard]] std::optional<TensorType> pending_type(const std::string& name) const;

    /// Before a variable's memory is freed. What it used stays used.
    void forget(const std::string& name);

    /// The position of the checkpoint that a variable has its value from.
    [[nodiscard]] std::optional<std::size_t> source_of(const std::string& name) const;

    [[nodiscard]] RestoreStatus status(std::size_t position) const;

    /// Silences the warning about that checkpoint's pending values. They stay pending, and the checks still fail.
    void expect_partial(std::size_t position);

    /// The variables, which must be whole, for save_checkpoint. Pending values are carried over under their saved
    /// paths, or else warned about. The result refers to the variables' memory.
    [[nodiscard]] SourcePtr to_save(bool carry_pending, const KeyMapping& key_of = {}) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace shardscope
