#include "core/formats/table.hpp"

#include "core/formats/archive/archive.hpp"
#include "core/formats/dcp/dcp.hpp"
#include "core/formats/dcp/entries.hpp"
#include "core/formats/dcp/writer.hpp"
#include "core/formats/deepspeed/deepspeed.hpp"
#include "core/formats/flax/flax.hpp"
#include "core/formats/flax/tree.hpp"
#include "core/formats/gguf/gguf.hpp"
#include "core/formats/keras/keras.hpp"
#include "core/formats/listing/listing.hpp"
#include "core/formats/megatron/megatron.hpp"
#include "core/formats/native/manifest.hpp"
#include "core/formats/native/native.hpp"
#include "core/formats/numpy/numpy.hpp"
#include "core/formats/numpy/writer.hpp"
#include "core/formats/onnx/onnx.hpp"
#include "core/formats/orbax/orbax.hpp"
#include "core/formats/orbax/step.hpp"
#include "core/formats/safetensors/model_folder.hpp"
#include "core/formats/safetensors/safetensors.hpp"
#include "core/formats/snapshot/snapshot.hpp"
#include "core/formats/step/step.hpp"
#include "core/formats/tensorflow/tensorflow.hpp"
#include "core/formats/torch/rank_parts.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/formats/torch/tree.hpp"
#include "core/formats/torch/writer.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

struct FormatRow {
    FormatTraits traits;
    /// The readers of all rows are tried in the order of the table.
    std::array<TryOpen, 2> readers{};
    /// Tried only after those of all rows.
    TryOpen last_reader = nullptr;
    /// See rare_readers().
    TryOpen rare_reader = nullptr;
    /// Has no `create` if the format is only read.
    OutputFormat output;
};

using Traits = FormatTraits;

template <const char* const& name>
std::string named_marker(const Checkpoint& /*target*/, const Neighbours& /*source*/,
                         std::optional<std::uint64_t> /*max_shard_bytes*/)
{
    return name;
}

constexpr DTypeSet common_dtypes{DType::Bool,    DType::Int8,    DType::Int16,    DType::Int32,  DType::Int64,
                                 DType::UInt8,   DType::UInt16,  DType::UInt32,   DType::UInt64, DType::Float16,
                                 DType::Float32, DType::Float64, DType::Complex64};
constexpr DTypeSet training_dtypes = common_dtypes.with(
    {DType::BFloat16, DType::Float8E4M3Fn, DType::Float8E4M3Fnuz, DType::Float8E5M2, DType::Float8E5M2Fnuz});
constexpr DTypeSet torch_dtypes =
    training_dtypes.with({DType::Float8E8M0Fnu, DType::Float4E2M1FnX2, DType::Complex32, DType::Complex128});
constexpr DTypeSet orbax_dtypes =
    training_dtypes.with({DType::Int2, DType::Int4, DType::Float4E2M1Fn, DType::Float8E3M4, DType::Float8E8M0Fnu,
                          DType::Float8E4M3B11Fnuz, DType::Complex128});
constexpr DTypeSet native_dtypes =
    torch_dtypes.with(orbax_dtypes).with({DType::UInt2, DType::UInt4, DType::Float8E4M3});

constexpr auto safetensors_reserved = std::to_array<std::string_view>({"__metadata__"});
/// Orbax would take an array's folder of that name for the file in which its first releases kept the tree.
constexpr auto orbax_reserved = std::to_array<std::string_view>({"checkpoint"});
constexpr auto orbax_files =
    std::to_array<std::string_view>({"_METADATA", "_sharding", "_strings.json", "_CHECKPOINT_METADATA"});

