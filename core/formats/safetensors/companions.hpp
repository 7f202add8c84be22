#pragma once

#include "core/formats/writer.hpp"

/// The config, tokenizer and processor files that make a folder of weights a Hugging Face model.
namespace shardscope::safetensors {

bool is_companion_name(std::string_view name);

/// Copies the companions of the job's source into `folder`, and says what was done.
/// A `config.json` is made to name the dtype of the floats in `target`, if they have only one.
std::vector<Notice> carry_companions(const Checkpoint& target, const Location& folder, const WriterContext& context);

} // namespace shardscope::safetensors
