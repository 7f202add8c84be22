#include "core/python/bindings.hpp"
#include "core/state/batch_sampler.hpp"
#include "core/state/loader_node.hpp"

namespace shardscope::python {
namespace {

using namespace nb::literals;
using Entries = std::vector<std::pair<std::string, nb::object>>;

LoaderState state_of(const Entries& entries)
{
    LoaderValues values;
    for (const auto& [key, value] : entries) {
        values.emplace(key, to_value(value));
    }
    return loader_state_from(values);
}

Entries entries_of(const LoaderState& state)
{
    Entries entries;
    for (const Leaf& leaf : loader_leaves("", state)) {
        entries.emplace_back(leaf.path, to_python(leaf.value));
    }
    return entries;
}

} // namespace

void bind_sampler(nb::module_& module)
{
    module.def("blank_loader_state", [] { return entries_of({}); });
    module.def(
        "require_same_dataset",
        [](const Entries& state, std::int64_t items, std::string_view fingerprint) {
            require_same_dataset(state_of(state), items, fingerprint);
        },
        "state"_a, "items"_a, "fingerprint"_a);
    nb::class_<BatchSampler>(module, "BatchSampler")
        .def(
            "__init__", [](BatchSampler* self, const Entries& state) { new (self) BatchSampler(state_of(state)); },
            "state"_a)
        .def_prop_ro("steps", &BatchSampler::steps)
        .def("batches", &BatchSampler::batches, "rank"_a)
        .def("positions", &BatchSampler::positions, "rank"_a, "step"_a)
        .def(
            "after", [](const BatchSampler& self, std::int64_t steps) { return entries_of(self.after(steps)); },
            "steps"_a);
    nb::class_<EpochOrder>(module, "EpochOrder")
        .def(
            "__init__",
            [](EpochOrder* self, const Entries& entries) {
                const LoaderState state = state_of(entries);
                const nb::gil_scoped_release released;
                new (self) EpochOrder(state);
            },
            "state"_a)
        .def("items_at", &EpochOrder::items_at, "positions"_a);
}

} // namespace shardscope::python
