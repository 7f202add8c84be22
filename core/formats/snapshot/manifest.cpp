#include "core/formats/snapshot/manifest.hpp"

#include "core/model/base64.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <nlohmann/json.hpp>
#include <yaml-cpp/binary.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <cstring>
#include <sstream>

namespace shardscope::snapshot {
namespace {

/// Builds JSON from YAML as PyYAML dumps it, which quotes any string that could be taken for something else.
class YamlToJson final : public YAML::EventHandler {
public:
    explicit YamlToJson(Json& root) : root_(root) {}

    void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override { put(nullptr); }

    void OnAlias(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override
    {
        fail(ErrorKind::Unsupported, "line {} has a YAML alias, which is not supported", mark.line + 1);
    }

    void OnScalar(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t /*anchor*/,
                  const std::string& text) override
    {
        const bool is_plain = tag == "?";
        const auto number = parse_integer(text);
        if (wants_key()) {
            key_ = text;
        } else if (is_plain && (text == "true" || text == "false")) {
            put(text == "true");
        } else if (is_plain && number && std::to_string(*number) == text) {
            put(*number);
        } else {
            put(text);
        }
    }

    void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                         YAML::EmitterStyle::value /*style*/) override
    {
        open_.push_back(&put(Json::array()));
    }

    void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                    YAML::EmitterStyle::value /*style*/) override
    {
        open_.push_back(&put(Json::object()));
    }

    void OnSequenceEnd() override { open_.pop_back(); }
    void OnMapEnd() override { open_.pop_back(); }

private:
    [[nodiscard]] bool wants_key() const { return !open_.empty() && open_.back()->is_object() && !key_; }

    Json& put(Json value)
    {
        if (wants_key()) {
            fail(ErrorKind::Corrupt, "its YAML has a key that is not text");
        }
        if (std::ssize(open_) > max_json_depth) {
            fail(ErrorKind::Unsupported, "its YAML is nested deeper than the limit of {}", max_json_depth);
        }
        if (open_.empty()) {
            return root_ = std::move(value);
        }
        if (open_.back()->is_array()) {
            return open_.back()->emplace_back(std::move(value));
        }
        return (*open_.back())[*std::exchange(key_, std::nullopt)] = std::move(value);
    }

    Json& root_;
    std::vector<Json*> open_;
    std::optional<std::string> key_;
};

std::optional<Value> parse_primitive(std::string_view type, const std::string& text)
{
    if (type == "str") {
        return text_or_bytes(text);
    }
    if (type == "bool") {
        return text == "True" || text == "False" ? std::optional<Value>(text == "True") : std::nullopt;
    }
    if (type == "int") {
        if (const auto number = parse_integer(text)) {
            return *number;
        }
        const std::string_view digits = std::string_view(text).substr(text.starts_with('-') ? 1 : 0);
        const bool is_number = !digits.empty() && digits.find_first_not_of("0123456789") == std::string_view::npos;
        return is_number && digits.front() != '0' ? std::optional<Value>(BigInteger{text}) : std::nullopt;
    }
    auto bytes = from_base64(text);
    if (bytes && type == "bytes") {
        return Bytes{std::move(*bytes)};
    }
    double number = 0;
    if (!bytes || bytes->size() != sizeof number) {
        return std::nullopt;
    }
    std::memcpy(&number, bytes->data(), sizeof number);
    return number;
}

} // namespace

Json parse_manifest(const std::string& text)
{
    if (trim(text).starts_with('{') || text.starts_with("\xEF\xBB\xBF{")) {
        return parse_json(text);
    }
    Json root;
    try {
        std::istringstream stream(text);
        YamlToJson handler(root);
        YAML::Parser(stream).HandleNextDocument(handler);
    } catch (const YAML::Exception& error) {
        fail(ErrorKind::Corrupt, "it is not valid YAML ({:.200})", error.what());
    }
    if (!root.is_object()) {
        fail(Cause::Truncated, "it is truncated or is not TorchSnapshot's manifest; copy it again");
    }
    return root;
}

std::optional<Value> primitive_value(std::string_view type, const Json& entry)
{
    if (type != "int" && type != "str" && type != "bool" && type != "float" && type != "bytes") {
        return std::nullopt;
    }
    const auto& text = entry.at("serialized_value").get_ref<const std::string&>();
    auto value = parse_primitive(type, text);
    if (!value) {
        fail(ErrorKind::Corrupt, "'{:.40}' is not a valid {}", text, type);
    }
    return value;
}

} // namespace shardscope::snapshot
