#include "core/formats/flax/msgpack.hpp"

#include "core/formats/flax/tokens.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope::flax {
namespace {

using Kind = Token::Kind;

constexpr int array_extension = 1;
constexpr int complex_extension = 2;
constexpr int scalar_extension = 3;
/// Only in the files that Orbax aggregated.
constexpr int tuple_extension = 4;

[[noreturn]] void fail_form(std::string_view what)
{
    fail(ErrorKind::Corrupt, "it is corrupt: {} does not have the form that Flax writes", what);
}

template <typename T>
const T& value_of(const Tree& node, std::string_view what)
{
    const T* value = std::get_if<T>(&node.value);
    if (value == nullptr) {
        fail_form(what);
    }
    return *value;
}

/// The items of a list, or of the map with keys "0", "1", … that Flax makes of one.
std::vector<const Tree*> numbered_items(const Tree* list)
{
    if (list == nullptr || !list->container) {
        fail_form("an array");
    }
    std::vector<const Tree*> items(list->children.size());
    for (const Tree& child : list->children) {
        const std::int64_t index = parse_integer(child.key_text()).value_or(-1);
        if (index < 0 || index >= std::ssize(items) || items[index] != nullptr) {
            fail_form("an array");
        }
        items[index] = &child;
    }
    return items;
}

Shape shape_from(const Tree* list)
{
    Shape shape;
    for (const Tree* size : numbered_items(list)) {
        shape.push_back(value_of<std::int64_t>(*size, "a shape"));
    }
    return shape;
}

Tree finished(Array array)
{
    validate(array.type);
    std::uint64_t size_bytes = 0;
    for (const ByteSourcePtr& piece : array.pieces) {
        size_bytes += piece->size_bytes();
    }
    if (array.damage.empty() && size_bytes != array.type.size_bytes()) {
        array.damage = say("{} holds {} bytes for it, but {} needs {}", array.pieces.front()->name(), size_bytes,
                           describe(array.type), array.type.size_bytes());
    }
    return {.array = std::make_shared<const Array>(std::move(array))};
}

Tree join_chunks(const Tree& map)
{
    Array whole{.type = {.shape = shape_from(map.find("shape"))}};
    for (const Tree* chunk : numbered_items(map.find("chunks"))) {
        if (!chunk->array || chunk->array->pieces.size() != 1 ||
            (!whole.pieces.empty() && chunk->array->type.dtype != whole.type.dtype)) {
            fail_form("a chunked array");
        }
        whole.type.dtype = chunk->array->type.dtype;
        whole.pieces.push_back(chunk->array->pieces.front());
        if (whole.damage.empty()) {
            whole.damage = chunk->array->damage;
        }
    }
    if (whole.pieces.empty()) {
        fail_form("a chunked array");
    }
    return finished(std::move(whole));
}

class Parser {
public:
    explicit Parser(ByteSourcePtr file) : file_(std::move(file)), tokens_(*file_) {}

    Tree parse_file()
    {
        Tree tree = parse(0);
        if (tokens_.position() < file_->size_bytes()) {
            fail(ErrorKind::Corrupt, "it is corrupt: {} follow the end of its tree",
                 count_of(file_->size_bytes() - tokens_.position(), "byte"));
        }
        return tree;
    }

private:
    Tree parse(int depth)
    {
        if (depth > max_tree_depth) {
            fail(ErrorKind::Unsupported, "its tree is nested deeper than the limit of {}", max_tree_depth);
        }
        Token token = tokens_.next();
        if (token.kind == Kind::Scalar) {
            return {.value = std::move(token.scalar)};
        }
        if (token.kind == Kind::Map || token.kind == Kind::List) {
            return parse_container(token, depth);
        }
        if (token.kind == Kind::Extension) {
            const std::uint64_t end = tokens_.position() + token.size;
            Tree node = parse_extension(token.extension, depth + 1);
            if (tokens_.position() != end) {
                fail_form("the length of an array");
            }
            return node;
        }
        if (token.size > max_value_bytes) {
            fail(ErrorKind::Unsupported, "it holds a string of {}, above the limit of {}", format_bytes(token.size),
                 format_bytes(max_value_bytes));
        }
        std::string bytes = tokens_.take(token.size);
        return {.value = token.kind == Kind::Text ? text_or_bytes(std::move(bytes)) : Bytes{std::move(bytes)}};
    }

