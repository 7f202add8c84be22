#include "core/formats/tensorflow/sorted_table.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/crc.hpp"

#include <snappy.h>

#include <bit>

namespace shardscope::tensorflow {
namespace {

constexpr std::string_view magic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr std::size_t footer_bytes = 48;
const Message what = "the index";

class TableWalk {
public:
    explicit TableWalk(std::string_view table) : table_(table) {}

    /// Takes a block's handle from `handle`.
    void walk_block(ByteCursor handle, const RowVisitor& visit)
    {
        const std::string block = read_block(handle);
        constexpr std::size_t word = sizeof(std::uint32_t);
        const std::string_view tail = std::string_view(block).substr(block.size() - std::min(word, block.size()));
        const std::uint64_t restarts_bytes = (ByteCursor(tail, what).number<std::uint32_t>() + std::uint64_t{1}) * word;
        // A count that is too large wraps around to a size that take() refuses.
        ByteCursor rows(ByteCursor(block, what).take(block.size() - restarts_bytes), what);
        for (std::string key; !rows.rest().empty();) {
            const std::uint64_t shared = rows.varint();
            const std::uint64_t added = rows.varint();
            const std::uint64_t value_bytes = rows.varint();
            if (shared > key.size()) {
                fail(ErrorKind::Corrupt, "a key shares {} bytes with one that has {}", shared, key.size());
            }
            spend(shared);
            key.resize(shared);
            key += rows.take(added);
            visit(key, rows.take(value_bytes));
        }
    }

private:
    void spend(std::uint64_t size_bytes)
    {
        expanded_bytes_ += size_bytes;
        if (expanded_bytes_ > max_index_bytes) {
            fail(ErrorKind::Unsupported, "the index expands past the limit of {}", format_bytes(max_index_bytes));
        }
    }

    std::string read_block(ByteCursor& handle)
    {
        const std::uint64_t offset = handle.varint();
        ByteCursor stored(table_, what);
        stored.take(offset);
        const std::string_view block = stored.take(handle.varint());
        const auto compression = stored.number<std::uint8_t>();
        if (crc_of(CrcKind::Crc32c, bytes_of(table_.substr(offset, block.size() + 1))) !=
            unmask_crc(stored.number<std::uint32_t>())) {
            fail(Cause::Checksum, "the block at offset {} fails its checksum; copy the file again", offset);
        }
        if (compression == 0) {
            spend(block.size());
            return std::string(block);
        }
        if (compression != 1) {
            fail(ErrorKind::Unsupported, "the block at offset {} uses compression {}, but only Snappy is supported",
                 offset, compression);
        }
        std::size_t size = 0;
        std::string plain;
        if (snappy::GetUncompressedLength(block.data(), block.size(), &size)) {
            spend(size);
            if (snappy::IsValidCompressedBuffer(block.data(), block.size()) &&
                snappy::Uncompress(block.data(), block.size(), &plain)) {
                return plain;
            }
        }
        fail(ErrorKind::Corrupt, "the block at offset {} is not valid Snappy data", offset);
    }

    std::string_view table_;
    std::uint64_t expanded_bytes_ = 0;
};

} // namespace

std::uint32_t unmask_crc(std::uint32_t masked)
{
    return std::rotl(masked - 0xA282EAD8U, 15);
}

bool has_table_footer(const ByteSource& file)
{
    return file.size_bytes() >= footer_bytes &&
           file.read_string(file.size_bytes() - magic.size(), magic.size()) == magic;
}

void for_each_row(std::string_view table, const RowVisitor& visit)
{
    if (table.size() < footer_bytes || !table.ends_with(magic)) {
        fail(Cause::Truncated, "it is truncated or corrupt: it does not end as a TensorFlow index does; copy it again");
    }
    ByteCursor footer(table.substr(table.size() - footer_bytes), what);
    footer.varint(); // The handle of the metaindex, which is unused.
    footer.varint();
    TableWalk walk(table);
    walk.walk_block(
        footer, [&](const std::string& /*key*/, std::string_view handle) { walk.walk_block({handle, what}, visit); });
}

} // namespace shardscope::tensorflow
