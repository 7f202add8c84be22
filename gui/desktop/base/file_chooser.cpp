#include "gui/desktop/base/file_chooser.hpp"

#include <QFileDialog>

namespace shardscope::desktop {

void choose_path(QWidget* parent, Choose what, const QString& title, const std::function<void(const QString&)>& chosen)
{
    auto* dialog = new QFileDialog(parent, title);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(what == Choose::Folder ? QFileDialog::Directory : QFileDialog::ExistingFile);
    if (what == Choose::RecipeToLoad || what == Choose::RecipeToSave) {
        dialog->setNameFilters({QFileDialog::tr("Recipes (*.json)"), QFileDialog::tr("All files (*)")});
    }
    if (what == Choose::RecipeToSave || what == Choose::PlanToSave) {
        dialog->setFileMode(QFileDialog::AnyFile);
        dialog->setAcceptMode(QFileDialog::AcceptSave);
        dialog->setDefaultSuffix("json");
        dialog->selectFile(what == Choose::PlanToSave ? "plan.json" : "recipe.json");
    }
    QObject::connect(dialog, &QFileDialog::fileSelected, parent, chosen);
    dialog->open();
}

} // namespace shardscope::desktop
