#include "core/formats/tensorflow/bundle.hpp"

#include "core/formats/tensorflow/records.hpp"
#include "core/formats/tensorflow/sorted_table.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/crc.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace shardscope::tensorflow {
namespace {

constexpr int string_dtype = 7;
constexpr int variant_dtype = 21;
constexpr std::string_view variable_suffix = "/.ATTRIBUTES/VARIABLE_VALUE";
constexpr std::string_view object_graph_key = "_CHECKPOINTABLE_OBJECT_GRAPH";

/// The quantised integers (11 to 13, 15 and 16) are plain ones, whose range is kept in other variables.
std::optional<DType> dtype_numbered(int number)
{
    using enum DType;
    constexpr auto table = std::to_array<std::pair<int, DType>>({
        {1, Float32},         {2, Float64},       {3, Int32},           {4, UInt8},
        {5, Int16},           {6, Int8},          {8, Complex64},       {9, Int64},
        {10, Bool},           {11, Int8},         {12, UInt8},          {13, Int32},
        {14, BFloat16},       {15, Int16},        {16, UInt16},         {17, UInt16},
        {18, Complex128},     {19, Float16},      {22, UInt32},         {23, UInt64},
        {24, Float8E5M2},     {25, Float8E4M3Fn}, {26, Float8E4M3Fnuz}, {27, Float8E4M3B11Fnuz},
        {28, Float8E5M2Fnuz}, {29, Int4},         {30, UInt4},          {31, Int2},
        {32, UInt2},          {33, Float4E2M1Fn}, {34, Float8E8M0Fnu},
    });
    const auto* const found = std::ranges::find(table, number, &std::pair<int, DType>::first);
    return found != table.end() ? std::optional(found->second) : std::nullopt;
}

/// A piece, with its range of a data file.
struct Located {
    Piece piece;
    /// Null if there is damage.
    ByteSourcePtr bytes;
    Message damage;

    [[nodiscard]] ByteSourcePtr checked() const
    {
        require_undamaged(damage);
        return checked_by_crc(bytes, CrcKind::Crc32c, piece.crc,
                              fmt::format("the data at offset {}", piece.offset_bytes));
    }
};

/// Moves `items`, which are those of `box` in C order, to their places in `whole`.
void place_strings(std::vector<std::string> items, const Box& box, StringArray& whole)
{
    const Box all = Box::whole(whole.shape);
    Shape point = box.offset;
    for (std::string& item : items) {
        whole.items[all.position_of(point)] = std::move(item);
        for (std::size_t d = point.size(); d-- > 0;) {
            if (++point[d] < box.end(d)) {
                break;
            }
            point[d] = box.offset[d];
        }
    }
}

class BundleReader {
public:
    BundleReader(Location index_path, BundleIndex index, SourceBuilder& builder)
        : index_path_(std::move(index_path)), index_(std::move(index)), builder_(builder), files_(index_.shards)
    {
    }

    void add_all()
    {
        builder_.checkpoint().mesh = Mesh::unnamed(index_.shards);
        std::unordered_set<std::string_view> keys;
        for (const Variable& variable : index_.variables) {
            keys.insert(variable.key);
        }
        for (const Variable& variable : index_.variables) {
            std::string_view name = variable.key;
            if (name.ends_with(variable_suffix) &&
                !keys.contains(name.substr(0, name.size() - variable_suffix.size()))) {
                name.remove_suffix(variable_suffix.size());
            }
            const auto parts = split(name, '/');
            add(variable, {.path = path_of({parts.begin(), parts.end()})});
        }
    }

private:
    void add(const Variable& variable, Leaf leaf)
    {
        SourceBuilder::Locate locate;
        try {
            if (const auto dtype = dtype_numbered(variable.dtype)) {
                const TensorType type{*dtype, variable.shape};
                with_context(index_path_, [&] { validate(type); });
                leaf.type = type;
                locate = as_tensor(try_pieces(variable), leaf);
            } else if (variable.dtype == string_dtype && admit_strings(variable)) {
                leaf.value = strings_of(variable);
                leaf.kind = LeafKind::Value;
            } else {
                locate = as_opaque(variable, leaf);
            }
        } catch (const Error& error) {
            mark_damaged(leaf, damage_from(error));
        }
        builder_.add(std::move(leaf), std::move(locate));
    }

    ByteSourcePtr bytes_of_piece(const Piece& piece)
    {
        ByteSourcePtr& file = files_[piece.shard];
        if (!file) {
            auto opened =
                open_input(index_path_.with_extension(fmt::format(".data-{:05}-of-{:05}", piece.shard, index_.shards)));
            reject_lfs_pointer(*opened);
            file = std::move(opened);
        }
        if (piece.offset_bytes > file->size_bytes() || piece.size_bytes > file->size_bytes() - piece.offset_bytes) {
            fail(Cause::Truncated,
                 "{} is truncated: {} bytes are needed at offset {}, but it has only {}; copy it again", file->name(),
                 piece.size_bytes, piece.offset_bytes, file->size_bytes());
        }
        return byte_range(file, piece.offset_bytes, piece.size_bytes);
    }

