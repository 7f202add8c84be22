#include "core/storage/services/aws_signature.hpp"

#include "core/model/address.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_source.hpp"

#include <fmt/chrono.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

namespace shardscope::remote {
namespace {

constexpr std::size_t sha256_bytes = 32;

std::string sha256_hex(std::span<const std::span<const std::byte>> parts)
{
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr);
    for (const auto& part : parts) {
        EVP_DigestUpdate(context.get(), part.data(), part.size());
    }
    std::string digest(sha256_bytes, '\0');
    EVP_DigestFinal_ex(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return to_hex(digest);
}

std::string hmac(const std::string& key, std::string_view text)
{
    std::string digest(sha256_bytes, '\0');
    HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
         text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return digest;
}

} // namespace

void sign_for_s3(Request& request, const AwsKeys& keys, const std::string& region, std::time_t now)
{
    const std::string_view rest = std::string_view(request.url).substr(scheme_of(request.url).size() + 3);
    const std::size_t path_start = rest.find('/');
    const std::size_t path_end = std::min(rest.find('?'), rest.size());
    const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now));
    const std::string body_digest = sha256_hex(request.body);
    request.headers["host"] = rest.substr(0, path_start);
    request.headers["x-amz-content-sha256"] = body_digest;
    request.headers["x-amz-date"] = time;
    if (!keys.token.empty()) {
        request.credentials["x-amz-security-token"] = keys.token;
    }

    Headers all = request.headers;
    all.insert(request.credentials.begin(), request.credentials.end());
    std::erase_if(all, [](const auto& header) { return header.first.starts_with("if-"); });
    std::string lines;
    std::vector<std::string> names;
    for (const auto& [name, value] : all) {
        lines += fmt::format("{}:{}\n", name, value);
        names.push_back(name);
    }
    const std::string canonical =
        fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, rest.substr(path_start, path_end - path_start),
                    rest.substr(std::min(path_end + 1, rest.size())), lines, join(names, ";"), body_digest);

    const std::string scope = fmt::format("{}/{}/s3/aws4_request", time.substr(0, time.find('T')), region);
    std::string key = "AWS4" + keys.secret;
    for (const std::string_view part : split(scope, '/')) {
        key = hmac(key, part);
    }
    const std::string signature = hmac(
        key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, sha256_hex(std::vector{bytes_of(canonical)})));
    request.credentials["authorization"] =
        fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id, scope,
                    join(names, ";"), to_hex(signature));
}

} // namespace shardscope::remote
