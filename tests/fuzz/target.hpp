#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace shardscope::fuzz {

struct Target {
    std::vector<std::string> seeds;
    /// May throw Error. Any other exception is a finding.
    std::function<void(std::string_view input)> run;
};

/// Each is given an empty folder of its own.
using Targets = std::map<std::string, std::function<Target(const std::filesystem::path& scratch)>>;

/// Checkpoints of each format, with one of their files replaced.
Targets file_targets();

/// What people type or save, and records that are too deep in a file to be reached through it.
Targets text_targets();
/// Addresses, and the keys of a listing.
Targets remote_targets();

std::string read_file(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, std::string_view bytes);

/// A file of the project.
std::filesystem::path project_file(std::string_view relative);

/// A file that means the same, with its OCDBT record uncompressed and its zip members unchecked.
std::string laid_open(std::string bytes);

/// `changed`, with the checksums that `original` has made right again, so that what lies behind them is parsed.
std::string resealed(std::string changed, std::string_view original);

} // namespace shardscope::fuzz
