#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/source.hpp"
#include "core/model/damage.hpp"
#include "core/storage/location.hpp"

namespace shardscope {

/// Collects a checkpoint leaf by leaf, each with the way to its bytes: all that most readers need to be a Source.
class SourceBuilder {
public:
    using Locate = std::function<StoredTensor()>;
    using DataCheck = std::function<std::vector<Message>(const std::function<void()>& poll)>;

    SourceBuilder(std::string format, const Location& location);

    /// The checkpoint so far, for setting everything but its leaves.
    Checkpoint& checkpoint() { return checkpoint_; }

    /// `locate` is needed for an undamaged leaf with data.
    void add(Leaf leaf, Locate locate = {});

    /// A tensor that lies in one chunk. If the chunk's bytes are too few, the leaf is marked as damaged.
    void add(Leaf leaf, Chunk chunk, bool sequential = false);

    /// A fault that harms no leaf, for Source::file_faults.
    void add_fault(Message fault) { faults_.push_back(std::move(fault)); }

    /// A check that reads data, and is therefore made only when Source::file_faults is asked to.
    void set_data_check(DataCheck check) { data_check_ = std::move(check); }

    SourcePtr build() &&;

private:
    Checkpoint checkpoint_;
    std::vector<Locate> locators_;
    std::vector<Message> faults_;
    DataCheck data_check_;
};

} // namespace shardscope
