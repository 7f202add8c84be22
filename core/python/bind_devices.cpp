#include "core/model/slabs.hpp"
#include "core/python/requests.hpp"

#include <nanobind/stl/function.h>

namespace shardscope::python {
namespace {

using namespace nb::literals;

/// Each is a tensor's number, the run's offset in it and in the slot, and its size, in bytes.
using Runs = std::vector<std::tuple<std::size_t, std::uint64_t, std::size_t, std::size_t>>;

std::vector<std::span<std::byte>> spans_of(const std::vector<Memory>& slots)
{
    std::vector<std::span<std::byte>> spans;
    spans.reserve(slots.size());
    for (const Memory& slot : slots) {
        spans.push_back(std::as_writable_bytes(std::span(slot.data(), slot.size())));
    }
    return spans;
}

void make_ring(Ring* self, const std::vector<Memory>& slots, const std::function<void(std::size_t, const Runs&)>& start,
               const std::function<void(std::size_t)>& wait)
{
    // It holds the slots for as long as the ring lives.
    const auto start_runs = [start, slots](std::size_t slot, const std::vector<SlotRing::Run>& runs) {
        Runs told;
        told.reserve(runs.size());
        for (const auto& [tensor, tensor_offset_bytes, slot_offset_bytes, size_bytes] : runs) {
            told.emplace_back(tensor, tensor_offset_bytes, slot_offset_bytes, size_bytes);
        }
        start(slot, told);
    };
    new (self) Ring{std::make_shared<SlotRing>(spans_of(slots), SlotRing::Copier{start_runs, wait})};
}

class DeviceBytes final : public ByteSource {
public:
    DeviceBytes(std::shared_ptr<SlotRing> ring, std::size_t tensor, std::uint64_t size_bytes)
        : ring_(std::move(ring)), tensor_(tensor), size_bytes_(size_bytes)
    {
    }

    [[nodiscard]] Message name() const override { return "<device>"; }
    [[nodiscard]] std::uint64_t size_bytes() const override { return size_bytes_; }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        ring_->get(tensor_, size_bytes_, offset_bytes, out);
    }

private:
    std::shared_ptr<SlotRing> ring_;
    std::size_t tensor_;
    std::uint64_t size_bytes_;
};

} // namespace

void bind_devices(nb::module_& module)
{
    const nb::class_<FetchedBytes> fetched(module, "FetchedBytes");
    nb::class_<Ring>(module, "Ring")
        .def("__init__", make_ring, "slots"_a.noconvert(), "start"_a, "wait"_a)
        .def(
            "flush", [](const Ring& ring) { ring.slots->flush(); }, nb::call_guard<nb::gil_scoped_release>())
        .def(
            "fetching",
            [](const Ring& ring, std::size_t tensor, std::uint64_t size_bytes) {
                return FetchedBytes{std::make_shared<DeviceBytes>(ring.slots, tensor, size_bytes)};
            },
            "tensor"_a, "size_bytes"_a);
    module.def(
        "boxes_of_run",
        [](const Shape& shape, std::int64_t begin, std::int64_t end) {
            std::vector<std::pair<Shape, Shape>> boxes;
            for (const Box& box : boxes_of_flat_range(shape, begin, end)) {
                boxes.emplace_back(box.offset, box.shape);
            }
            return boxes;
        },
        "shape"_a, "begin"_a, "end"_a);
}

} // namespace shardscope::python
