#include "core/formats/torch/exported_program.hpp"

#include "core/formats/kit/python_hints.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/path.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/digest.hpp"

#include <nlohmann/json.hpp>

#include <array>

namespace shardscope::torch {
namespace {

constexpr std::uint64_t max_payload_list_bytes = std::uint64_t{256} << 20U;

/// By ScalarType of torch/_export/serde/schema.py.
std::optional<DType> exported_dtype(std::int64_t number)
{
    using enum DType;
    constexpr auto table = std::to_array<std::pair<std::int64_t, DType>>({
        {1, UInt8},           {2, Int8},
        {3, Int16},           {4, Int32},
        {5, Int64},           {6, Float16},
        {7, Float32},         {8, Float64},
        {9, Complex32},       {10, Complex64},
        {11, Complex128},     {12, Bool},
        {13, BFloat16},       {28, UInt16},
        {29, Float8E4M3Fn},   {30, Float8E5M2},
        {31, Float8E4M3Fnuz}, {32, Float8E5M2Fnuz},
        {33, Float8E8M0Fnu},  {34, UInt32},
        {35, UInt64},
    });
    const auto* const found = std::ranges::find(table, number, &std::pair<std::int64_t, DType>::first);
    return found != table.end() ? std::optional(found->second) : std::nullopt;
}

Shape exported_numbers(const Json& list)
{
    Shape numbers;
    for (const Json& number : json_array(list)) {
        numbers.push_back(json_integer(number.at("as_int")));
    }
    return numbers;
}

class ExportedProgram {
public:
    ExportedProgram(const Probe& probe, const ZipArchive& zip, std::string top)
        : path_(probe.path), zip_(zip), top_(std::move(top)), builder_("torch", probe.path)
    {
    }

    SourcePtr open() &&
    {
        const std::vector<std::string> models = model_names();
        for (const std::string& model : models) {
            const std::string name = escape_key(model);
            const std::string* const parent = models.size() > 1 ? &name : nullptr;
            const std::string constants = child_path(parent, "constants");
            add_kind("weights", model, parent);
            add_kind("constants", model, &constants);
        }
        Checkpoint& checkpoint = builder_.checkpoint();
        if (checkpoint.leaves.empty()) {
            fail(ErrorKind::Unsupported, "{} holds no weights that are apart from its compiled code", path_);
        }
        checkpoint.has_checksums = true;
        checkpoint.fingerprint = Fingerprint().add_file(path_).text();
        add_notice(checkpoint, say(Cause::Unsupported,
                                   "Only the weights and constants of the exported program are read, not its graph."));
        return std::move(builder_).build();
    }

private:
    [[nodiscard]] std::vector<std::string> model_names() const
    {
        const std::string folder = top_ + "models/";
        std::vector<std::string> names;
        for (const ZipArchive::Member& member : zip_.members()) {
            if (member.name.starts_with(folder) && member.name.ends_with(".json")) {
                names.push_back(member.name.substr(folder.size(), member.name.rfind('.') - folder.size()));
            }
        }
        return names;
    }

    /// Views of one member share it, so that its checksum is completed once.
    ByteSourcePtr member(const std::string& name)
    {
        ByteSourcePtr& bytes = opened_[name];
        if (!bytes) {
            const ZipArchive::Member* const found = zip_.find(name);
            if (found == nullptr) {
                fail(Cause::Missing, "{}: the member '{}' is missing", path_, name);
            }
            bytes = zip_.open(*found);
        }
        return bytes;
    }

    void add_kind(std::string_view kind, const std::string& model, const std::string* parent)
    {
        const std::string folder = fmt::format("{}data/{}/", top_, kind);
        // Before torch 2.9, all of a kind were one torch.save.
        if (zip_.find(folder + model + ".pt") != nullptr) {
            graft(builder_, member(folder + model + ".pt"), parent != nullptr ? std::optional(*parent) : std::nullopt);
            return;
        }
        const std::string list = fmt::format("{}{}_{}_config.json", folder, model, kind);
        const std::string text = read_all(*member(list), max_payload_list_bytes);
        interpret_json(say("{}: {}", path_, list), [&] {
            const Json json = parse_json(text);
            for (const std::string& name : json_keys_in_order(text, "config")) {
                Leaf leaf{.path = child_path(parent, name)};
                try {
                    add_payload(leaf, folder, json.at("config").at(name));
                } catch (const Error& error) {
                    builder_.add(damaged(std::move(leaf), damage_from(error)));
                }
            }
        });
    }

    void add_payload(Leaf& leaf, const std::string& folder, const Json& payload)
    {
        const std::string name = folder + payload.at("path_name").get<std::string>();
        const ByteSourcePtr bytes = member(name);
        if (payload.at("use_pickle").get<bool>()) {
            graft(builder_, bytes, leaf.path);
            return;
        }
        const Json& meta = payload.at("tensor_meta");
        const auto dtype = exported_dtype(json_integer(meta.at("dtype")));
        const std::int64_t first = json_integer(meta.at("storage_offset").at("as_int"));
        if (!dtype || first < 0 || first > max_tensor_bytes) {
            fail(ErrorKind::Unsupported, "{} stores it with the dtype {} and the offset {}, which are not supported",
                 path_, meta.at("dtype").dump(), first);
        }
        const TensorType type{*dtype, exported_numbers(meta.at("sizes"))};
        validate(type);
        leaf.type = type;
        if (bytes->size_bytes() == 0 && type.size_bytes() > 0) {
            fail(ErrorKind::Unsupported, "{} was exported with fake tensors, and has no values for it", path_);
        }
        if (payload.at("is_param").get<bool>()) {
            leaf.hints[hint::type] = "parameter";
        }
        const Chunk chunk{.bytes = bytes,
                          .offset_bytes = first * item_bytes(*dtype),
                          .strides = exported_numbers(meta.at("strides")),
                          .lacks_checksum = zip_.find(name)->crc == 0};
        const std::string view = fmt::format("{} {} {} {}", name, first, describe(type), describe(chunk.strides));
        if (const auto [earlier, is_new] = first_paths_.try_emplace(view, leaf.path); !is_new) {
            leaf.tied_to = earlier->second;
        }
        builder_.add(leaf, chunk, zip_.find(name)->is_compressed());
    }

    Location path_;
    const ZipArchive& zip_;
    std::string top_;
    SourceBuilder builder_;
    std::map<std::string, ByteSourcePtr> opened_;
    std::map<std::string, std::string> first_paths_;
};

} // namespace

SourcePtr try_open_exported(const Probe& probe)
{
    if (!ZipArchive::has_signature(probe.head)) {
        return nullptr;
    }
    const ZipArchive zip(probe.file);
    for (const ZipArchive::Member& member : zip.members()) {
        const std::size_t top_size = member.name.find('/') + 1;
        if (member.name.substr(top_size) == "archive_format") {
            return ExportedProgram(probe, zip, member.name.substr(0, top_size)).open();
        }
    }
    return nullptr;
}

} // namespace shardscope::torch
