#include "gui/desktop/base/file_chooser.hpp"

#include "core/storage/address_text.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QFileDialog>
#include <QInputDialog>

namespace shardscope::desktop {
namespace {

void choose_address(QWidget* parent, const QString& title, const std::function<void(const QString&)>& chosen)
{
    auto* dialog = new QInputDialog(parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(title);
    dialog->setLabelText(
        QInputDialog::tr("hf://OWNER/NAME,   s3://BUCKET/KEY,   gs://BUCKET/KEY   or   https://HOST/PATH"));
    dialog->setInputMode(QInputDialog::TextInput);
    QObject::connect(dialog, &QInputDialog::textValueSelected, parent, [chosen](const QString& typed) {
        if (const QString address = typed.trimmed(); !address.isEmpty()) {
            chosen(to_qt(with_credential_aside(address.toStdString())));
        }
    });
    dialog->open();
    dialog->findChild<QLineEdit*>()->setObjectName("address");
}

} // namespace

void choose_path(QWidget* parent, Choose what, const QString& title, const std::function<void(const QString&)>& chosen)
{
    if (what == Choose::Address) {
        choose_address(parent, title, chosen);
        return;
    }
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
