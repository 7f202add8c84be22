#include "core/run/engine/origin_reader.hpp"

namespace shardscope {

std::pair<OriginReader::ReaderPtr, bool> OriginReader::reader_for(const Shape& view)
{
    const std::scoped_lock lock(mutex_);
    if (const auto spill = spills_.find(view); spill != spills_.end()) {
        return {spill->second, true};
    }
    if (!view.empty() && !views_.contains(view)) {
        views_.emplace(view, std::make_shared<const TensorReader>(saved_, view));
    }
    return {view.empty() ? saved_ : views_.at(view), false};
}

OriginReader::ReaderPtr OriginReader::spill(const Shape& view, const SpillLayout& layout, const SpillSpace& space)
{
    const std::scoped_lock lock(mutex_);
    if (!spills_.contains(view)) {
        spills_.emplace(view, spilled(view.empty() ? saved_ : views_.at(view), layout, space));
    }
    return spills_.at(view);
}

} // namespace shardscope
