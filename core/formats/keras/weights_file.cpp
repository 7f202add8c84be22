#include "core/formats/keras/weights_file.hpp"

#include "core/formats/codecs/hdf5/deflated_chunks.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/store.hpp"

#include <algorithm>
#include <set>

namespace shardscope::keras {

bool is_hdf5(const ByteSource& file)
{
    constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";
    constexpr std::uint64_t least_user_block_bytes = 512;
    for (std::uint64_t at = 0; at + signature.size() <= file.size_bytes();
         at = std::max(least_user_block_bytes, 2 * at)) {
        if (file.read_string(at, signature.size()) == signature) {
            return true;
        }
    }
    return false;
}

WeightsFile::WeightsFile(std::shared_ptr<hdf5::IsolatedReader> library, const Location& path, ByteSourcePtr bytes,
                         hdf5::Extent extent)
    : library_(std::move(library)), path_(path), bytes_(std::move(bytes)), extent_(extent),
      listing_(library_->list(path, extent))
{
}

bool WeightsFile::is_from_keras() const
{
    const auto is_legacy_mark = [](const auto& pair) {
        return pair.first == "keras_version" || pair.first == "layer_names" || pair.first == "model_config";
    };
    // Keras 3 gives the model itself a group of variables, even if it has none.
    const auto is_own_variables = [](const Leaf& leaf) {
        return leaf.path == "vars" || leaf.path == "vars/0" ||
               (leaf.path.starts_with("layers/") && leaf.path.ends_with("/vars/0"));
    };
    return std::ranges::any_of(tree().metadata, is_legacy_mark) || std::ranges::any_of(tree().leaves, is_own_variables);
}

void WeightsFile::add_to(SourceBuilder& builder, const std::function<bool(const Leaf&)>& wanted) &&
{
    Checkpoint& whole = builder.checkpoint();
    Checkpoint& part = listing_.tree;
    whole.nodes.merge(part.nodes);
    for (const Notice& notice : part.notices) {
        add_notice(whole, notice.message, notice.level);
    }
    const Message fetched = "The HDF5 library reads only local files, so all of this checkpoint was downloaded to the "
                            "temporary folder.";
    if (path_.store().is_distant() && std::ranges::count(whole.notes, fetched.text()) == 0) {
        add_notice(whole, fetched);
    }
    std::set<std::string> keys;
    for (const auto& [key, value] : whole.metadata) {
        keys.insert(key);
    }
    for (auto& pair : part.metadata) {
        if (!keys.contains(pair.first)) {
            whole.metadata.push_back(std::move(pair));
        }
    }
    for (std::size_t i = 0; i < part.leaves.size(); ++i) {
        if (!wanted || wanted(part.leaves[i])) {
            add_leaf(builder, std::move(part.leaves[i]), listing_.storage[i]);
        }
    }
}

void WeightsFile::add_leaf(SourceBuilder& builder, Leaf leaf, const hdf5::Storage& storage) const
{
    if (!leaf.damage.empty()) {
        const Message why = say("{}: {}", path_, damage_of(leaf));
        leaf.damage.clear();
        mark_damaged(leaf, why);
    }
    if (!leaf.has_data() || !leaf.damage.empty()) {
        builder.add(std::move(leaf));
        return;
    }
    const auto decode = storage.is_big_endian ? byte_swapper(leaf.type->dtype) : nullptr;
    if (storage.offset_bytes) {
        builder.add(std::move(leaf), Chunk{bytes_, *storage.offset_bytes, {}, decode});
        return;
    }
    SourceBuilder::Locate locate = [library = library_, path = path_, bytes = bytes_, extent = extent_, decode,
                                    name = join(keys_of(leaf.path), "/"), type = *leaf.type, kind = leaf.kind] {
        if (const std::string chunks = kind == LeafKind::Tensor ? library->deflated_chunks(path, name, extent) : "";
            !chunks.empty()) {
            return hdf5::stored_in_deflated_chunks(chunks, bytes, type, decode);
        }
        return single_chunk(type.shape, {library->dataset(path, name, extent, bytes), 0, {}, decode}, true);
    };
    builder.add(std::move(leaf), std::move(locate));
}

} // namespace shardscope::keras