constexpr auto format_rows = std::to_array<FormatRow>({
    {.traits = {.name = "hdf5",
                .dtypes = native_dtypes,
                .holds_empty_tensors = true,
                .values = {.plain = true, .big_integers = true, .bytes = true, .string_arrays = true},
                .opaque = Traits::Opaque::Any,
                .placeholders = Traits::Placeholders::Kept,
                .ranks = Traits::Ranks::AsSaved,
                .holds_per_rank_state = true,
                .is_nested = true,
                .holds_leaves_as_parents = true,
                .keeps_python_objects = true},
     .readers = {native::try_open},
     .output = {.division = Division::ByRank,
                .create = native::create_writer,
                .overwrite_objection = native::overwrite_objection,
                .marker = named_marker<native::manifest_name>,
                .can_write_beside_old = true,
                .menu_position = 1}},
    {.traits = {.name = "listing"}, .readers = {listing::try_open}},
    {.traits = {.name = "torchsnapshot"}, .readers = {snapshot::try_open}},
    {.traits = {.name = "deepspeed",
                .checks_whole_shards = true,
                .dtypes = torch_dtypes,
                .holds_empty_tensors = true,
                .values = {.plain = true, .big_integers = true, .bytes = true},
                .opaque = Traits::Opaque::PythonObjects,
                .placeholders = Traits::Placeholders::NoneInLists,
                .ranks = Traits::Ranks::AsSaved,
                .is_nested = true,
                .keeps_python_objects = true,
                .is_pickled = true,
                .max_depth = torch::max_tree_depth,
                .rehearse = deepspeed::rehearse},
     .readers = {deepspeed::try_open},
     .last_reader = deepspeed::try_open_run,
     .output = {.create = deepspeed::create_writer, .read_back = deepspeed::read_back, .is_offered = false}},
    {.traits = {.name = megatron::format_name, .checks_whole_shards = true}, .readers = {megatron::refuse_zarr}},
    {.traits = {.name = "dcp",
                .checksum_caveat = "Checksums cover the tensors, unless torch's were turned off, but not .metadata, so "
                                   "a changed name could go unnoticed.",
                .checks_whole_shards = true,
                .dtypes = torch_dtypes,
                .holds_empty_tensors = true,
                .values = {.plain = true, .big_integers = true, .bytes = true},
                .opaque = Traits::Opaque::PythonObjects,
                .placeholders = Traits::Placeholders::NoneInLists,
                .ranks = Traits::Ranks::AsSaved,
                .is_nested = true,
                .is_pickled = true,
                .max_depth = torch::max_tree_depth,
                .separator = ".",
                .names_hold_nul = true,
                .rehearse = [](const Checkpoint& target) { dcp::flatten(torch::Branches(target).top()); }},
     .readers = {dcp::try_open, dcp::try_open_safetensors},
     .output = {.division = Division::ByRank,
                .create = dcp::create_writer,
                .overwrite_objection = dcp::overwrite_objection,
                .marker = named_marker<dcp::written_metadata_name>,
                .can_write_beside_old = true,
                .menu_position = 4}},
    {.traits = {.name = "safetensors",
                .dtypes = training_dtypes.with({DType::Float8E8M0Fnu, DType::Float4E2M1Fn}),
                .packs_float4 = true,
                .holds_empty_tensors = true,
                .divides_by_size = true,
                .separator = ".",
                .names_hold_nul = true,
                .reserved_names = safetensors_reserved},
     .readers = {safetensors::try_open},
     .output = {.division = Division::ByFile,
                .create = safetensors::create_writer,
                .overwrite_objection = safetensors::overwrite_objection,
                .is_one_file = [](const Checkpoint&,
                                  const Location& path) { return safetensors::names_one_file(path); },
                .carry = safetensors::carried_files,
                .marker = safetensors::marker_name,
                .suffixes = "safetensors",
                .menu_position = 2}},
    {.traits = {.name = "torch",
                .checks_whole_shards = true,
                .dtypes = torch_dtypes,
                .holds_empty_tensors = true,
                .values = {.plain = true, .big_integers = true, .bytes = true},
                .opaque = Traits::Opaque::PythonObjects,
                .placeholders = Traits::Placeholders::NoneInLists,
                .ranks = Traits::Ranks::IfAsked,
                .holds_per_rank_state = true,
                .is_nested = true,
                .keeps_python_objects = true,
                .is_pickled = true,
                .max_depth = torch::max_tree_depth,
                .rehearse = [](const Checkpoint& target) { torch::rank_parts(target); }},
     .readers = {torch::try_open},
     .rare_reader = torch::try_open_rare,
     .output = {.create = torch::create_writer,
                .overwrite_objection = torch::overwrite_objection,
                .read_back = torch::read_back,
                .is_one_file = [](const Checkpoint& target, const Location&) { return target.mesh.ranks() == 1; },
                .marker = named_marker<torch::first_rank_file_name>,
                .suffixes = R"(pt|pth|bin|pth\.tar)",
                .shared_suffixes = "ckpt",
                .menu_position = 3}},
    {.traits = {.name = "npz",
                .checks_whole_shards = true,
                .dtypes = common_dtypes.with({DType::Complex128}),
                .holds_empty_tensors = true,
                .holds_empty_tree = false,
                .separator = "/",
                .max_name_bytes = 65'535 - std::string_view(".npy").size(),
                .file_names = Traits::FileNames::IfNested},
     .readers = {numpy::try_open},
     .output = {.create = numpy::create_writer,
                .overwrite_objection = numpy::overwrite_objection,
                .is_one_file = [](const Checkpoint&, const Location&) { return true; },
                .suffixes = "npz",
                .menu_position = 6}},
    {.traits = {.name = "tensorflow", .checks_whole_shards = true}, .readers = {tensorflow::try_open}},
    {.traits = {.name = "gguf"}, .readers = {gguf::try_open}},
    {.traits = {.name = "keras"}, .readers = {keras::try_open}},
    {.traits = {.name = "orbax",
                .dtypes = orbax_dtypes,
                .holds_empty_tree = false,
                .values = {.plain = true},
                .stores_numbers_as_tensors = true,
                .blurs_empty_containers = true,
                .placeholders = Traits::Placeholders::None,
                .ranks = Traits::Ranks::AsSaved,
                .even_cuts_for = "JAX",
                .is_nested = true,
                .max_depth = flax::max_tree_depth,
                .separator = ".",
                .names_hold_backslash = false,
                .leaves_are_folders = true,
                .file_names = Traits::FileNames::Always,
                .reserved_names = orbax_reserved,
                .reserved_file_names = orbax_files},
     .readers = {orbax::try_open},
     .output = {.division = Division::ByFile,
                .create = orbax::create_writer,
                .overwrite_objection = orbax::overwrite_objection,
                .marker = named_marker<orbax::commit_file>,
                .menu_position = 5}},
    {.traits = {.name = ranks_format,
                .checks_whole_shards = true,
                .dtypes = torch_dtypes,
                .holds_empty_tensors = true,
                .values = {.plain = true, .big_integers = true, .bytes = true},
                .opaque = Traits::Opaque::PythonObjects,
                .placeholders = Traits::Placeholders::NoneInLists,
                .ranks = Traits::Ranks::AsSaved,
                .holds_per_rank_state = true,
                .is_nested = true,
                .keeps_python_objects = true,
                .is_pickled = true,
                .max_depth = torch::max_tree_depth,
                .rehearse = torch::rehearse_rank_files},
     .output = {.create = torch::create_writer, .is_offered = false}},
    // Each member of a step is fitted to the row of its own format.
    {.traits = {.name = same_format,
                .dtypes = native_dtypes,
                .ranks = Traits::Ranks::AsSaved,
                .is_nested = true,
                .keeps_python_objects = true,
                .rehearse = step::rehearse},
     .output = {.create = step::create_writer,
                .overwrite_objection = step::overwrite_objection,
                .read_back = step::read_back,
                .is_offered = false}},
    {.traits = {.name = "flax"}, .readers = {flax::try_open}},
    {.traits = {.name = "pickle"}, .rare_reader = torch::try_open_pickle},
    {.traits = {.name = "onnx"}, .rare_reader = onnx::try_open},
    {.traits = {.name = "archive"}, .rare_reader = archive::try_open},
});

