#pragma once

#include <QString>

#include <cstdint>
#include <functional>

class QWidget;

namespace shardscope::desktop {

enum class Choose : std::uint8_t { File, Folder, RecipeToLoad, RecipeToSave, PlanToSave };

/// Shows a file dialog and returns at once. `chosen` is called unless the person cancels.
void choose_path(QWidget* parent, Choose what, const QString& title, const std::function<void(const QString&)>& chosen);

} // namespace shardscope::desktop
