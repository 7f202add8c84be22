#include "core/formats/orbax/pytree_metadata.hpp"

#include "core/formats/orbax/python_json.hpp"
#include "core/model/base64.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

namespace shardscope::orbax {
namespace {

std::string text_of(const Json& json)
{
    return json.is_string() ? json.get<std::string>() : json.dump();
}

SavedLeaf leaf_from(const Json& json)
{
    const Json& value = json.at("value_metadata");
    SavedLeaf leaf{.value_type = value.at("value_type"), .skips_deserializing = value.value("skip_deserialize", false)};
    if (value.contains(placeholder_mark)) {
        leaf.value_type = "placeholder";
    }
    const Json& keys = json_array(json.at("key_metadata"));
    if (keys.size() > flax::max_tree_depth) {
        fail(ErrorKind::Unsupported, "its tree is nested deeper than the limit of {}", flax::max_tree_depth);
    }
    for (const Json& key : keys) {
        leaf.keys.push_back({text_of(key.at("key")), key.at("key_type") == 1});
        leaf.name += (leaf.keys.size() > 1 ? "." : "") + leaf.keys.back().text;
    }
    return leaf;
}

void collect_devices(const Json& json, std::vector<std::int64_t>& ids)
{
    if (!json.is_array()) {
        ids.push_back(json_integer(json.at("id")));
        return;
    }
    for (const Json& part : json) {
        collect_devices(part, ids);
    }
}

ShardingPtr sharding_from(const Json& json)
{
    if (json.at("sharding_type") != "NamedSharding" || json.at("axis_names").empty()) {
        return nullptr;
    }
    const Shape sizes = json_integers(json.at("shape"));
    std::vector<MeshAxis> axes;
    axes.reserve(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
        axes.push_back({text_of(json.at("axis_names").at(i)), json_int(sizes[i])});
    }
    Sharding sharding{.mesh = Mesh(std::move(axes)), .rule = {.cut = CutRule::Exact}};
    if (const Json devices = json.value("device_mesh", Json()); !devices.is_null()) {
        collect_devices(devices.at("mesh"), sharding.devices);
    }
    if (std::ssize(sharding.devices) != sharding.mesh.ranks()) {
        sharding.devices.clear();
    }
    auto& dimensions = sharding.rule.dimensions;
    for (const Json& names : json_array(json.at("partition_spec"))) {
        // A null has no items, and a string is its own only item.
        DimensionCut& cut = dimensions.emplace_back();
        for (const Json& name : names) {
            cut.axes.push_back(text_of(name));
        }
    }
    while (!dimensions.empty() && dimensions.back().axes.empty()) {
        dimensions.pop_back();
    }
    return std::make_shared<const Sharding>(std::move(sharding));
}

} // namespace

PytreeMetadata read_pytree_metadata(const Location& file)
{
    PytreeMetadata metadata;
    interpret_json_file(file, [&](const Json& json, std::string_view text) {
        const Json& tree = json.at("tree_metadata");
        if (!tree.is_object()) {
            fail(ErrorKind::Corrupt, "its tree_metadata is not an object");
        }
        for (const std::string& key : json_keys_in_order(text, "tree_metadata")) {
            metadata.leaves.push_back(leaf_from(tree.at(key)));
        }
        if (const Json flag = json.value("use_ocdbt", Json()); !flag.is_null()) {
            metadata.uses_ocdbt = flag.get<bool>();
        }
        metadata.stores_every_chunk = json.value("store_array_data_equal_to_fill_value", false);
        if (const Json custom = json.value("custom_metadata", Json()); !custom.empty()) {
            metadata.custom = custom.dump();
        }
    });
    return metadata;
}

bool is_json_object(std::string_view text)
{
    return text.starts_with('{') && Json::accept(text);
}

TextByName read_strings(const Location& folder)
{
    TextByName strings;
    interpret_json_file(folder / "_strings.json",
                        [&](const Json& json, std::string_view /*text*/) { strings = json.get<TextByName>(); });
    return strings;
}

TextByName read_random_key_impls(const Location& folder)
{
    // Every process that holds a key says the same of it, and a key's array is on all of them.
    const Location file = folder / "array_metadatas" / "process_0";
    TextByName impls;
    if (!is_file(file)) {
        return impls;
    }
    interpret_json_file(file, [&](const Json& json, std::string_view /*text*/) {
        for (const Json& entry : json_array(json.at("array_metadatas"))) {
            const Json& array = entry.at("array_metadata");
            if (const Json extra = array.value("ext_metadata", Json()); extra.contains("random_key_impl")) {
                impls[array.at("param_name")] = text_of(extra.at("random_key_impl"));
            }
        }
    });
    return impls;
}

std::map<std::string, ShardingPtr> read_shardings(const Location& folder)
{
    std::map<std::string, ShardingPtr> shardings;
    if (!is_file(folder / "_sharding")) {
        return shardings;
    }
    interpret_json_file(folder / "_sharding", [&](const Json& json, std::string_view /*text*/) {
        std::map<std::string_view, ShardingPtr> by_text;
        for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
            const auto& text = value.get_ref<const std::string&>();
            const auto [known, is_new] = by_text.try_emplace(text);
            if (is_new) {
                known->second = sharding_from(parse_json(text));
            }
            if (known->second) {
                // The first releases did not encode the name.
                shardings[key] = known->second;
                shardings[from_base64(key, Base64::Url).value_or(key)] = known->second;
            }
        }
    });
    return shardings;
}

} // namespace shardscope::orbax
