#include "core/formats/torch/saved_file.hpp"

#include "core/formats/torch/dtypes.hpp"
#include "core/model/box.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/byte_cursor.hpp"

#include <mutex>

namespace shardscope::torch {
namespace {

using pickle::Graph;
using pickle::Kind;
using pickle::Node;

constexpr std::string_view pickle_member = "data.pkl";
constexpr std::int64_t legacy_version = 1001;

/// A member whose local header is read only with its data, so that opening does not seek all over the file.
class LazyMember final : public ByteSource {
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

/// The pickle at `offset_bytes`, which moves past it. Its length is unknown until it is parsed, so ever more of the
/// file is read to `buffer`.
Graph next_pickle(const ByteSource& file, std::uint64_t& offset_bytes, std::string& buffer)
{
    const std::uint64_t available = file.size_bytes() - offset_bytes;
    for (std::uint64_t size_bytes = 8192;; size_bytes *= 4) {
        buffer = file.read_string(offset_bytes, std::min(size_bytes, available));
        if (auto graph = Graph::parse_if_complete(buffer)) {
            offset_bytes += graph->size_bytes();
            return *std::move(graph);
        }
        if (size_bytes >= available) {
            fail(Cause::Truncated, "it is truncated in the middle of a pickle; copy it again");
        }
        if (size_bytes >= pickle::max_pickle_bytes) {
            fail(ErrorKind::Unsupported, "its pickle passes the limit of {}", format_bytes(pickle::max_pickle_bytes));
        }
    }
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

SavedFile::SavedFile(ByteSourcePtr file) : file_(std::move(file))
{
    constexpr std::uint64_t head_bytes = 32;
    const std::string head = file_->read_string(0, std::min(head_bytes, file_->size_bytes()));
    if (ZipArchive::has_signature(head)) {
        open_zip();
    } else if (has_legacy_signature(head)) {
        with_context(name(), [&] { open_legacy(); });
    } else {
        fail(Cause::Truncated, "{} is truncated or corrupt: it does not start as what torch.save writes does", name());
    }
}

bool SavedFile::has_legacy_signature(std::string_view head)
{
    // The first pickle is one magic integer. From protocol 4 on, a frame comes before it.
    constexpr std::string_view magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    constexpr std::size_t framed_offset_bytes = 11;
    return pickle::has_signature(head) && head.find(magic) <= framed_offset_bytes;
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

void SavedFile::open_zip()
{
    zip_ = std::make_shared<ZipArchive>(file_);
    const auto prefix = prefix_in(*zip_);
    if (!prefix) {
        fail(ErrorKind::Corrupt, "{} lacks the member {}, which torch.save always writes", name(), pickle_member);
    }
    prefix_ = *prefix;
    if (zip_->find(prefix_ + "constants.pkl") != nullptr) {
        fail(ErrorKind::Unsupported,
             "{} is a TorchScript program, which is not supported; save torch.jit.load(file).state_dict() with "
             "torch.save and open that",
             name());
    }
    if (const auto* member = zip_->find(prefix_ + "byteorder")) {
        constexpr std::uint64_t max_word_bytes = 64;
        const std::string order = read_all(*zip_->open(*member), max_word_bytes);
        if (order != "little" && order != "big") {
            fail(ErrorKind::Corrupt, "{} gives its byte order as '{}', which is neither little nor big", name(), order);
        }
        big_endian_ = order == "big";
    }
    const ZipArchive::Member& member = *zip_->find(prefix_ + std::string(pickle_member));
    has_checksums_ = member.crc != 0;
    pickle_ = read_all(*zip_->open(member), pickle::max_pickle_bytes);
    graph_ = with_context(name(), [&] { return Graph::parse(pickle_); });
}

/// The legacy form's data is little-endian whatever machine wrote it.
void SavedFile::open_legacy()
{
    std::uint64_t offset_bytes = 0;
    std::string buffer;
    next_pickle(*file_, offset_bytes, buffer);
    if (const auto version = next_pickle(*file_, offset_bytes, buffer).root().integer(); version != legacy_version) {
        fail(ErrorKind::Unsupported, "it is of legacy version {}, and only {} is supported", version, legacy_version);
    }
    next_pickle(*file_, offset_bytes, buffer);
    graph_ = next_pickle(*file_, offset_bytes, pickle_);
    const Graph keys = next_pickle(*file_, offset_bytes, buffer);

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
    const std::string member_name = fmt::format("{}data/{}", prefix_, id.key);
    const ZipArchive::Member* member = zip_ ? zip_->find(member_name) : nullptr;
    if (member == nullptr) {
        return {.damage = say(Cause::Missing, "{}: the storage '{}' is missing", name(), printable(id.key))};
    }
    if (id.dtype && member->size_bytes != id.size_bytes()) {
        return {.damage =
                    say(Cause::Truncated, "{} is truncated or corrupt: the storage '{}' holds {} bytes instead of {}",
                        name(), printable(id.key), member->size_bytes, id.size_bytes())};
    }
    return {.bytes = std::make_shared<LazyMember>(file_, zip_, *member), .compressed = member->is_compressed()};
}

Storage SavedFile::storage(Node persistent)
{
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
