#include "core/cli/commands/listing.hpp"
#include "core/cli/output/leaf_json.hpp"
#include "core/cli/output/message_json.hpp"
#include "core/families/summary.hpp"
#include "core/model/damage.hpp"

namespace shardscope::cli {
namespace {

void write_shards(JsonWriter& json, const std::vector<Shard>& shards)
{
    json.begin_array();
    for (const Shard& shard : shards) {
        json.begin_object().key("rank").integer(shard.rank);
        json.key("offset").integers(shard.box.offset).key("shape").integers(shard.box.shape).end();
    }
    json.end();
}

void write_leaf(JsonWriter& json, const Listing& listing, std::size_t position)
{
    const Leaf& leaf = listing.checkpoint.leaves[position];
    write_leaf_name(json.begin_object(), leaf);
    write_leaf_type(json, leaf);
    if (!leaf.damage.empty()) {
        write_facts(json.key("damage").string(leaf.damage), damage_of(leaf));
    } else if (leaf.kind == LeafKind::Value) {
        json.key("value").value(leaf.value);
    }
    if (leaf.has_data() && leaf.damage.empty()) {
        json.key("bytes").integer(leaf.size_bytes()).key("layout").string(describe_layout(leaf));
    }
    if (leaf.tied_to) {
        json.key("tied_to").string(*leaf.tied_to);
    }
    if (listing.shows_shards_of(leaf)) {
        write_shards(json.key("shards"), shards_of(leaf, listing.checkpoint.mesh));
    }
    if (const std::string digest = listing.sha256_of(position); !digest.empty()) {
        json.key("sha256").string(digest);
    }
    json.end();
}

} // namespace

void print_listing_json(Output& out, const Listing& listing)
{
    const Checkpoint& checkpoint = listing.checkpoint;
    JsonWriter json(out);
    json.begin_object().key("format").string(checkpoint.format).key("location").string(checkpoint.location);
    write_mesh(json, checkpoint.mesh);
    write_notices(json.key("notes").strings(checkpoint.notes), notices_of(checkpoint));
    if (const auto model = families::summarize_model(checkpoint)) {
        json.key("model").literal(model->json);
    }
    json.key("metadata").begin_object();
    for (const auto& [key, value] : checkpoint.metadata) {
        json.key(key).value(value);
    }
    json.end().key("leaves").begin_array();
    for (const std::size_t position : listing.leaves) {
        write_leaf(json, listing, position);
    }
    json.end().end();
}

} // namespace shardscope::cli
