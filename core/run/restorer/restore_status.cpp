#include "core/model/fail.hpp"
#include "core/run/restorer/restoration.hpp"

namespace shardscope {

std::vector<std::string> RestoreStatus::paths(State state) const
{
    std::vector<std::string> found;
    for (const Key& key : keys) {
        if (key.state == state) {
            found.push_back(key.path);
        }
    }
    return found;
}

void RestoreStatus::require_existing_matched() const
{
    if (!existing_matched()) {
        fail(ErrorKind::Conflict, "{}: no checkpoint gave a value to {}; check their names, or the mapping", location,
             some_of(unmatched));
    }
}

void RestoreStatus::require_nontrivial() const
{
    if (!nontrivial()) {
        fail(ErrorKind::Conflict, "{}: none of its values is in use, as {}", location,
             paths(State::Shadowed).empty() ? "no variable matched" : "a newer checkpoint shadows those that matched");
    }
}

void RestoreStatus::require_consumed() const
{
    require_existing_matched();
    if (const auto pending = paths(State::Pending); !pending.empty()) {
        fail(ErrorKind::Conflict, "{}: no variable has taken {}", location, some_of(pending));
    }
    require_nontrivial();
}

} // namespace shardscope
