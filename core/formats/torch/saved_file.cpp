#include "core/formats/torch/saved_file.hpp"

#include "core/formats/codecs/pickle/stored_bytes.hpp"
#include "core/formats/torch/dtypes.hpp"
#include "core/model/box.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/mapping.hpp"

#include <mutex>

namespace shardscope::torch {
namespace {

using pickle::Graph;
using pickle::Kind;
using pickle::Node;

constexpr std::string_view pickle_member = "data.pkl";
constexpr std::int64_t legacy_version = 1001;

/// A member whose local header is read only with its data, so that opening does not seek all over the file.
class LazyMember final : public ByteSource, public Mappable {
public:
    LazyMember(ByteSourcePtr file, std::shared_ptr<const ZipArchive> zip, const ZipArchive::Member& member)
        : file_(std::move(file)), zip_(std::move(zip)), member_(member)
    {
    }

    [[nodiscard]] Message name() const override { return file_->name(); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return member_.size_bytes; }
    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        opened().read_at(offset_bytes, out);
    }
    [[nodiscard]] std::unique_ptr<ByteSource> open_cursor() const override { return opened().open_cursor(); }
    void check_whole() const override { opened().check_whole(); }

    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override
    {
        zip_->forecast(member_, offset_bytes, size_bytes, out);
    }

    [[nodiscard]] std::optional<FilePlace> place_of(std::uint64_t offset_bytes, std::uint64_t size_bytes) const override
    {
        return place_in_file(opened(), offset_bytes, size_bytes);
    }

private:
    const ByteSource& opened() const
    {
        const std::scoped_lock lock(mutex_);
        if (!opened_) {
            opened_ = zip_->open(member_);
        }
        return *opened_;
    }

    ByteSourcePtr file_;
    std::shared_ptr<const ZipArchive> zip_;
    const ZipArchive::Member& member_;
    mutable std::mutex mutex_;
    mutable ByteSourcePtr opened_;
};

/// The pickle at `offset_bytes`, which moves past it.
Graph next_pickle(const ByteSourcePtr& file, std::uint64_t& offset_bytes)
{
    Graph graph = Graph::read(file, offset_bytes);
    offset_bytes += graph.size_bytes();
    return graph;
}

/// Stored plans hold fingerprints over just this much of a legacy file: 8 KiB times the power of 4 that covers the
/// pickle.
std::uint64_t legacy_fingerprint_bytes(std::uint64_t pickle_bytes, std::uint64_t available_bytes)
{
    std::uint64_t size_bytes = 8192;
    while (size_bytes < pickle_bytes) {
        size_bytes *= 4;
    }
    return std::min(size_bytes, available_bytes);
}

/// A compressed pickle cannot be read by range, and a small one is not worth it.
ByteSourcePtr in_memory_if_need_be(ByteSourcePtr bytes, bool is_compressed)
{
    constexpr std::uint64_t small_bytes = std::uint64_t{1} << 20U;
    return is_compressed || bytes->size_bytes() <= small_bytes
               ? owned_bytes(bytes->name(), read_all(*bytes, pickle::max_pickle_bytes))
               : std::move(bytes);
}

/// A legacy storage is its element count and then its data. `offset_bytes` moves past both.
Storage next_legacy_storage(const ByteSourcePtr& file, std::uint64_t& offset_bytes, const StorageId& id)
{
    const std::uint64_t data_offset_bytes = offset_bytes + sizeof id.count;
    if (data_offset_bytes + id.size_bytes() > file->size_bytes()) {
        return {.damage =
                    say(Cause::Truncated, "{} is truncated: it ends at byte {}, before the data of this tensor does",
                        file->name(), file->size_bytes())};
    }
    const std::string field = file->read_string(offset_bytes, sizeof id.count);
    if (const auto count = ByteCursor(field, "a count").number<std::int64_t>(); count != id.count) {
        return {.damage = say("{} is corrupt from byte {} on, where a storage has {} elements instead of {}",
                              file->name(), offset_bytes, count, id.count)};
    }
    offset_bytes = data_offset_bytes + id.size_bytes();
    return {.bytes = byte_range(file, data_offset_bytes, id.size_bytes())};
}

} // namespace

std::optional<StorageId> StorageId::of(Node persistent)
{
    const Node id = persistent.persistent_id();
    if (!id.is(Kind::Tuple) || !id.items()[0].is(Kind::String) || id.items()[0].text() != "storage") {
        return std::nullopt;
    }
    const pickle::Items fields = id.items();
    const StorageId storage{.class_name = fields[1].name(),
                            .key = fields[2].text(),
                            .device = fields[3].text(),
                            .dtype = storage_dtype(fields[1].name()),
                            .count = fields[4].integer()};
    if (storage.count < 0 || storage.count > max_tensor_bytes) {
        fail(ErrorKind::Corrupt, "its pickle names a storage of {} elements", storage.count);
    }
    return storage;
}

