#pragma once

#include "core/run/restorer.hpp"

#include <unordered_map>

namespace shardscope {

/// "'a', 'b' and 12 more"
std::string some_of(const std::vector<std::string>& names);

/// One checkpoint of a Restorer's stack, and what has become of each of its values.
class Restoration {
public:
    struct Slot {
        std::size_t leaf = 0;
        RestoreStatus::Key key;
    };

    Restoration(SourcePtr source, RestoreOptions options);

    [[nodiscard]] const SourcePtr& source() const { return source_; }
    [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
    [[nodiscard]] const Leaf& leaf_of(const Slot& slot) const { return source_->checkpoint().leaves[slot.leaf]; }

    /// The value for a variable of that name; null if there is none.
    Slot* find(std::string_view name);

    /// Throws Conflict if another variable has that value.
    void require_unclaimed(const Slot& slot, const std::string& name) const;

    /// Throws Conflict if the types differ.
    void require_fit(const Slot& slot, const Variable& variable) const;

    [[nodiscard]] std::vector<std::byte> read(const Slot& slot, const Variable& variable) const;

    /// For variables that are elsewhere. Their values are read twice, so that damage is found before any is touched.
    void check_and_deliver(const std::vector<std::pair<const Slot*, const Variable*>>& wanted,
                           const Deliver& deliver) const;

    bool is_partial_expected = false;

private:
    SourcePtr source_;
    RestoreOptions options_;
    std::vector<Slot> slots_;
    std::unordered_map<std::string_view, std::size_t> by_path_;
};

} // namespace shardscope
