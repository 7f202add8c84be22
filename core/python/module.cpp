#include "core/model/error.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/python/bindings.hpp"

#include <sys/mman.h>

#include <cstdlib>

namespace shardscope::python {
namespace {

using namespace nb::literals;

void raise_as_python(const std::exception_ptr& failure, void* /*payload*/)
{
    try {
        std::rethrow_exception(failure);
    } catch (const Error& error) {
        const nb::object raised = to_exception(error);
        PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
}

/// Faulting fresh memory in by small pages takes longer than filling it, so a large block starts on a huge one.
Memory allocate(std::size_t size_bytes)
{
    constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;
    const bool is_large = size_bytes >= huge_page_bytes;
    void* data = nullptr;
    if (::posix_memalign(&data, is_large ? huge_page_bytes : 64, std::max<std::size_t>(size_bytes, 1)) != 0) {
        throw std::bad_alloc();
    }
    const nb::capsule owner(data, [](void* block) noexcept { std::free(block); });
    if (is_large) {
        ::madvise(data, size_bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
    }
    return {data, {size_bytes}, owner};
}

void bind(nb::module_& module)
{
    nb::register_exception_translator(raise_as_python);
    module.attr("VERSION") = SHARDSCOPE_VERSION;
    module.def("allocate", allocate, "size_bytes"_a);
    module.def("escape_key", [](const nb::bytes& key) { return escape_key({key.c_str(), key.size()}); }, "key"_a);
    module.def("unescape_key", [](std::string_view key) { return to_text(unescape_key(key)); }, "key"_a);
    module.def("printable", printable, "text"_a);
    module.def("format_bytes", format_bytes, "size_bytes"_a);
    module.def("item_bytes", [](std::string_view dtype) { return item_bytes(parse_dtype(dtype)); }, "dtype"_a);
    nb::class_<Work>(module, "Work")
        .def(
            "__init__",
            [](Work* work, const std::optional<std::string>& memory, unsigned threads, nb::object progress) {
                new (work) Work{memory ? std::optional(parse_size_bytes(*memory)) : std::nullopt, threads,
                                std::move(progress)};
            },
            "memory"_a = nb::none(), "threads"_a = 0, "progress"_a = nb::none());
    bind_devices(module);
    bind_sources(module);
    bind_builder(module);
    bind_plans(module);
    bind_checks(module);
    bind_buckets(module);
    bind_sampler(module);
    bind_restorer(module);
    bind_id_tables(module);
}

} // namespace
} // namespace shardscope::python

NB_MODULE(_core, module)
{
    shardscope::python::bind(module);
}