    Tree parse_container(const Token& token, int depth)
    {
        nodes_ += token.size;
        if (nodes_ > max_tree_nodes) {
            fail(ErrorKind::Unsupported, "its tree passes the limit of {}", count_of(max_tree_nodes, "node"));
        }
        const bool is_map = token.kind == Kind::Map;
        Tree tree{.container = is_map ? ContainerKind::Dict : ContainerKind::List};
        for (std::uint64_t i = 0; i < token.size; ++i) {
            Tree key = is_map ? parse(depth + 1) : Tree{.value = static_cast<std::int64_t>(i)};
            if (key.container || key.array) {
                fail(ErrorKind::Unsupported, "it has a key that is not a string or a number, which is not supported");
            }
            tree.children.push_back(parse(depth + 1));
            tree.children.back().key = std::move(key.value);
        }
        if (is_map && tree.find("__msgpack_chunked_array__") != nullptr) {
            return join_chunks(tree);
        }
        return tree;
    }

    Tree parse_extension(int extension, int depth)
    {
        if (extension == array_extension || extension == scalar_extension) {
            return parse_array(extension == scalar_extension ? "np.generic" : "", depth);
        }
        if (extension != complex_extension && extension != tuple_extension) {
            fail(ErrorKind::Unsupported, "it uses the msgpack extension type {}, which is not one of Flax's",
                 extension);
        }
        Tree list = parse(depth);
        if (list.container != ContainerKind::List || (extension == complex_extension && list.children.size() != 2)) {
            fail_form("a tuple or a complex number");
        }
        if (extension == tuple_extension) {
            list.container = ContainerKind::Tuple;
            return list;
        }
        const std::array parts{value_of<double>(list.children[0], "a complex number"),
                               value_of<double>(list.children[1], "a complex number")};
        std::string bytes(reinterpret_cast<const char*>(parts.data()), sizeof parts);
        return finished({.type = {.dtype = DType::Complex128},
                         .pieces = {owned_bytes(file_->name(), std::move(bytes))},
                         .python_type = "complex"});
    }

    Tree parse_array(std::string python_type, int depth)
    {
        if (const Token triple = tokens_.next(); triple.kind != Kind::List || triple.size != 3) {
            fail_form("an array");
        }
        const Tree shape = parse(depth);
        const Tree name = parse(depth);
        const auto& dtype_name = value_of<std::string>(name, "a dtype");
        const auto dtype = dtype_named(dtype_name);
        if (!dtype) {
            fail(ErrorKind::Unsupported, "it holds an array of dtype '{:.40}', which is not supported", dtype_name);
        }
        const Token data = tokens_.next();
        if (data.kind != Kind::Binary && data.kind != Kind::Text) {
            fail_form("an array");
        }
        Array array{.type = {*dtype, shape_from(&shape)},
                    .pieces = {byte_range(file_, tokens_.position(), data.size)},
                    .python_type = std::move(python_type)};
        tokens_.skip(data.size);
        if (tokens_.position() > file_->size_bytes()) {
            array.damage = say(Cause::Truncated, "{} is truncated: it has {} bytes, but needs {}; copy it again",
                               file_->name(), file_->size_bytes(), tokens_.position());
        }
        return finished(std::move(array));
    }

    ByteSourcePtr file_;
    TokenReader tokens_;
    std::uint64_t nodes_ = 0;
};

} // namespace

bool has_signature(std::string_view head)
{
    const ByteSourcePtr bytes = borrowed_bytes("", bytes_of(head));
    TokenReader tokens(*bytes);
    try {
        const Token first = tokens.next();
        if (first.kind == Kind::Extension && first.extension == array_extension) {
            const Token triple = tokens.next();
            return triple.kind == Kind::List && triple.size == 3 && tokens.next().kind == Kind::List;
        }
        if (first.kind != Kind::Map || first.size == 0) {
            return first.kind == Kind::Map && head.size() == 1;
        }
        const Token key = tokens.next();
        const std::string text = tokens.take(key.size);
        return key.kind == Kind::Text && printable(text) == text;
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return false;
    }
}

Tree read_msgpack(const ByteSourcePtr& file)
{
    return with_context(file->name(), [&] { return Parser(file).parse_file(); });
}

} // namespace shardscope::flax
