#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/python/bindings.hpp"
#include "core/run/id_table_io.hpp"
#include "core/state/id_table.hpp"

#include "core/run/restorer/restoration.hpp"
#include <algorithm>
#include <fmt/ranges.h>

namespace shardscope::python {
namespace {

using namespace nb::literals;
using Ids = nb::ndarray<nb::numpy, const std::int64_t, nb::ndim<1>, nb::c_contig>;
using RowNumbers = nb::ndarray<nb::numpy, std::int64_t, nb::ndim<1>, nb::c_contig>;

template <typename Choice>
Choice chosen(std::string_view what, std::string_view name, std::initializer_list<std::string_view> names)
{
    const auto* found = std::ranges::find(names, name);
    if (found == names.end()) {
        fail(ErrorKind::Usage, "there is no {} '{}'; choose from {}", what, name,
             fmt::to_string(fmt::join(names, ", ")));
    }
    return static_cast<Choice>(found - names.begin());
}

void make_settings(IdTableSettings* self, std::string_view policy, std::int64_t eviction_interval, float decay,
                   std::string_view filter, double multiplier, double probability, std::uint64_t seed)
{
    new (self) IdTableSettings{
        chosen<IdTableSettings::Policy>("policy", policy, {"lfu", "lru", "distance_lfu"}),
        eviction_interval,
        decay,
        chosen<IdTableSettings::Filter>("filter", filter, {"none", "average", "dynamic", "probabilistic"}),
        multiplier,
        probability,
        seed};
}

/// A copy, since training moves the table's own.
auto column(std::vector<std::int64_t> IdTableState::* member)
{
    return [member](const IdTableState& state) {
        auto copy = std::make_unique<std::vector<std::int64_t>>(state.*member);
        const nb::capsule owner(copy.get(),
                                [](void* block) noexcept { delete static_cast<std::vector<std::int64_t>*>(block); });
        auto* const values = copy.release();
        return RowNumbers(values->data(), {values->size()}, owner);
    };
}

IdTableState read_named(const OpenSource& open, std::string_view name)
{
    const Checkpoint& checkpoint = open.source->checkpoint();
    std::vector<std::string> names;
    for (const IdTableLeaves& table : find_id_tables(checkpoint)) {
        if (table.name == name) {
            return read_id_table(*open.source, table);
        }
        names.push_back(table.name);
    }
    fail(ErrorKind::NotFound, "{} has no id table '{}'; it has {}", checkpoint.location, name,
         names.empty() ? "none" : some_of(names));
}

} // namespace

void bind_id_tables(nb::module_& module)
{
    nb::class_<IdTableSettings>(module, "IdTableSettings")
        .def("__init__", make_settings, "policy"_a = "lfu", "eviction_interval"_a = 1, "decay"_a = 1.0F,
             "filter"_a = "none", "multiplier"_a = 10.0, "probability"_a = 0.01, "seed"_a = 0);
    nb::class_<IdTableState>(module, "IdTableState")
        .def_ro("bounds", &IdTableState::bounds)
        .def_ro("step", &IdTableState::step)
        .def_prop_ro("ids", column(&IdTableState::ids), nb::rv_policy::reference)
        .def_prop_ro("rows", column(&IdTableState::rows), nb::rv_policy::reference)
        .def_prop_ro("counts", column(&IdTableState::counts), nb::rv_policy::reference)
        .def_prop_ro("last_access", column(&IdTableState::last_access), nb::rv_policy::reference);
    nb::class_<IdTable>(module, "IdTable")
        .def(nb::init<IdTableSettings, std::int64_t, std::int64_t>(), "settings"_a, "size"_a, "first_row"_a)
        .def_static("resume", &IdTable::resume, "settings"_a, "saved"_a, "rank"_a)
        .def_prop_ro("state", &IdTable::state)
        .def(
            "remap",
            [](const IdTable& table, const Ids& ids, const RowNumbers& rows) {
                table.remap({ids.data(), ids.size()}, {rows.data(), rows.size()});
            },
            "ids"_a.noconvert(), "rows"_a.noconvert())
        .def(
            "train",
            [](IdTable& table, const Ids& ids, const RowNumbers& rows) {
                return table.train({ids.data(), ids.size()}, {rows.data(), rows.size()});
            },
            "ids"_a.noconvert(), "rows"_a.noconvert());
    module.def("read_id_table", read_named, "source"_a, "name"_a, nb::call_guard<nb::gil_scoped_release>());
    module.def(
        "join_segments", [](const std::vector<IdTableState>& segments) { return join_segments(segments); },
        "segments"_a);
    module.def(
        "rank_of_id",
        [](std::int64_t id, std::int64_t hash_size, int ranks) {
            if (hash_size < 1 || ranks < 1) {
                fail(ErrorKind::Usage, "the hash size and the ranks must be positive, not {} and {}", hash_size, ranks);
            }
            return rank_of_id(id, hash_size, ranks);
        },
        "id"_a, "hash_size"_a, "ranks"_a);
}

} // namespace shardscope::python
