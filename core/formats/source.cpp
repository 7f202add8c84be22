#include "core/formats/source.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/address.hpp"
#include "core/model/fail.hpp"
#include "core/storage/read_ahead.hpp"

namespace shardscope {

Source::Source(Checkpoint checkpoint) : checkpoint_(std::move(checkpoint))
{
    with_context(file_name(checkpoint_.location), [&] { validate(checkpoint_); });
}

void Source::read(std::size_t leaf, const Box& box, std::span<std::byte> out) const
{
    const TensorReader reader(*this, leaf);
    ReadForecast forecast;
    if (is_address(checkpoint_.location)) {
        reader.forecast(box, forecast);
    }
    const ReadAhead::Ticket ticket = forecast.ranges.empty() ? nullptr : ReadAhead::shared().fetch(forecast);
    Buffer scratch;
    TensorCursor(reader, scratch).read(box, out);
    reader.finish();
}

std::vector<std::byte> Source::read(std::string_view path, const std::optional<Box>& box) const
{
    const std::size_t position = checkpoint_.find(path);
    const Leaf& leaf = require_readable(checkpoint_, position);
    const Box wanted = box.value_or(Box::whole(leaf.type->shape));
    require_box_within(checkpoint_, leaf, wanted);
    std::vector<std::byte> bytes(wanted.element_count() * item_bytes(leaf.type->dtype));
    read(position, wanted, bytes);
    return bytes;
}

std::vector<std::string> Source::check_files() const
{
    std::vector<std::string> sentences;
    for (const Message& fault : file_faults(false, {})) {
        sentences.push_back(fault.text());
    }
    return sentences;
}

} // namespace shardscope
