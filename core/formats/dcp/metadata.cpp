#include "core/formats/dcp/metadata.hpp"

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/formats/dcp/flattened.hpp"
#include "core/formats/kit/tree_order.hpp"
#include "core/formats/torch/dtypes.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <numeric>
#include <set>

namespace shardscope::dcp {
namespace {

using pickle::Kind;
using pickle::Node;

[[noreturn, gnu::noinline]] void fail_dimensions(std::size_t count)
{
    fail(ErrorKind::Unsupported, "it has {} dimensions, which passes the limit of {}", count, max_dimensions);
}

/// Node::integers for a torch.Size, into memory that is reused.
[[gnu::flatten]] void read_size(Node size, Shape& numbers)
{
    const pickle::Items items = size.is(Kind::Object) ? size.arguments()[0].items() : size.items();
    if (items.size() > max_dimensions) {
        fail_dimensions(items.size());
    }
    numbers.resize(items.size());
    for (std::size_t d = 0; const Node number : items) {
        numbers[d++] = number.integer();
    }
}

std::optional<Node> unless_none(std::optional<Node> node)
{
    return node && !node->is(Kind::None) ? node : std::nullopt;
}

/// An attribute of millions of like objects. They share their keys through the pickle's memo, so once the key has been
/// found, its identity is enough to find it again.
class Field {
public:
    explicit Field(std::string_view name) : name_(name) {}

    [[gnu::flatten]] std::optional<Node> find(Node object)
    {
        const pickle::Items entries = object.state().entries();
        if (position_ < entries.size() && entries[position_].id() == key_) {
            return entries[position_ + 1];
        }
        for (std::size_t i = 0; i < entries.size(); i += 2) {
            if (entries[i].text() == name_) {
                position_ = i;
                key_ = entries[i].id();
                return entries[i + 1];
            }
        }
        return std::nullopt;
    }

    Node operator()(Node object)
    {
        const auto found = find(object);
        return found ? *found : object.attribute(name_);
    }

private:
    std::string_view name_;
    std::size_t position_ = SIZE_MAX;
    std::uint32_t key_ = 0;
};

struct Fields {
    Field chunk_offsets{"offsets"};
    Field chunk_sizes{"sizes"};
    Field index_name{"fqn"};
    Field index_offset{"offset"};
    Field index_hint{"index"};
    Field file{"relative_path"};
    Field offset{"offset"};
    Field length{"length"};
    Field transforms{"transform_descriptors"};
};

class Parser {
public:
    explicit Parser(DataFiles& files) : files_(files) {}

    Metadata parse(Node root, Shapes shapes) &&
    {
        const pickle::Items entries = root.attribute("state_dict_metadata").entries();
        for (std::size_t i = 0; i < entries.size(); i += 2) {
            const std::string_view name = entries[i].text();
            if (!positions_.emplace(name, i / 2).second) {
                fail(ErrorKind::Corrupt, "it lists '{}' twice", name);
            }
            with_context(fmt::format("'{}'", name), [&] { read_entry(name, entries[i + 1]); });
        }
        const auto storage = unless_none(root.find_attribute("storage_data"));
        if (!storage || !storage->is(Kind::Dict)) {
            fail(ErrorKind::Unsupported, "it was saved by a storage writer other than DCP's FileSystemWriter");
        }
        const pickle::Items places = storage->entries();
        for (std::size_t i = 0; i < places.size(); i += 2) {
            read_place(places[i], places[i + 1]);
        }
        std::ranges::for_each(result_.entries, settle_unstored);
        if (const auto nesting = root.find_attribute("planner_data"); nesting && nesting->is(Kind::Dict)) {
            read_nesting(nesting->entries());
        }
        if (const auto mcore = unless_none(root.find_attribute("mcore_data")); mcore && shapes == Shapes::True) {
            read_true_shapes(mcore->entries());
        }
        order_.sort(result_.entries);
        if (const auto version = root.find_attribute("version"); version && version->is(Kind::String)) {
            result_.properties.emplace_back("version", text_or_bytes(std::string(version->text())));
        }
        return std::move(result_);
    }

private:
    void read_entry(std::string_view name, Node node)
    {
        Entry& entry = result_.entries.emplace_back(Entry{.name = std::string(name), .path = escape_key(name)});
        if (node.name().ends_with(".BytesStorageMetadata")) {
            entry.items.resize(1);
            return;
        }
        if (!node.name().ends_with(".TensorStorageMetadata")) {
            fail(ErrorKind::Unsupported, "entries of the class '{}' are not supported", node.name());
        }
        entry.is_tensor = true;
        Shape whole;
        read_size(node.attribute("size"), whole);
        const Node properties = node.attribute("properties");
        const Node dtype =
            properties.state().is(Kind::Tuple) ? properties.state().items()[0] : properties.attribute("dtype");
        if (const auto known = torch::dtype_named(dtype.name())) {
            entry.type = TensorType{*known, whole};
        } else {
            entry.damage = say(Cause::Unsupported, "its dtype {} is not supported", printable(dtype.name()));
        }
        const pickle::Items chunks = node.attribute("chunks").items();
        chunks_ += chunks.size();
        if (chunks_ > max_chunks) {
            fail(ErrorKind::Unsupported, "the checkpoint passes the limit of {}", count_of(max_chunks, "chunk"));
        }
        entry.pieces = PieceList(whole.size());
        entry.pieces.reserve(chunks.size());
        for (const Node chunk : chunks) {
            read_size(fields_.chunk_offsets(chunk), offset_);
            read_size(fields_.chunk_sizes(chunk), shape_);
            entry.pieces.add(0, offset_, shape_);
        }
        entry.items.resize(chunks.size());
    }