SavedFile::SavedFile(ByteSourcePtr file, Plain plain) : file_(std::move(file)), is_plain_(true)
{
    constexpr std::uint64_t head_bytes = 4096;
    const ByteSourcePtr rest = byte_range(file_, plain.offset_bytes, file_->size_bytes() - plain.offset_bytes);
    const ByteSourcePtr bytes = plain.is_compressed ? in_memory_if_need_be(rest, true) : rest;
    file_->check_whole(); // Short arrays are copied out of the pickle, so no later read would check them.
    graph_ = with_context(name(), [&] { return Graph::read(bytes); });
    fingerprinted_ = byte_range(bytes, 0, std::min(head_bytes, pickle_bytes()));
}

SavedFile::SavedFile(ByteSourcePtr file, std::string_view pickle_name) : file_(std::move(file))
{
    constexpr std::uint64_t head_bytes = 32;
    constexpr std::uint64_t tar_head_bytes = 1536;
    const std::string head = file_->read_string(0, std::min(head_bytes, file_->size_bytes()));
    if (ZipArchive::has_signature(head)) {
        open_zip(pickle_name);
    } else if (has_legacy_signature(head)) {
        with_context(name(), [&] { open_legacy(); });
    } else if (FirstFormat::has_signature(file_->read_string(0, std::min(tar_head_bytes, file_->size_bytes())))) {
        first_format_ = FirstFormat::read(file_);
        fingerprinted_ = first_format_.pickle;
        graph_ = with_context(name(), [&] { return Graph::read(first_format_.pickle); });
    } else {
        fail(Cause::Truncated, "{} is truncated or corrupt: it does not start as what torch.save writes does", name());
    }
}

bool SavedFile::has_legacy_signature(std::string_view head)
{
    // The first pickle is one magic integer. Protocol 1 spells it out, and from protocol 4 on a frame comes before it.
    constexpr std::string_view magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    constexpr std::size_t framed_offset_bytes = 11;
    return (pickle::has_signature(head) && head.find(magic) <= framed_offset_bytes) ||
           head.starts_with("L119547037146038801333356L\n.");
}

std::optional<std::string> SavedFile::prefix_in(const ZipArchive& zip)
{
    for (const ZipArchive::Member& member : zip.members()) {
        const std::size_t slash = member.name.find('/');
        if (slash != std::string::npos && std::string_view(member.name).substr(slash + 1) == pickle_member) {
            return member.name.substr(0, slash + 1);
        }
    }
    return std::nullopt;
}

void SavedFile::open_zip(std::string_view pickle_name)
{
    zip_ = std::make_shared<ZipArchive>(file_);
    const auto prefix = prefix_in(*zip_);
    if (!prefix) {
        fail(ErrorKind::Corrupt, "{} lacks the member {}, which torch.save always writes", name(), pickle_member);
    }
    prefix_ = *prefix;
    storage_folder_ = fmt::format("{}{}/", prefix_, pickle_name);
    if (const auto* member = zip_->find(prefix_ + "byteorder")) {
        constexpr std::uint64_t max_word_bytes = 64;
        const std::string order = read_all(*zip_->open(*member), max_word_bytes);
        if (order != "little" && order != "big") {
            fail(ErrorKind::Corrupt, "{} gives its byte order as '{}', which is neither little nor big", name(), order);
        }
        big_endian_ = order == "big";
    }
    const ZipArchive::Member& member = *zip_->find(fmt::format("{}{}.pkl", prefix_, pickle_name));
    has_checksums_ = member.crc != 0;
    fingerprinted_ = in_memory_if_need_be(zip_->open(member), member.is_compressed());
    fingerprinted_->check_whole();
    graph_ = with_context(name(), [&] { return Graph::read(fingerprinted_); });
}

bool SavedFile::is_torchscript() const
{
    return zip_ && zip_->find(prefix_ + "constants.pkl") != nullptr;
}

