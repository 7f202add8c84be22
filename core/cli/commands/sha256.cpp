#include "core/cli/commands/sha256.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/scan.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

namespace shardscope::cli {
namespace {

class Sha256 {
public:
    Sha256() { require(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1); }

    void add(std::span<const std::byte> bytes)
    {
        require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
    }

    std::string finish()
    {
        std::string digest(SHA256_DIGEST_LENGTH, '\0');
        require(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1);
        return to_hex(digest);
    }

private:
    static void require(bool worked)
    {
        if (!worked) {
            fail(ErrorKind::Unsupported, "this system's OpenSSL cannot compute SHA-256");
        }
    }

    std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

} // namespace

std::vector<std::string> sha256_of_leaves(const Source& source, const std::vector<std::size_t>& leaves,
                                          const std::function<void(const Progress&)>& on_progress)
{
    const Checkpoint& checkpoint = source.checkpoint();
    Progress progress{.phase = Phase::Verifying};
    for (const std::size_t position : leaves) {
        const Leaf& leaf = checkpoint.leaves[position];
        if (!leaf.damage.empty()) {
            require_readable(source.checkpoint(), position);
        }
        progress.total_bytes += leaf.size_bytes();
    }

    std::vector<std::string> digests(checkpoint.leaves.size());
    for (const std::size_t position : leaves) {
        if (checkpoint.leaves[position].has_data()) {
            Sha256 hash;
            stream_leaf(source, position, std::nullopt, [&](std::span<const std::byte> bytes) {
                hash.add(bytes);
                progress.done_bytes += bytes.size();
                on_progress(progress);
            });
            digests[position] = hash.finish();
        }
    }
    return digests;
}

} // namespace shardscope::cli