    /// The piece at offset_. The index that DCP gives with it is only a hint.
    std::optional<std::size_t> find_piece(std::size_t position, std::optional<Node> hint)
    {
        const PieceList& pieces = result_.entries[position].pieces;
        const auto is_match = [&](std::size_t piece) { return std::ranges::equal(pieces.offset(piece), offset_); };
        if (hint && hint->is(Kind::Int)) {
            const auto piece = static_cast<std::size_t>(hint->integer());
            if (piece < pieces.size() && is_match(piece)) {
                return piece;
            }
        }
        std::vector<std::size_t>& sorted = by_offset_[position];
        const auto offset_of = [&](std::size_t piece) { return pieces.offset(piece); };
        const auto less = [](PieceList::Numbers a, PieceList::Numbers b) {
            return std::ranges::lexicographical_compare(a, b);
        };
        if (sorted.empty()) {
            sorted.resize(pieces.size());
            std::iota(sorted.begin(), sorted.end(), 0);
            // An empty piece can share its offset with the one that matters.
            std::ranges::stable_partition(sorted, [&](std::size_t piece) { return !pieces.is_empty(piece); });
            std::ranges::stable_sort(sorted, less, offset_of);
        }
        const auto found = std::ranges::lower_bound(sorted, PieceList::Numbers(offset_), less, offset_of);
        return found != sorted.end() && is_match(*found) ? std::optional(*found) : std::nullopt;
    }

    /// A file's items mostly come in the order of the entries, so the next one is tried before the hash table.
    std::optional<std::size_t> position_of(std::string_view name)
    {
        if (next_position_ >= result_.entries.size() || result_.entries[next_position_].name != name) {
            const auto found = positions_.find(name);
            if (found == positions_.end()) {
                return std::nullopt;
            }
            next_position_ = found->second;
        }
        return next_position_++;
    }

    void read_place(Node index, Node place)
    {
        const auto position = position_of(fields_.index_name(index).text());
        if (!position) {
            return;
        }
        Entry& entry = result_.entries[*position];
        std::optional<std::size_t> piece = 0;
        if (entry.is_tensor) {
            read_size(fields_.index_offset(index), offset_);
            piece = find_piece(*position, fields_.index_hint.find(index));
        }
        if (!piece) {
            return;
        }
        const std::int64_t offset = fields_.offset(place).integer();
        const std::int64_t length = fields_.length(place).integer();
        if (offset < 0 || length < 0) {
            fail(ErrorKind::Corrupt, "'{}' is said to have {} bytes at byte {}", entry.name, length, offset);
        }
        use_file(fields_.file(place).text());
        Item& item = entry.items[*piece];
        item = {{static_cast<std::uint64_t>(offset), static_cast<std::uint64_t>(length), file_}, true};
        if (entry.is_tensor) {
            entry.pieces.set_rank(*piece, file_rank_);
        }
        if (const auto transforms = unless_none(fields_.transforms.find(place))) {
            for (const Node transform : transforms->items()) {
                if (transform.text() != "stream.zstd/1" || item.is_compressed) {
                    fail(ErrorKind::Unsupported, "'{}' is stored through the transform '{}', which is not supported",
                         entry.name, transform.text());
                }
                item.is_compressed = true;
            }
        }
    }

    /// Items come file by file, so the last one is remembered.
    void use_file(std::string_view name)
    {
        if (name != file_name_) {
            file_ = files_.add(name);
            file_name_ = name;
            file_rank_ = rank_in(name).value_or(0);
            result_.ranks = std::max(result_.ranks, file_rank_ + 1);
        }
    }

