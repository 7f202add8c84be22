#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace shardscope {

/// Puts the paths of a flat index into the order of a walk over their tree, in which siblings come as first seen.
class TreeOrder {
public:
    void see(const std::string& path) { places_.try_emplace(path, std::ssize(places_)); }

    /// Notes an item of a list, which is ordered by its index rather than by when it was seen.
    void see_item(const std::string& path, std::int64_t index) { places_.try_emplace(path, index); }

    /// Sorts things that have a `path`.
    template <typename Thing>
    void sort(std::vector<Thing>& things)
    {
        std::vector<std::pair<std::vector<std::int64_t>, std::size_t>> keys;
        keys.reserve(things.size());
        for (const Thing& thing : things) {
            keys.emplace_back(places_along(thing.path), keys.size());
        }
        std::ranges::sort(keys);
        std::vector<Thing> sorted;
        sorted.reserve(things.size());
        for (const auto& key : keys) {
            sorted.push_back(std::move(things[key.second]));
        }
        things = std::move(sorted);
    }

private:
    std::vector<std::int64_t> places_along(const std::string& path)
    {
        std::vector<std::int64_t> places;
        for (std::size_t end = 0; end <= path.size(); ++end) {
            if (end == path.size() || path[end] == '/') {
                places.push_back(places_.try_emplace(path.substr(0, end), std::ssize(places_)).first->second);
            }
        }
        return places;
    }

    std::unordered_map<std::string, std::int64_t> places_;
};

} // namespace shardscope