    /// Goes on past a piece whose file is missing or short, so that each such file can be named.
    std::vector<Located> try_pieces(const Variable& variable)
    {
        if (!variable.fault.empty()) {
            fail(ErrorKind::Corrupt, "{}: {}", index_path_, variable.fault);
        }
        std::vector<Located> pieces;
        for (const Piece& piece : variable.pieces) {
            try {
                pieces.push_back({piece, bytes_of_piece(piece)});
            } catch (const Error& error) {
                pieces.push_back({piece, nullptr, damage_from(error)});
            }
        }
        return pieces;
    }

    std::vector<Located> locate_pieces(const Variable& variable)
    {
        std::vector<Located> pieces = try_pieces(variable);
        if (const auto lost = std::ranges::find(pieces, nullptr, &Located::bytes); lost != pieces.end()) {
            require_undamaged(lost->damage);
        }
        return pieces;
    }

    SourceBuilder::Locate as_tensor(std::vector<Located> pieces, Leaf& leaf)
    {
        const DType dtype = leaf.type->dtype;
        Layout layout;
        for (const auto& [piece, bytes, damage] : pieces) {
            mark_damaged(leaf, damage);
            const TensorType type{dtype, piece.box.shape};
            if (piece.size_bytes != type.size_bytes()) {
                fail(ErrorKind::Corrupt, "{} gives it {} bytes, but {} needs {}", index_path_, piece.size_bytes,
                     describe(type), type.size_bytes());
            }
            if (pieces.size() > 1) {
                layout.listed.push_back({piece.shard, piece.box});
            } else if (index_.shards > 1) {
                layout.ranks = {piece.shard};
            }
        }
        leaf.layout = layouts_.intern(std::move(layout));
        return [pieces = std::move(pieces), decode = index_.is_big_endian ? byte_swapper(dtype) : nullptr] {
            StoredTensor stored{.open = [&](std::size_t i) { return Chunk{pieces[i].checked(), 0, {}, decode}; }};
            for (const Located& located : pieces) {
                stored.boxes.push_back(located.piece.box);
            }
            return stored;
        };
    }

    /// Whether the totals have room for the variable, which is then counted.
    bool admit_strings(const Variable& variable)
    {
        const std::uint64_t count = strings_ + element_count(variable.shape);
        std::uint64_t size_bytes = string_bytes_;
        for (const Located& located : locate_pieces(variable)) {
            size_bytes += located.piece.size_bytes;
        }
        // The object graph is a binary message for TensorFlow's loader, of no use to read.
        if (count > max_strings || size_bytes > max_string_bytes || variable.key == object_graph_key) {
            return false;
        }
        strings_ = count;
        string_bytes_ = size_bytes;
        return true;
    }

    Value strings_of(const Variable& variable)
    {
        StringArray array{variable.shape, std::vector<std::string>(element_count(variable.shape))};
        for (const auto& [piece, bytes, damage] : locate_pieces(variable)) {
            place_strings(read_strings(*bytes, piece), piece.box, array);
        }
        if (variable.shape.empty()) {
            return text_or_bytes(std::move(array.items.front()));
        }
        return array;
    }

    SourceBuilder::Locate as_opaque(const Variable& variable, Leaf& leaf)
    {
        const int dtype = variable.dtype;
        const std::string type = dtype == string_dtype    ? "tf.string"
                                 : dtype == variant_dtype ? "tf.variant"
                                                          : fmt::format("TensorFlow dtype {}", dtype);
        const std::vector<Located> pieces = locate_pieces(variable);
        if (pieces.size() != 1) {
            fail(ErrorKind::Unsupported, "{} stores it as slices of {}{}, which are not supported", index_path_, type,
                 dtype == string_dtype ? " past the limit for strings" : "");
        }
        const Shape shape{static_cast<std::int64_t>(pieces.front().piece.size_bytes)};
        leaf.kind = LeafKind::Opaque;
        leaf.type = TensorType{DType::UInt8, shape};
        leaf.opaque_type = type;
        leaf.opaque_shape = variable.shape;
        return [located = pieces.front(), shape, dtype] {
            if (dtype != string_dtype && dtype != variant_dtype) {
                return single_chunk(shape, {located.checked()});
            }
            (dtype == string_dtype ? check_strings : check_variants)(*located.bytes, located.piece);
            return single_chunk(shape, {located.bytes});
        };
    }

    Location index_path_;
    BundleIndex index_;
    SourceBuilder& builder_;
    std::vector<ByteSourcePtr> files_;
    LayoutPool layouts_;
    std::uint64_t strings_ = 0;
    std::uint64_t string_bytes_ = 0;
};

} // namespace

void read_bundle(const Location& index, SourceBuilder& builder)
{
    const auto file = open_input(index);
    reject_lfs_pointer(*file);
    const std::string table = read_all(*file, max_index_bytes);
    // The index holds a CRC of every tensor, so it tells two saves apart.
    builder.checkpoint().fingerprint = "index:" + digest_text(digest_of(bytes_of(table)));
    builder.checkpoint().has_checksums = true;
    BundleReader(index, with_context(index, [&] { return parse_index(table); }), builder).add_all();
}

} // namespace shardscope::tensorflow
