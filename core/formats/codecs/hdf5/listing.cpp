#include "core/formats/codecs/hdf5/listing.hpp"

#include "core/model/checkpoint_json.hpp"
#include "core/model/damage.hpp"

#include <nlohmann/json.hpp>

namespace shardscope::hdf5 {

std::string encode(Listing listing)
{
    Json storage = Json::array();
    for (std::size_t i = 0; i < listing.storage.size(); ++i) {
        Leaf& leaf = listing.tree.leaves[i];
        const auto& [offset_bytes, is_big_endian] = listing.storage[i];
        storage.push_back(
            {offset_bytes ? Json(*offset_bytes) : Json(), is_big_endian, leaf.damage, damage_of(leaf).facts().cause});
        if (!leaf.type) {
            leaf.kind = LeafKind::Value; // A tree's JSON has neither damage nor a tensor without a type.
        }
    }
    return Json{{"tree", tree_to_json(listing.tree)}, {"storage", std::move(storage)}, {"notes", listing.tree.notes}}
        .dump();
}

Listing decode_listing(std::string_view text)
{
    const Json json = parse_json(text);
    Listing listing{tree_from_json(json.at("tree"))};
    for (const Json& note : json.at("notes")) {
        add_notice(listing.tree, note.get<std::string>(), Notice::Level::Warning);
    }
    for (Leaf& leaf : listing.tree.leaves) {
        const Json& row = json.at("storage").at(listing.storage.size());
        listing.storage.push_back(
            {row.at(0).is_null() ? std::nullopt : std::optional(row[0].get<std::uint64_t>()), row.at(1).get<bool>()});
        mark_damaged(leaf, say(row.at(3).get<Cause>(), "{}", row.at(2).get<std::string>()));
        if (!leaf.damage.empty() && !leaf.type) {
            leaf.kind = LeafKind::Tensor;
        }
    }
    return listing;
}

} // namespace shardscope::hdf5
