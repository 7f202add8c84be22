#pragma once

#include "core/formats/source.hpp"
#include "core/model/error.hpp"
#include "core/run/progress.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

/// The private module `shardscope._core`. What concerns Python's own objects is left to the package around it.
namespace shardscope::python {

namespace nb = nanobind;

using Memory = nb::ndarray<nb::numpy, std::uint8_t, nb::ndim<1>, nb::c_contig>;
using ConstMemory = nb::ndarray<nb::numpy, const std::uint8_t, nb::ndim<1>, nb::c_contig>;

/// `_core.Source`
struct OpenSource {
    SourcePtr source;
};

/// `_core.Work`: the limits of long work, and who watches it.
struct Work {
    std::optional<std::uint64_t> memory_bytes;
    unsigned threads = 0;
    /// None, or called with the bytes done and the total.
    nb::object progress;
};

/// Runs `body` on another thread, without the GIL. Ctrl-C, or an exception of the progress callback, cancels it and is
/// raised once it has stopped.
void run_interruptibly(const Work& work, const std::function<void(const WorkOptions&)>& body);

/// Bytes that are not UTF-8, as a file's name may have, survive as in os.fsdecode.
nb::str to_text(std::string_view text);

/// A pathlib.Path, or a str for an address, of which a Path would drop a slash.
using PathOrAddress = std::variant<std::filesystem::path, nb::str>;
PathOrAddress to_path(const std::string& text);

/// With the package's keywords in place of flags.
nb::str to_sentence(const Message& message);
/// Of the notices at the level `least` or above.
std::vector<nb::str> to_sentences(std::span<const Notice> notices, Notice::Level least = Notice::Level::Note);
/// One of shardscope.errors, with the facts as its attributes.
nb::object to_exception(const Error& error);

nb::object to_python(const Value& value);
/// Throws Usage for what no Value can hold.
Value to_value(nb::handle object);

/// Throws Usage.
DType parse_dtype(std::string_view name);

void bind_sources(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_plans(nb::module_& module);
void bind_checks(nb::module_& module);
void bind_buckets(nb::module_& module);
void bind_sampler(nb::module_& module);
void bind_restorer(nb::module_& module);
void bind_id_tables(nb::module_& module);

} // namespace shardscope::python
