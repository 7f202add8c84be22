#include "core/formats/safetensors/file_writer.hpp"

#include "core/formats/safetensors/header.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

namespace shardscope::safetensors {
namespace {

constexpr std::size_t alignment_bytes = 8;
constexpr std::byte nibble_mask{15};

std::string json_string(const std::string& text)
{
    return plain_json(is_utf8(text) ? text : printable(text));
}

/// Where each tensor starts in the data. Wider types come first, which aligns them all without a gap.
std::vector<std::uint64_t> data_offsets(std::span<const Leaf> tensors)
{
    std::vector<std::size_t> order(tensors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return item_bytes(tensors[i].type->dtype); });
    std::vector<std::uint64_t> offsets(tensors.size());
    std::uint64_t end = 0;
    for (const std::size_t i : order) {
        offsets[i] = end;
        end += stored_bytes(*tensors[i].type);
    }
    return offsets;
}

} // namespace

std::uint64_t stored_bytes(const TensorType& type)
{
    return type.size_bytes() / (type.dtype == DType::Float4E2M1Fn ? 2 : 1);
}

std::string quoted_key(const Leaf& leaf)
{
    return json_string(unescape_key(leaf.path));
}

std::string metadata_json(const Checkpoint& checkpoint)
{
    // With these, DCP would take whole tensors for one rank's pieces.
    std::set<std::string> taken{json_string("DCP_SHARDING_INFO"), json_string("DCP_VERSION")};
    std::vector<std::string> members;
    const auto add = [&](const std::string& key, const Value& value) {
        if (const auto [name, is_new] = taken.insert(json_string(key)); is_new) {
            const auto* text = std::get_if<std::string>(&value);
            members.push_back(*name + ":" + json_string(text != nullptr ? *text : plain_json(value)));
        }
    };
    for (const auto& [key, value] : checkpoint.metadata) {
        add(key, value);
    }
    add("format", std::string("pt"));
    return "{" + join(members, ",") + "}";
}

FileWriter::FileWriter(const Location& path, std::span<const Leaf> tensors, std::string_view metadata)
    : tensors_(tensors), begins_(data_offsets(tensors))
{
    std::string header = fmt::format(R"({{"__metadata__":{})", metadata);
    std::uint64_t data_bytes = 0;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        const TensorType& type = *tensors[i].type;
        header += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", quoted_key(tensors[i]),
                              code_of(type.dtype).value(), join(type.shape, ","), begins_[i],
                              begins_[i] + stored_bytes(type));
        data_bytes += stored_bytes(type);
    }
    header += '}';
    header.append((alignment_bytes - header.size() % alignment_bytes) % alignment_bytes, ' ');
    if (header.size() > max_header_bytes) {
        fail(ErrorKind::Unsupported,
             "{}: its header would take {}, which passes the safetensors limit of 100 MB; write a folder with a "
             "smaller {}",
             path, format_bytes(header.size()), remedy("max-shard-size"));
    }
    const std::array<std::uint64_t, 1> length{header.size()};
    const std::uint64_t data_begin = sizeof length + header.size();
    file_.emplace(path, data_begin + data_bytes);
    file_->write_at(0, std::as_bytes(std::span(length)));
    file_->write_at(sizeof length, bytes_of(header));
    for (std::uint64_t& begin : begins_) {
        begin += data_begin;
    }
}

void FileWriter::write(std::size_t tensor, std::uint64_t offset_bytes, std::span<const std::byte> bytes)
{
    if (tensors_[tensor].type->dtype == DType::Float4E2M1Fn) {
        write_nibbles(begins_[tensor] * 2 + offset_bytes, bytes);
    } else {
        file_->write_at(begins_[tensor] + offset_bytes, bytes);
    }
}

void FileWriter::write_nibbles(std::uint64_t first, std::span<const std::byte> elements)
{
    if (first % 2 != 0 && !elements.empty()) {
        write_lone_nibble(first, elements.front());
        elements = elements.subspan(1);
        ++first;
    }
    if (elements.size() % 2 != 0) {
        write_lone_nibble(first + elements.size() - 1, elements.back());
    }
    std::array<std::byte, std::size_t{64} << 10U> packed{};
    for (std::size_t done = 0; done < elements.size() / 2; done += packed.size()) {
        const std::size_t count = std::min(packed.size(), elements.size() / 2 - done);
        for (std::size_t i = 0; i < count; ++i) {
            packed[i] = (elements[2 * (done + i)] & nibble_mask) | (elements[2 * (done + i) + 1] << 4U);
        }
        file_->write_at(first / 2 + done, std::span(packed).first(count));
    }
}

void FileWriter::write_lone_nibble(std::uint64_t position, std::byte element)
{
    const std::byte half = (element & nibble_mask) << (position % 2 * 4);
    const std::scoped_lock lock(mutex_);
    if (const auto other = half_bytes_.extract(position / 2)) {
        file_->write_at(position / 2, std::array{half | other.mapped()});
    } else {
        half_bytes_.emplace(position / 2, half);
    }
}

} // namespace shardscope::safetensors