const FormatRow& row_named(std::string_view name)
{
    static constexpr FormatRow unknown{};
    const auto* const row =
        std::ranges::find(format_rows, name, [](const FormatRow& each) { return each.traits.name; });
    return row != format_rows.end() ? *row : unknown;
}

const FormatRow& output_row(std::string_view name)
{
    const FormatRow& row = row_named(name);
    if ((row.output.create == nullptr || !row.output.is_offered) && name != same_format) {
        const std::vector<std::string> names(output_format_names().begin(), output_format_names().end());
        fail(ErrorKind::Usage, "'{}' is not a format that can be written; use {} or {}", name,
             join(std::span(names).first(names.size() - 1), ", "), names.back());
    }
    return row;
}

} // namespace

std::span<const TryOpen> readers()
{
    static const std::vector<TryOpen> in_order = [] {
        std::vector<TryOpen> all;
        for (const FormatRow& row : format_rows) {
            all.insert(all.end(), row.readers.begin(), row.readers.end());
        }
        std::ranges::transform(format_rows, std::back_inserter(all), &FormatRow::last_reader);
        std::erase(all, nullptr);
        return all;
    }();
    return in_order;
}

std::span<const TryOpen> rare_readers()
{
    static const std::vector<TryOpen> in_order = [] {
        std::vector<TryOpen> all;
        std::ranges::transform(format_rows, std::back_inserter(all), &FormatRow::rare_reader);
        std::erase(all, nullptr);
        return all;
    }();
    return in_order;
}

std::span<const std::string_view> output_format_names()
{
    static const std::vector<std::string_view> in_order = [] {
        std::vector<std::string_view> names;
        for (const FormatRow& row : format_rows) {
            if (row.output.create != nullptr && row.output.is_offered) {
                names.push_back(row.traits.name);
            }
        }
        std::ranges::stable_sort(names, {}, [](std::string_view name) { return row_named(name).output.menu_position; });
        return names;
    }();
    return in_order;
}

const FormatTraits& traits_of(std::string_view format)
{
    return row_named(format).traits;
}

const FormatTraits& output_traits(std::string_view format)
{
    return output_row(format.empty() ? output_format_names().front() : format).traits;
}

const OutputFormat& output_format(std::string_view name)
{
    return (can_be_written(name) ? row_named(name) : output_row(name)).output;
}

bool can_be_written(std::string_view name)
{
    return row_named(name).output.create != nullptr;
}

} // namespace shardscope
