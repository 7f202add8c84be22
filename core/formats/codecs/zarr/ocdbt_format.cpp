#include "core/formats/codecs/zarr/ocdbt_format.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/crc.hpp"
#include "core/storage/decompress.hpp"

namespace shardscope::zarr::ocdbt {
namespace {

constexpr std::string_view manifest_magic = "\x0c\xdb\x3a\x2a";
constexpr std::string_view node_magic = "\x0c\xdb\x20\xde";

std::string open_envelope(const ByteSource& source, std::string_view magic)
{
    const Message name = source.name();
    const std::string bytes = read_all(source, max_node_bytes);
    ByteCursor cursor(bytes, name);
    if (cursor.take(magic.size()) != magic) {
        fail(ErrorKind::Corrupt, "{} is corrupt: an OCDBT signature is not where it should be", name);
    }
    if (const auto stated = cursor.number<std::uint64_t>(); stated != bytes.size()) {
        fail(Cause::Truncated, "{} is truncated or corrupt: an OCDBT record of {} bytes has {}", name, stated,
             bytes.size());
    }
    const std::uint64_t version = cursor.varint();
    const std::uint64_t compression = cursor.varint();
    const std::string_view body = cursor.take(cursor.rest().size() - sizeof(std::uint32_t));
    if (cursor.number<std::uint32_t>() !=
        crc_of(CrcKind::Crc32c, bytes_of(bytes).first(bytes.size() - sizeof(std::uint32_t)))) {
        fail(Cause::Checksum, "{} is corrupt: an OCDBT record fails its checksum; copy it again", name);
    }
    if (version != 0 || compression > 1) {
        fail(ErrorKind::Unsupported, "{} uses OCDBT version {} with compression {}, which is not supported", name,
             version, compression);
    }
    return compression == 0 ? std::string(body)
                            : decompress_all(borrowed_bytes(name, bytes_of(body)), Compression::Zstd, max_node_bytes);
}

/// A decoded body, which is laid out by column.
class Body {
public:
    using Column = std::vector<std::uint64_t>;

    Body(const ByteSource& source, std::string_view magic, IndexBudget& budget)
        : name_(source.name()), bytes_(open_envelope(source, magic)), cursor_(bytes_, name_), budget_(budget)
    {
    }

    ByteCursor& cursor() { return cursor_; }

    void require(bool holds) const
    {
        if (!holds) {
            fail(ErrorKind::Corrupt, "{} is corrupt: an OCDBT record contradicts itself", name_);
        }
    }

    std::size_t row_count()
    {
        const std::uint64_t rows = cursor_.varint();
        require(rows <= cursor_.rest().size());
        budget_.spend(rows * sizeof(Entry));
        return rows;
    }

    Column column(std::size_t rows)
    {
        Column numbers(rows);
        for (std::uint64_t& number : numbers) {
            number = cursor_.varint();
        }
        return numbers;
    }

    /// Strings that share their starts. If `marks` is given, a column of positions within them precedes their bytes.
    std::vector<std::string> strings(Column* marks)
    {
        const std::size_t rows = row_count();
        const Column shared = column(rows == 0 ? 0 : rows - 1);
        const Column lengths = column(rows);
        if (marks != nullptr) {
            *marks = column(rows);
        }
        std::vector<std::string> texts(rows);
        for (std::size_t i = 0; i < rows; ++i) {
            if (i > 0) {
                require(shared[i - 1] <= texts[i - 1].size());
                texts[i].assign(texts[i - 1], 0, shared[i - 1]);
            }
            texts[i] += cursor_.take(lengths[i]);
            budget_.spend(texts[i].size());
            require(marks == nullptr || (*marks)[i] <= texts[i].size());
        }
        return texts;
    }

    std::vector<DataFile> files()
    {
        Column base_lengths;
        std::vector<DataFile> table;
        for (std::string& path : strings(&base_lengths)) {
            table.push_back({std::move(path), base_lengths[table.size()]});
        }
        return table;
    }

    std::size_t file_of(const Node& node)
    {
        const std::uint64_t file = cursor_.varint();
        require(file < node.files.size());
        return file;
    }

    void read_children(Node& node)
    {
        for (Entry& entry : node.entries) {
            entry.file = file_of(node);
        }
        for (const auto field : {&Entry::offset_bytes, &Entry::size_bytes, &Entry::key_count}) {
            for (Entry& entry : node.entries) {
                entry.*field = cursor_.varint();
            }
        }
    }

    void read_values(Node& node)
    {
        for (Entry& entry : node.entries) {
            entry.size_bytes = cursor_.varint();
        }
        std::vector<Entry*> indirect;
        for (Entry& entry : node.entries) {
            const std::uint64_t kind = cursor_.varint();
            require(kind <= 1);
            if (kind == 1) {
                indirect.push_back(&entry);
            }
        }
        for (Entry* entry : indirect) {
            entry->file = file_of(node);
        }
        for (Entry* entry : indirect) {
            entry->offset_bytes = cursor_.varint();
        }
        for (Entry& entry : node.entries) {
            if (!entry.file) {
                entry.inline_value = cursor_.take(entry.size_bytes);
                budget_.spend(entry.size_bytes);
            }
        }
    }

private:
    Message name_;
    std::string bytes_;
    ByteCursor cursor_;
    IndexBudget& budget_;
};

} // namespace

void IndexBudget::spend(std::uint64_t size_bytes)
{
    spent_bytes_ += size_bytes;
    if (spent_bytes_ > max_index_bytes) {
        fail(ErrorKind::Unsupported, "the index of the OCDBT store passes the limit of {}",
             format_bytes(max_index_bytes));
    }
}

Node read_manifest(const ByteSource& bytes, IndexBudget& budget)
{
    constexpr std::size_t uuid_bytes = 16;
    Body body(bytes, manifest_magic, budget);
    ByteCursor& cursor = body.cursor();
    cursor.take(uuid_bytes);
    if (cursor.varint() != 0) {
        fail(ErrorKind::Unsupported, "{} keeps its versions in numbered OCDBT manifests, which are not supported",
             bytes.name());
    }
    body.column(2); // The writer's limits on inline values and nodes.
    cursor.take(1); // The arity of the tree of versions.
    if (cursor.varint() == 1) {
        cursor.take(sizeof(std::int32_t)); // The zstd level.
    }
    Node versions{.files = body.files()};
    versions.entries.resize(body.row_count());
    body.require(!versions.entries.empty());
    body.column(versions.entries.size()); // Generations, which rise.
    versions.height = static_cast<unsigned char>(cursor.take(versions.entries.size()).back()) + 1;
    body.read_children(versions);
    const bool is_empty = versions.entries.back().offset_bytes == UINT64_MAX;
    versions.entries.erase(versions.entries.begin(), versions.entries.end() - (is_empty ? 0 : 1));
    return versions;
}

Node read_node(const ByteSource& bytes, IndexBudget& budget)
{
    Body body(bytes, node_magic, budget);
    Node node{.height = body.cursor().number<std::uint8_t>(), .files = body.files()};
    Body::Column common_lengths;
    std::vector<std::string> keys = body.strings(node.height > 0 ? &common_lengths : nullptr);
    body.require(!keys.empty());
    node.entries.reserve(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
        node.entries.push_back({.key = std::move(keys[i]), .common_length = node.height > 0 ? common_lengths[i] : 0});
    }
    if (node.height > 0) {
        body.read_children(node);
    } else {
        body.read_values(node);
    }
    return node;
}

} // namespace shardscope::zarr::ocdbt
