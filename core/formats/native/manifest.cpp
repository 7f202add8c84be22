#include "core/formats/native/manifest.hpp"

#include "core/model/checkpoint_json.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

namespace shardscope::native {
namespace {

constexpr const char* format_tag = "shardscope-checkpoint";
constexpr int format_version = 1;
constexpr std::uint64_t max_manifest_bytes = std::uint64_t{1} << 30U;

/// Of the compact form with sorted keys, so that line endings and indentation do not matter.
std::string content_digest(const Json& json)
{
    return digest_text(digest_of(bytes_of(json.dump())));
}

FileList files_from(const Json& json)
{
    FileList files{.id = json.at("id").get<std::string>()};
    for (const Json& file : json_array(json.at("rank_files"))) {
        const auto size = [&](const char* key) { return static_cast<std::uint64_t>(json_integer(file.at(key))); };
        files.ranks.push_back({file.at("name").get<std::string>(), size("size"), size("index_offset"),
                               size("index_size"), file.at("index_digest").get<std::string>()});
    }
    if (!json.at("virtual_file_digest").is_null()) {
        files.virtual_file_digest = json["virtual_file_digest"].get<std::string>();
    }
    return files;
}

} // namespace

std::string manifest_text(const Checkpoint& checkpoint, const FileList& files)
{
    Json json = tree_to_json(checkpoint);
    json["format"] = format_tag;
    json["version"] = format_version;
    json["id"] = files.id;
    json["virtual_file_digest"] = files.virtual_file_digest.empty() ? Json() : Json(files.virtual_file_digest);
    for (const RankFileInfo& file : files.ranks) {
        json["rank_files"].push_back({{"name", file.name},
                                      {"size", file.size_bytes},
                                      {"index_offset", file.index_offset_bytes},
                                      {"index_size", file.index_size_bytes},
                                      {"index_digest", file.index_digest}});
    }
    const std::string digest = content_digest(json);
    json["digest"] = digest;
    std::string text = json_in_lines(json, {"format", "version", "id", "digest", "mesh", "metadata"});
    if (text.size() > max_manifest_bytes) {
        fail(ErrorKind::Unsupported,
             "the tree and its values pass the limit of 1 GiB for a manifest; skip the largest values");
    }
    return text;
}

Manifest read_manifest(const Location& file)
{
    const auto input = open_input(file);
    reject_lfs_pointer(*input);
    std::string text = read_all(*input, max_manifest_bytes);
    Manifest manifest;
    interpret_json(file, [&] {
        Json json = parse_json(std::exchange(text, {}));
        if (const std::int64_t version = json_integer(json.at("version")); version > format_version) {
            fail(ErrorKind::Unsupported,
                 "it has format version {}, and this shardscope reads up to {}; install a newer one", version,
                 format_version);
        }
        const auto recorded = json.at("digest").get<std::string>();
        json.erase("digest");
        if (recorded != content_digest(json) || json.at("format") != format_tag) {
            fail(Cause::Checksum, "it fails its checksum, so it was damaged or edited; copy it again");
        }
        manifest = {tree_from_json(json), files_from(json)};
        manifest.checkpoint.fingerprint = "xxh3:" + recorded;
        if (std::ssize(manifest.files.ranks) != manifest.checkpoint.mesh.ranks()) {
            fail(ErrorKind::Corrupt, "it lists {} rank files for {} ranks", manifest.files.ranks.size(),
                 manifest.checkpoint.mesh.ranks());
        }
    });
    return manifest;
}

bool is_manifest(const Location& file)
{
    constexpr std::uint64_t head_bytes = 512;
    if (!is_file(file)) {
        return false;
    }
    const auto input = open_input(file);
    return input->read_string(0, std::min(head_bytes, input->size_bytes())).find(format_tag) != std::string::npos;
}

std::string rank_file_name(int rank, std::string_view id)
{
    return fmt::format("rank-{:05}-{}.h5", rank, id);
}

bool is_rank_file_name(std::string_view name)
{
    constexpr std::size_t id_digits = 16;
    const auto parts = split(name, '-');
    return parts.size() == 3 && parts[0] == "rank" && parse_integer(parts[1]) && parts[2].size() == id_digits + 3 &&
           parts[2].ends_with(".h5") && from_hex(parts[2].substr(0, id_digits));
}

} // namespace shardscope::native