/// The legacy form's data is little-endian whatever machine wrote it.
void SavedFile::open_legacy()
{
    std::uint64_t offset_bytes = 0;
    next_pickle(file_, offset_bytes);
    if (const auto version = next_pickle(file_, offset_bytes).root().integer(); version != legacy_version) {
        fail(ErrorKind::Unsupported, "it is of legacy version {}, and only {} is supported", version, legacy_version);
    }
    next_pickle(file_, offset_bytes);
    const std::uint64_t start = offset_bytes;
    graph_ = next_pickle(file_, offset_bytes);
    fingerprinted_ = byte_range(file_, start, legacy_fingerprint_bytes(pickle_bytes(), file_->size_bytes() - start));
    const Graph keys = next_pickle(file_, offset_bytes);

    std::map<std::string_view, StorageId> ids;
    for (const Node persistent : graph_->persistents()) {
        if (const auto id = StorageId::of(persistent)) {
            ids.emplace(id->key, *id);
        }
    }
    // Each storage is found from the size of the one before, so one fault hides all that follow.
    Storage storage;
    for (const Node key : keys.root().items()) {
        const auto id = ids.find(key.text());
        if (id == ids.end()) {
            fail(ErrorKind::Corrupt, "it lists the storage '{}', which its pickle does not describe", key.text());
        }
        if (!id->second.dtype) {
            fail(ErrorKind::Unsupported, "it holds a {}, which is not supported", id->second.class_name);
        }
        if (storage.damage.empty()) {
            storage = next_legacy_storage(file_, offset_bytes, id->second);
        }
        storages_.emplace(key.text(), storage);
    }
}

Storage SavedFile::zip_storage(const StorageId& id) const
{
    const std::string member_name = storage_folder_ + std::string(id.key);
    const ZipArchive::Member* member = zip_ ? zip_->find(member_name) : nullptr;
    if (member == nullptr) {
        return {.damage = say(Cause::Missing, "{}: the storage '{}' is missing", name(), printable(id.key))};
    }
    if (id.dtype && member->size_bytes != id.size_bytes()) {
        return {.damage =
                    say(Cause::Truncated, "{} is truncated or corrupt: the storage '{}' holds {} bytes instead of {}",
                        name(), printable(id.key), member->size_bytes, id.size_bytes())};
    }
    return {.bytes = std::make_shared<LazyMember>(file_, zip_, *member),
            .compressed = member->is_compressed(),
            .lacks_checksum = member->crc == 0,
            .crc = member->crc};
}

SavedFile* SavedFile::embedded_file(Node node)
{
    if (!node.is(Kind::Object) || node.name() != "torch.storage._load_from_bytes") {
        return nullptr;
    }
    std::unique_ptr<SavedFile>& embedded = embedded_[node.id()];
    if (!embedded) {
        embedded = std::make_unique<SavedFile>(pickle::stored_bytes(node.arguments()[0], name()));
    }
    return embedded->root().is(Kind::Persistent) ? embedded.get() : nullptr;
}

std::optional<StorageId> SavedFile::storage_id(Node node)
{
    if (SavedFile* const embedded = embedded_file(node)) {
        return StorageId::of(embedded->root());
    }
    return node.is(Kind::Persistent) ? StorageId::of(node) : std::nullopt;
}

const SavedTensor* SavedFile::numbered_tensor(Node node) const
{
    if (!first_format_.pickle || !node.is(Kind::Persistent) || node.persistent_id().is(Kind::Tuple)) {
        return nullptr;
    }
    const Node id = node.persistent_id();
    const auto found =
        first_format_.tensors.find(id.is(Kind::Int) ? std::to_string(id.integer()) : std::string(id.text()));
    if (found == first_format_.tensors.end()) {
        fail(ErrorKind::Corrupt, "its pickle names a tensor that the file does not have");
    }
    return &found->second;
}

Storage SavedFile::storage(Node persistent)
{
    if (SavedFile* const embedded = embedded_file(persistent)) {
        return embedded->storage(embedded->root());
    }
    const auto id = StorageId::of(persistent);
    if (!id) {
        fail(ErrorKind::Unsupported, "its pickle refers to something outside the file that is not a storage");
    }
    auto found = storages_.find(id->key);
    if (found == storages_.end()) {
        found = storages_.emplace(id->key, zip_storage(*id)).first;
    }
    Storage storage = found->second;

    // Before torch 0.4 a storage could itself be a view: (key, offset, count).
    constexpr std::size_t view_field = 5;
    const pickle::Items fields = persistent.persistent_id().items();
    if (storage.bytes && id->dtype && fields.size() > view_field && !fields[view_field].is(Kind::None)) {
        const Box view{{fields[view_field].items()[1].integer()}, {fields[view_field].items()[2].integer()}};
        if (!view.lies_within({id->count})) {
            fail(ErrorKind::Corrupt, "its pickle names a view that lies outside the storage '{}'", id->key);
        }
        const std::size_t item = item_bytes(*id->dtype);
        storage.bytes = byte_range(storage.bytes, view.offset[0] * item, view.shape[0] * item);
    }
    return storage;
}

} // namespace shardscope::torch
