#include "core/storage/store.hpp"

namespace shardscope {

std::vector<std::string> Store::names(const Location& folder) const
{
    std::vector<std::string> found;
    for (StoreEntry& entry : list(folder)) {
        found.push_back(std::move(entry.name));
    }
    return found;
}

} // namespace shardscope
