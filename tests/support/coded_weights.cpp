#include "tests/support/coded_weights.hpp"

#include "core/formats/memory_source.hpp"
#include "tests/support/files.hpp"
#include "tests/support/tensors.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace shardscope::test {

SourcePtr fp8_layer()
{
    static const std::vector<std::uint8_t> codes{0x38, 0x40, 0xB8, 0x48};
    static const std::vector<float> scales{0.5F, 3};
    return CheckpointBuilder()
        .tensor("layer.weight", {dtype_named("float8_e4m3fn").value(), {2, 2}}, view_of(codes))
        .tensor("layer.weight_scale", {DType::Float32, {2, 1}}, view_of(scales))
        .build();
}

void write_q8_block(const std::filesystem::path& file)
{
    std::string bytes = "GGUF";
    const auto put = [&](std::uint64_t number, int size_bytes) {
        for (int i = 0; i < size_bytes; ++i, number >>= 8U) {
            bytes += static_cast<char>(number & 0xFFU);
        }
    };
    put(3, 4); // The version, one tensor, and no metadata.
    put(1, 8);
    put(0, 8);
    put(1, 8); // The name, one dimension of 32, the type Q8_0, and the offset.
    bytes += 'w';
    put(1, 4);
    put(32, 8);
    put(8, 4);
    put(0, 8);
    bytes.resize(64);
    put(0x3800, 2); // 0.5 as a float16.
    for (std::uint64_t code = 0; code < 32; ++code) {
        put(code, 1);
    }
    bytes.resize(128);
    write_file(file, bytes);
}

} // namespace shardscope::test
