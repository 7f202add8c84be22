#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/source.hpp"
#include "core/storage/location.hpp"

namespace shardscope {

/// Collects a checkpoint leaf by leaf, each with the way to its bytes: all that most readers need to be a Source.
class SourceBuilder {
public:
    using Locate = std::function<StoredTensor()>;

    SourceBuilder(std::string format, const Location& location);

    /// Everything but the leaves is filled in through this.
    Checkpoint& checkpoint() { return checkpoint_; }

    /// `locate` is needed for an undamaged leaf with data.
    void add(Leaf leaf, Locate locate = {});

    /// A tensor that lies in one chunk. If the chunk's bytes are too few, the leaf is marked as damaged.
    void add(Leaf leaf, Chunk chunk, bool sequential = false);

    /// A fault that harms no leaf, for Source::check_files.
    void add_fault(std::string sentence) { faults_.push_back(std::move(sentence)); }

    SourcePtr build() &&;

private:
    Checkpoint checkpoint_;
    std::vector<Locate> locators_;
    std::vector<std::string> faults_;
};

} // namespace shardscope
