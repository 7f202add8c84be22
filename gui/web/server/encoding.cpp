#include "gui/web/server/encoding.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <zlib.h>

#include <algorithm>

namespace shardscope::web {
namespace {

using Bytes = std::vector<unsigned char>;

std::string base64(const Bytes& bytes)
{
    std::string text(4 * ((bytes.size() + 2) / 3), '\0');
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), bytes.data(), static_cast<int>(bytes.size()));
    return text;
}

void append_word(Bytes& bytes, std::size_t word)
{
    for (const unsigned shift : {24U, 16U, 8U, 0U}) {
        bytes.push_back(static_cast<unsigned char>(word >> shift));
    }
}

void append_chunk(Bytes& png, std::string_view type, const Bytes& data)
{
    append_word(png, data.size());
    const std::size_t start = png.size();
    std::ranges::copy(type, std::back_inserter(png));
    std::ranges::copy(data, std::back_inserter(png));
    append_word(png, crc32_z(0, &png[start], png.size() - start));
}

} // namespace

std::string png_address(std::span<const Rgba> pixels, int width)
{
    Bytes lines;
    for (std::size_t i = 0; i < pixels.size(); ++i) {
        if (i % width == 0) {
            lines.push_back(0); // No filter.
        }
        lines.insert(lines.end(), pixels[i].begin(), pixels[i].end());
    }
    uLongf size = compressBound(lines.size());
    Bytes packed(size);
    if (compress2(packed.data(), &size, lines.data(), lines.size(), Z_BEST_SPEED) != Z_OK) {
        throw std::bad_alloc();
    }
    packed.resize(size);

    Bytes header;
    append_word(header, width);
    append_word(header, pixels.size() / width);
    header.insert(header.end(), {8, 6, 0, 0, 0}); // 8 bits each of red, green, blue and alpha.
    Bytes png{0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
    append_chunk(png, "IHDR", header);
    append_chunk(png, "IDAT", packed);
    append_chunk(png, "IEND", {});
    return "data:image/png;base64," + base64(png);
}

std::string policy_hash(std::string_view text)
{
    Bytes hash(SHA256_DIGEST_LENGTH);
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
    return "sha256-" + base64(hash);
}

} // namespace shardscope::web
