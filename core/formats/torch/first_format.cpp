#include "core/formats/torch/first_format.hpp"

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/formats/torch/dtypes.hpp"
#include "core/model/fail.hpp"
#include "core/storage/archive/tar.hpp"
#include "core/storage/byte_stream.hpp"

namespace shardscope::torch {
namespace {

using Tensors = decltype(FirstFormat::tensors);

/// A member in which pickles and raw numbers take turns.
class Records {
public:
    explicit Records(ByteSourcePtr member) : member_(std::move(member)), stream_(*member_) {}

    pickle::Graph next_pickle()
    {
        pickle::Graph graph = pickle::Graph::read(member_, stream_.position());
        stream_.skip(graph.size_bytes());
        return graph;
    }

    std::int64_t next_number(std::size_t size_bytes = 8)
    {
        return static_cast<std::int64_t>(stream_.number(size_bytes));
    }

    ByteSourcePtr next_bytes(std::uint64_t size_bytes)
    {
        stream_.skip(size_bytes);
        return byte_range(member_, stream_.position() - size_bytes, size_bytes);
    }

private:
    ByteSourcePtr member_;
    ByteStream stream_;
};

std::string number_of(pickle::Node key)
{
    return key.is(pickle::Kind::String) ? std::string(key.text()) : std::to_string(key.integer());
}

/// A view of the storage `key`, which starts at its element `first`.
SavedTensor view_of(const Tensors& tensors, pickle::Node key, std::int64_t first, Shape shape, Shape strides)
{
    const auto found = tensors.find(number_of(key));
    if (found == tensors.end() || first < 0 || first > max_tensor_bytes) {
        fail(ErrorKind::Corrupt, "a tensor in it lies outside the storage {}", number_of(key));
    }
    const auto& [type, chunk, sequential] = found->second;
    return {{type.dtype, std::move(shape)},
            {chunk.bytes, chunk.offset_bytes + first * item_bytes(type.dtype), std::move(strides)}};
}

void read_storages(Records records, Tensors& tensors)
{
    for (std::int64_t left = records.next_pickle().root().integer(); left > 0; --left) {
        const pickle::Graph record = records.next_pickle();
        const pickle::Items fields = record.root().items();
        const auto dtype = storage_dtype(fields[2].name());
        if (!dtype) {
            fail(ErrorKind::Unsupported, "it holds a {}, which is not supported", fields[2].name());
        }
        const TensorType type{*dtype, {records.next_number()}};
        validate(type);
        tensors[number_of(fields[0])] = {type, {records.next_bytes(type.size_bytes()), 0, {1}}};
    }
    const pickle::Graph views = records.next_pickle();
    for (const pickle::Node view : views.root().items()) {
        const pickle::Items fields = view.items();
        tensors[number_of(fields[0])] = view_of(tensors, fields[1], fields[2].integer(), {fields[3].integer()}, {1});
    }
}

void read_views(Records records, Tensors& tensors)
{
    for (std::int64_t left = records.next_pickle().root().integer(); left > 0; --left) {
        const pickle::Graph record = records.next_pickle();
        const std::int64_t dimensions = records.next_number(4);
        records.next_number(4); // Four bytes of no meaning.
        Shape shape;
        Shape strides;
        for (Shape* numbers : {&shape, &strides}) {
            while (std::ssize(*numbers) < dimensions) {
                numbers->push_back(records.next_number());
            }
        }
        const pickle::Items fields = record.root().items();
        tensors[number_of(fields[0])] =
            view_of(tensors, fields[1], records.next_number(), std::move(shape), std::move(strides));
    }
}

} // namespace

bool FirstFormat::has_signature(std::string_view head)
{
    using namespace std::string_view_literals;
    // Its first member is sys_info, perhaps after an extended header and its one block.
    constexpr std::size_t after_extension = 1024;
    return has_tar_signature(head) &&
           (head.starts_with("sys_info\0"sv) || (head.size() > after_extension && head[156] == 'x' &&
                                                 head.substr(after_extension).starts_with("sys_info\0"sv)));
}

FirstFormat FirstFormat::read(const ByteSourcePtr& file)
{
    const auto members = read_tar(file);
    return with_context(file->name(), [&] {
        const auto member = [&](const char* name) {
            if (!members.contains(name)) {
                fail(Cause::Missing, "its member '{}' is missing, which torch.save always wrote", name);
            }
            return members.at(name);
        };
        FirstFormat content{member("pickle")};
        read_storages(Records(member("storages")), content.tensors);
        read_views(Records(member("tensors")), content.tensors);
        return content;
    });
}

} // namespace shardscope::torch
