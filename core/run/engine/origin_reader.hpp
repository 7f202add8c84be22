#pragma once

#include "core/run/engine/spilled_tensor.hpp"

#include <map>

namespace shardscope {

/// A saved tensor, with the views and spilled copies that its pieces read it through. Safe from any thread.
class OriginReader {
public:
    using ReaderPtr = std::shared_ptr<const TensorReader>;

    /// `walks` is how many LeafWalks will take a part of it.
    OriginReader(const Source& source, std::size_t leaf, TensorReader::Checks checks, std::size_t walks)
        : saved_(std::make_shared<const TensorReader>(source, leaf, checks)), walks_(walks)
    {
    }

    [[nodiscard]] const TensorReader& saved() const { return *saved_; }
    [[nodiscard]] std::size_t walks() const { return walks_; }

    /// For a Piece::view, which may be empty. The flag says whether it is a spilled copy.
    std::pair<ReaderPtr, bool> reader_for(const Shape& view);

    /// The spilled copy of that view, which is laid out as the first caller asks.
    ReaderPtr spill(const Shape& view, const SpillLayout& layout, const SpillSpace& space);

private:
    ReaderPtr saved_;
    std::size_t walks_;
    std::mutex mutex_;
    std::map<Shape, ReaderPtr> views_;
    std::map<Shape, ReaderPtr> spills_;
};

} // namespace shardscope