    /// Empty chunks at one offset share a key, so only one of them has a place.
    static void settle_unstored(Entry& entry)
    {
        if (std::ranges::all_of(entry.items, &Item::is_stored)) {
            return;
        }
        if (!entry.is_tensor) {
            entry.damage = "the metadata does not say where it is stored";
            return;
        }
        PieceList pieces(entry.pieces.offset(0).size());
        std::vector<Item> items;
        for (std::size_t i = 0; i < entry.items.size(); ++i) {
            if (entry.items[i].is_stored) {
                pieces.add(entry.pieces.rank(i), entry.pieces.offset(i), entry.pieces.shape(i));
                items.push_back(entry.items[i]);
            } else if (!entry.pieces.is_empty(i) && entry.damage.empty()) {
                entry.damage =
                    say("the metadata does not say where its part {} is stored", describe(entry.pieces.box(i)));
            }
        }
        entry.pieces = std::move(pieces);
        entry.items = std::move(items);
    }

    /// Pairs of a name and a dict, which is empty unless the tensor is flattened.
    void read_true_shapes(pickle::Items pairs)
    {
        for (std::size_t i = 0; i < pairs.size(); i += 2) {
            const auto position = positions_.find(pairs[i].text());
            const pickle::Items facts = pairs[i + 1].entries();
            for (std::size_t k = 0; k < facts.size() && position != positions_.end(); k += 2) {
                if (facts[k].text() == true_shape_key) {
                    read_size(facts[k + 1], result_.entries[position->second].true_shape.emplace());
                }
            }
        }
    }

    /// Pairs of a name and its keys, among which an integer is an index into a list.
    void read_nesting(pickle::Items pairs)
    {
        std::set<std::string> lists;
        for (std::size_t i = 0; i < pairs.size(); i += 2) {
            const auto position = pairs[i].is(Kind::String) ? positions_.find(pairs[i].text()) : positions_.end();
            if (position == positions_.end() || !pairs[i + 1].is(Kind::Tuple) || pairs[i + 1].items().empty()) {
                continue; // Another planner may keep anything here.
            }
            const pickle::Items keys = pairs[i + 1].items();
            if (keys.size() > max_nesting) {
                fail(ErrorKind::Unsupported, "its keys are nested deeper than the limit of {}", max_nesting);
            }
            std::string path;
            for (std::size_t depth = 0; depth < keys.size(); ++depth) {
                const Node key = keys[depth];
                if (key.is(Kind::Int) && depth > 0) {
                    lists.insert(path);
                    path = child_path(&path, std::to_string(key.integer()));
                    order_.see_item(path, key.integer());
                } else {
                    path = child_path(depth > 0 ? &path : nullptr, key.text());
                    order_.see(path);
                }
            }
            result_.entries[position->second].path = std::move(path);
        }
        result_.lists.assign(lists.begin(), lists.end());
    }

    DataFiles& files_;
    Metadata result_;
    Fields fields_;
    TreeOrder order_;
    std::unordered_map<std::string_view, std::size_t> positions_;
    std::unordered_map<std::size_t, std::vector<std::size_t>> by_offset_;
    std::size_t next_position_ = 0;
    std::size_t chunks_ = 0;
    Shape offset_;
    Shape shape_;
    std::optional<std::string_view> file_name_;
    std::uint32_t file_ = 0;
    int file_rank_ = 0;
};

} // namespace

bool has_signature(std::string_view head)
{
    // The first thing in the pickle is its class, whose package was torch.distributed._shard.checkpoint at first.
    constexpr std::size_t class_bytes = 80;
    const std::string_view start = head.substr(0, class_bytes);
    return pickle::has_signature(head) && start.find("torch.distributed.") != std::string_view::npos &&
           start.find("checkpoint.metadata") != std::string_view::npos;
}

std::optional<int> rank_in(std::string_view file_name)
{
    if (!file_name.starts_with("__")) {
        return std::nullopt;
    }
    file_name.remove_prefix(2);
    const auto rank = parse_integer(file_name.substr(0, file_name.find_first_not_of("0123456789")));
    if (rank >= max_ranks) {
        fail(ErrorKind::Unsupported, "the file __{} passes the limit of {}", file_name, count_of(max_ranks, "rank"));
    }
    return rank ? std::optional(static_cast<int>(*rank)) : std::nullopt;
}

Metadata parse_metadata(std::string_view bytes, DataFiles& files, Shapes shapes)
{
    const auto graph = pickle::Graph::parse(bytes);
    return Parser(files).parse(graph.root(), shapes);
}

} // namespace shardscope::dcp
