#include "tests/formats/fixture.hpp"

#include "core/formats/open.hpp"
#include "tests/support/files.hpp"

#include <QCryptographicHash>
#include <nlohmann/json.hpp>

#include <set>

namespace shardscope::test {
namespace {

Json listing_of(const Source& source, std::size_t position, bool with_shards)
{
    const Leaf& leaf = source.checkpoint().leaves[position];
    Json json = {{"path", leaf.path}, {"kind", name_of(leaf.kind)}};
    if (leaf.rank) {
        json["rank"] = *leaf.rank;
    }
    if (leaf.kind == LeafKind::Value) {
        json["value"] = Json::parse(plain_json(leaf.value));
    }
    if (leaf.kind != LeafKind::Tensor && leaf.damage.empty()) {
        return json;
    }
    // A damaged leaf may claim any size, and reading it throws before the buffer matters.
    const TensorType type = leaf.damage.empty() ? leaf.type.value() : TensorType{};
    std::string bytes(type.size_bytes(), '\0');
    source.read(position, Box::whole(type.shape), std::as_writable_bytes(std::span(bytes)));
    json["dtype"] = name_of(type.dtype);
    json["shape"] = type.shape;
    json["sha256"] = QCryptographicHash::hash(QByteArrayView(bytes), QCryptographicHash::Sha256).toHex().toStdString();
    if (with_shards) {
        json["shards"] = Json::array();
        for (const Shard& shard : shards_of(leaf, source.checkpoint().mesh)) {
            json["shards"].push_back({shard.box.offset, shard.box.shape});
        }
    }
    return json;
}

/// As text, so that 1 and 1.0 differ, and with the shards as a set of non-empty boxes.
std::string comparable(Json leaf, bool with_shards)
{
    std::set<Json> boxes;
    for (const Json& box : leaf.value("shards", Json::array())) {
        if (with_shards && element_count(box[1].get<Shape>()) > 0) {
            boxes.insert(box);
        }
    }
    leaf["shards"] = boxes;
    return leaf.dump();
}

} // namespace

std::vector<std::string> Fixture::names()
{
    const auto top = project_file("tests/fixtures");
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
        if (entry.path().filename() == "expected.json") {
            names.insert(entry.path().parent_path().lexically_relative(top));
        }
    }
    return {names.begin(), names.end()};
}

Fixture::Fixture(const std::string& name)
    : folder_(project_file("tests/fixtures") / name),
      expected_(std::make_shared<const Json>(Json::parse(read_file(folder_ / "expected.json"))))
{
}

std::filesystem::path Fixture::start(const std::filesystem::path& copy) const
{
    return copy / expected().at("open").get<std::string>();
}

SourcePtr Fixture::open(const std::filesystem::path& copy) const
{
    OpenOptions options;
    for (const auto& rule : expected().at("merge")) {
        options.merge.push_back(parse_merge_rule(rule.get<std::string>()));
    }
    return open_checkpoint(start(copy), options);
}

std::string Fixture::difference(const Source& source, bool with_shards) const
{
    const Checkpoint& checkpoint = source.checkpoint();
    std::set<std::size_t> matched;
    for (const Json& wanted : expected().at("leaves")) {
        const auto rank = wanted.contains("rank") ? std::optional(wanted["rank"].get<int>()) : std::nullopt;
        const std::size_t position = checkpoint.find(wanted.at("path").get<std::string>(), rank);
        const bool compare_shards = with_shards && wanted.contains("shards");
        const std::string found = comparable(listing_of(source, position, compare_shards), compare_shards);
        if (found != comparable(wanted, compare_shards)) {
            return "found " + found + ", expected " + comparable(wanted, compare_shards);
        }
        matched.insert(position);
    }
    for (std::size_t i = 0; i < checkpoint.leaves.size(); ++i) {
        if (checkpoint.leaves[i].kind == LeafKind::Tensor && !matched.contains(i)) {
            return "the framework has no tensor " + quoted_name(checkpoint.leaves[i]);
        }
    }
    return {};
}

} // namespace shardscope::test
