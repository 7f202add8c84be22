#pragma once

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/plan/plan.hpp"
#include "core/run/engine/workers.hpp"

#include <map>
#include <memory>
#include <mutex>

namespace shardscope {

/// The readers of saved tensors of which several targets each take a part, such as stacked layers. With one reader for
/// all the parts, a checksum over the whole is made from what they read anyway. Safe from any thread.
class SharedReaders {
public:
    std::shared_ptr<const TensorReader> take(const Source& source, LeafRef leaf);

    /// After reading so many `elements` with what take() gave. Finishes the reader if it is no longer needed.
    void give_back(LeafRef leaf, std::int64_t elements);

    /// Finishes the others. Until then, not all that was read has been checked.
    void finish(Workers& workers);

private:
    struct Shared {
        std::shared_ptr<const TensorReader> reader;
        int users = 0;
        std::int64_t elements_read = 0;
    };

    std::mutex mutex_;
    std::map<LeafRef, Shared> readers_;
};

} // namespace shardscope
