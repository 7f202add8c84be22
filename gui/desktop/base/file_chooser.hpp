#pragma once

#include <QString>

#include <cstdint>
#include <functional>

class QWidget;

namespace shardscope::desktop {

enum class Choose : std::uint8_t { File, Folder, Address, RecipeToLoad, RecipeToSave, PlanToSave };

/// Shows a dialog and returns at once. `chosen` is called unless the person cancels. An address reaches it without its
/// credential, which this process goes on using.
void choose_path(QWidget* parent, Choose what, const QString& title, const std::function<void(const QString&)>& chosen);

} // namespace shardscope::desktop
