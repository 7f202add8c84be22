#include "core/python/bindings.hpp"
#include "core/run/restorer.hpp"

#include <nanobind/stl/function.h>

namespace shardscope::python {
namespace {

using namespace nb::literals;
/// Every call lets go of the GIL first: a key mapping takes it while the Restorer's own lock is held.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// Called from a destructor, so a warning that is turned into an error cannot be raised.
void warn(const std::string& sentence)
{
    const nb::error_scope pending;
    if (PyErr_WarnFormat(PyExc_UserWarning, 1, "%s", sentence.c_str()) != 0) {
        PyErr_WriteUnraisable(nullptr);
    }
}

void bind_status(nb::module_& module)
{
    using State = RestoreStatus::State;
    nb::class_<RestoreStatus>(module, "RestoreStatus")
        .def_prop_ro("pending", [](const RestoreStatus& status) { return status.paths(State::Pending); })
        .def_prop_ro("restored", [](const RestoreStatus& status) { return status.paths(State::Restored); })
        .def_prop_ro("shadowed", [](const RestoreStatus& status) { return status.paths(State::Shadowed); })
        .def_ro("unmatched", &RestoreStatus::unmatched)
        .def("require_existing_matched", &RestoreStatus::require_existing_matched)
        .def("require_nontrivial", &RestoreStatus::require_nontrivial)
        .def("require_consumed", &RestoreStatus::require_consumed);
}

using DeliverFrom = std::function<void(OpenSource, const std::vector<std::pair<std::string, std::size_t>>&)>;

Deliver delivering(const DeliverFrom& deliver)
{
    return [&deliver](const SourcePtr& source, const auto& leaves) { deliver(OpenSource{source}, leaves); };
}

/// With `deliver`, the variable is on a device.
bool create(Restorer& restorer, std::string name, std::string_view dtype, Shape shape, const Memory& memory,
            const std::vector<std::pair<Shape, Shape>>& boxes, const DeliverFrom& deliver)
{
    Variable variable{std::move(name),
                      {parse_dtype(dtype), std::move(shape)},
                      std::as_writable_bytes(std::span(memory.data(), memory.size())),
                      std::vector<Box>{},
                      static_cast<bool>(deliver)};
    for (const auto& [offset, extent] : boxes) {
        variable.boxes->push_back({offset, extent});
    }
    return restorer.create(variable, {}, delivering(deliver));
}

} // namespace

void bind_restorer(nb::module_& module)
{
    bind_status(module);
    nb::class_<Restorer>(module, "Restorer")
        .def("__init__", [](Restorer* self) { new (self) Restorer(warn); })
        .def(
            "restore",
            [](Restorer& self, const OpenSource& open, KeyMapping key_of, bool share_keys, int rank,
               const DeliverFrom& deliver) {
                return self.restore(open.source, {std::move(key_of), share_keys, rank}, delivering(deliver));
            },
            "source"_a, "key_of"_a.none(), "share_keys"_a, "rank"_a, "deliver"_a, WithoutGil())
        .def("create", create, "name"_a, "dtype"_a, "shape"_a, "memory"_a.noconvert(), "boxes"_a, "deliver"_a.none(),
             WithoutGil())
        .def(
            "take_value",
            [](Restorer& self, const std::string& name, const nb::object& otherwise) {
                const auto value = [&] {
                    const nb::gil_scoped_release released;
                    return self.take_value(name);
                }();
                return value ? to_python(*value) : otherwise;
            },
            "name"_a, "otherwise"_a.none())
        .def(
            "pending_type",
            [](const Restorer& self, const std::string& name) {
                const auto type = self.pending_type(name);
                return type ? std::optional(std::pair(name_of(type->dtype), type->shape)) : std::nullopt;
            },
            "name"_a, WithoutGil())
        .def("forget", &Restorer::forget, "name"_a, WithoutGil())
        .def("source_of", &Restorer::source_of, "name"_a, WithoutGil())
        .def("status", &Restorer::status, "position"_a, WithoutGil())
        .def("expect_partial", &Restorer::expect_partial, "position"_a, WithoutGil());
}

} // namespace shardscope::python
