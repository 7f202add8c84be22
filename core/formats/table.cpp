#include "core/formats/table.hpp"

#include "core/formats/dcp/dcp.hpp"
#include "core/formats/dcp/writer.hpp"
#include "core/formats/deepspeed/deepspeed.hpp"
#include "core/formats/flax/flax.hpp"
#include "core/formats/gguf/gguf.hpp"
#include "core/formats/keras/keras.hpp"
#include "core/formats/listing/listing.hpp"
#include "core/formats/native/native.hpp"
#include "core/formats/numpy/numpy.hpp"
#include "core/formats/numpy/writer.hpp"
#include "core/formats/orbax/orbax.hpp"
#include "core/formats/safetensors/companions.hpp"
#include "core/formats/safetensors/safetensors.hpp"
#include "core/formats/snapshot/snapshot.hpp"
#include "core/formats/tensorflow/tensorflow.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/formats/torch/writer.hpp"
#include "core/model/fail.hpp"

#include <array>

namespace shardscope {

std::span<const TryOpen> readers()
{
    static constexpr auto table = std::to_array<TryOpen>({
        native::try_open,
        listing::try_open,
        snapshot::try_open,
        deepspeed::try_open,
        dcp::try_open,
        dcp::try_open_safetensors,
        safetensors::try_open,
        torch::try_open,
        numpy::try_open,
        tensorflow::try_open,
        gguf::try_open,
        keras::try_open,
        orbax::try_open,
        flax::try_open,
        deepspeed::try_open_run,
    });
    return table;
}

const OutputFormat& output_format(std::string_view name)
{
    static constexpr auto table = std::to_array<OutputFormat>({
        {"hdf5", Division::ByRank, native::create_writer, native::overwrite_objection},
        {"torch", Division::None, torch::create_writer, torch::overwrite_objection, torch::read_back,
         [](const Checkpoint& target, const Location&) { return target.mesh.ranks() == 1; }},
        {"dcp", Division::ByRank, dcp::create_writer, dcp::overwrite_objection},
        {"npz", Division::None, numpy::create_writer, numpy::overwrite_objection, nullptr,
         [](const Checkpoint&, const Location&) { return true; }},
        {"safetensors", Division::ByFile, safetensors::create_writer, safetensors::overwrite_objection, nullptr,
         [](const Checkpoint&, const Location& path) { return safetensors::names_one_file(path); },
         safetensors::is_companion_name},
        {"orbax", Division::ByFile, orbax::create_writer, orbax::overwrite_objection},
    });
    for (const OutputFormat& format : table) {
        if (format.name == name) {
            return format;
        }
    }
    fail(ErrorKind::Usage, "'{}' is not a format that can be written", name);
}

} // namespace shardscope
