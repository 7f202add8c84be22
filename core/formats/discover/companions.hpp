#pragma once

#include "core/storage/byte_source.hpp"
#include "core/storage/location.hpp"

#include <span>
#include <string>
#include <vector>

/// What lies beside a checkpoint's weights. Configs are searched as text, since Python writes what a JSON parser
/// refuses (Infinity). Whatever may not be listed or read counts as empty here.
namespace shardscope {

/// The subfolder in which a job that overwrites a model keeps the companions that it has replaced.
inline constexpr std::string_view replaced_files_folder = "replaced-files";

/// The files in and below `folder` that make its weights a Hugging Face model, sorted: configs, tokenizers and chat
/// templates, and the code and the modules that those name.
std::vector<std::string> companions_in(const Location& folder);

std::string config_text(const Location& file);

/// The file that a config's `transformers_weights` names, or nothing.
std::string weights_named_by(std::string_view config);

/// "model" for pytorch_model-00001-of-00002.bin, and so for each name that a library looks for. Otherwise empty.
std::string stock_stem(std::string_view name);

struct Neighbours {
    /// The name of the source's file, or of its index. Empty for a format that takes a whole folder.
    std::string weights;
    /// Whether the weights are those of a PEFT adapter.
    bool is_adapter = false;
    /// Where the companions are.
    Location folder;
    /// Whether that is the folder of a run, above the source's own.
    bool is_shared = false;
    std::vector<std::string> companions;
    /// What else the source's own folder holds, but for hidden names. A subfolder ends in "/". Empty for a lone file
    /// among things that have nothing to do with it.
    std::vector<std::string> others;
};

/// Takes Checkpoint::location and Checkpoint::files. The companions depend on the first alone.
Neighbours neighbours_of(const Location& source, std::span<const std::string> files = {});

/// What a folder that is written takes along from its source.
struct CarriedFiles {
    /// By their names in that folder.
    std::vector<std::pair<std::string, ByteSourcePtr>> files;
    std::vector<Notice> notices;
};

} // namespace shardscope
