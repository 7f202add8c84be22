#include "core/formats/codecs/zarr/metadata.hpp"

#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace shardscope::zarr {
namespace {

constexpr std::uint64_t max_metadata_bytes = std::uint64_t{1} << 20U;

void require_supported(bool supported, std::string_view feature, const Json& found)
{
    if (!supported) {
        fail(ErrorKind::Unsupported, "the zarr {} {:.80} is not supported", feature, found.dump());
    }
}

/// "<f4" as "float32". The types of ml_dtypes are stored by their names.
std::string dtype_name(const std::string& code)
{
    const std::int64_t size = code.size() > 2 ? parse_integer(code.substr(2)).value_or(0) : 0;
    if (code.find_first_of("<>|") != 0 || size < 1 || size > 16) {
        return code;
    }
    for (const std::string_view family : {"float", "int", "uint", "complex"}) {
        if (family.front() == code[1]) {
            return fmt::format("{}{}", family, size * 8);
        }
    }
    return code.ends_with("b1") ? "bool" : code;
}

DType dtype_from(const Json& json)
{
    const auto dtype = json.is_string() ? dtype_named(dtype_name(json)) : std::nullopt;
    require_supported(dtype.has_value(), "data type", json);
    return dtype.value_or(DType{});
}

template <typename Number>
std::string stored(Number number)
{
    return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string fill_from(const Json& json, DType dtype)
{
    const std::size_t size = item_bytes(dtype);
    const auto is_zero = [](const Json& part) {
        return part.is_null() || part == false || (part == 0 && !std::signbit(part.get<double>()));
    };
    if (json.is_array() ? std::ranges::all_of(json, is_zero) : is_zero(json)) {
        return std::string(size, '\0');
    }
    if (json == true && dtype == DType::Bool) {
        return "\1";
    }
    const bool is_integer = class_of(dtype) == DTypeClass::Signed || class_of(dtype) == DTypeClass::Unsigned;
    if (json.is_number_integer() && is_integer && width_bits(dtype) >= 8) {
        return stored(json.get<std::uint64_t>()).substr(0, size);
    }
    if ((dtype != DType::Float32 && dtype != DType::Float64) ||
        !(json.is_number() || json == "NaN" || json == "Infinity" || json == "-Infinity")) {
        return {};
    }
    const double number = json.is_number() ? json.get<double>() : std::stod(json.get<std::string>());
    return dtype == DType::Float32 ? stored(static_cast<float>(number)) : stored(number);
}

Metadata version_2(const Json& json)
{
    Metadata array{.type = {dtype_from(json.at("dtype")), json_integers(json.at("shape"))},
                   .value_shape = json_integers(json.at("chunks")),
                   .key_separator = json.value("dimension_separator", ".")};
    array.chunk_shape = array.value_shape;
    array.is_big_endian = json.at("dtype").get<std::string>().starts_with('>');
    require_supported(json.at("order") == "C", "order", json.at("order"));
    require_supported(json.at("filters").empty(), "filter", json.at("filters"));
    const Json& compressor = json.at("compressor");
    array.is_compressed = !compressor.is_null();
    if (array.is_compressed) {
        require_supported(compressor.at("id") == "zstd", "compressor", compressor.at("id"));
    }
    return array;
}

Json configuration_of(const Json& part)
{
    return part.value("configuration", Json::object());
}

/// `codecs` must be `bytes` and then perhaps `second`, whose presence is the result.
bool has_second_codec(const Json& codecs, std::string_view second)
{
    require_supported(!json_array(codecs).empty(), "codec list", codecs);
    for (std::size_t i = 0; i < codecs.size(); ++i) {
        const Json& name = codecs[i].at("name");
        require_supported(i < 2 && name.get<std::string>() == (i == 0 ? "bytes" : second), "codec", name);
    }
    return codecs.size() == 2;
}

bool is_big_endian(const Json& codecs)
{
    return configuration_of(codecs.at(0)).value("endian", "little") == "big";
}

Metadata version_3(const Json& json)
{
    const Json& grid = json.at("chunk_grid");
    require_supported(grid.at("name") == "regular", "chunk grid", grid.at("name"));
    const Json& keys = json.at("chunk_key_encoding");
    require_supported(keys.at("name") == "default", "chunk key encoding", keys.at("name"));
    const Json transformers = json.value("storage_transformers", Json());
    require_supported(transformers.empty(), "storage transformer", transformers);
    Metadata array{.type = {dtype_from(json.at("data_type")), json_integers(json.at("shape"))},
                   .value_shape = json_integers(grid.at("configuration").at("chunk_shape")),
                   .key_prefix = "c",
                   .key_separator = configuration_of(keys).value("separator", "/")};
    array.chunk_shape = array.value_shape;
    const Json* codecs = &json_array(json.at("codecs"));
    if (codecs->size() == 1 && codecs->at(0).at("name") == "sharding_indexed") {
        const Json& sharding = codecs->at(0).at("configuration");
        const Json& index_codecs = sharding.at("index_codecs");
        array.chunk_shape = json_integers(sharding.at("chunk_shape"));
        array.index =
            sharding.value("index_location", "end") == "start" ? Metadata::Index::AtStart : Metadata::Index::AtEnd;
        array.index_has_checksum = has_second_codec(index_codecs, "crc32c");
        require_supported(!is_big_endian(index_codecs), "index codec", index_codecs);
        codecs = &sharding.at("codecs");
    }
    array.is_compressed = has_second_codec(*codecs, "zstd");
    array.is_big_endian = is_big_endian(*codecs);
    return array;
}

void validate_grid(const Metadata& array)
{
    const Shape& shape = array.type.shape;
    validate(array.type);
    validate(TensorType{array.type.dtype, array.value_shape});
    bool fits = array.value_shape.size() == shape.size() && array.chunk_shape.size() == shape.size();
    Shape chunks;
    Shape chunks_in_value;
    for (std::size_t d = 0; fits && d < shape.size(); ++d) {
        const std::int64_t size = array.chunk_shape[d];
        fits = size > 0 && array.value_shape[d] > 0 && array.value_shape[d] % size == 0;
        chunks.push_back(fits ? (shape[d] + size - 1) / size : 0);
        chunks_in_value.push_back(fits ? array.value_shape[d] / size : 0);
    }
    if (!fits) {
        fail(ErrorKind::Corrupt, "chunks of {} within {} do not fit the shape {}", describe(array.chunk_shape),
             describe(array.value_shape), describe(shape));
    }
    if (std::max(element_count(chunks), element_count(chunks_in_value)) > max_chunks_per_array) {
        fail(ErrorKind::Unsupported, "it passes the limit of {} in one array", count_of(max_chunks_per_array, "chunk"));
    }
}

} // namespace

Metadata read_metadata(const Store& store, const std::string& name)
{
    for (const int version : {2, 3}) {
        const std::string key = (name.empty() ? "" : name + "/") + (version == 2 ? ".zarray" : "zarr.json");
        const ByteSourcePtr file = store.find(key);
        if (!file) {
            continue;
        }
        Metadata array;
        interpret_json((store.folder() / key), [&] {
            const Json json = parse_json(read_all(*file, max_metadata_bytes));
            require_supported(json.at("zarr_format") == version, "format", json.at("zarr_format"));
            array = version == 2 ? version_2(json) : version_3(json);
            require_supported(array.key_separator == "." || array.key_separator == "/", "separator",
                              array.key_separator);
            array.fill = fill_from(json.at("fill_value"), array.type.dtype);
            validate_grid(array);
        });
        return array;
    }
    fail(Cause::Missing,
         "{}: the array '{}' is missing, as it has no .zarray or zarr.json; copy the whole folder again",
         store.folder(), name);
}

} // namespace shardscope::zarr
