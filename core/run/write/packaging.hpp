#pragma once

#include "core/families/package.hpp"
#include "core/formats/discover/companions.hpp"
#include "core/plan/plan.hpp"

#include <optional>
#include <string>

/// The files that go around a model's weights, so that its framework loads them.
namespace shardscope {

/// Nothing if the plan has none, or if the name of `destination` asks for one file.
std::optional<families::Package> package_of(const Plan& plan, const Location& destination);

/// Its own files, its config and the tokenizer. Only reads.
CarriedFiles packaged_files(const families::Package& package, const Plan& plan);

/// Makes the config.json among `carried`, which the plan's source has brought, say what the plan writes.
void keep_config_in_step(CarriedFiles& carried, const Plan& plan);

/// Leaves out the files that the plan's arithmetic has made untrue, and takes an adapter's tokenizer for the source's.
void keep_companions_in_step(CarriedFiles& carried, const Plan& plan);

/// `target` with its stacked tensors in slices and, after its leaves, the package's objects.
Checkpoint as_packaged(Checkpoint target, const families::Package& package);

/// Writes Package::saved.
void write_saved(const families::Package& package, const Location& folder);

/// As OutputFormat::overwrite_objection.
std::optional<std::string> package_objection(const families::Package& package, const Plan& plan,
                                             const Location& existing);

} // namespace shardscope
