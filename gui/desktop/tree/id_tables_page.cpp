#include "gui/desktop/tree/id_tables_page.hpp"

#include "core/inspect/id_report.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QFontDatabase>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>

namespace shardscope::desktop {

IdTablesPage::IdTablesPage(OpenCheckpointPtr opened)
    : opened_(std::move(opened)), id_(new QLineEdit), hash_size_(new QLineEdit), report_(new QPlainTextEdit)
{
    id_->setObjectName("raw_id");
    id_->setPlaceholderText(tr("A raw id, to see its rank, row and embedding"));
    hash_size_->setObjectName("hash_size");
    hash_size_->setPlaceholderText(tr("TorchRec's input_hash_size, to check the routing too"));
    report_->setObjectName("id_report");
    report_->setAccessibleName(tr("Id tables"));
    report_->setReadOnly(true);
    report_->setTabChangesFocus(true);
    report_->setPlaceholderText(tr("Reading…"));
    report_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));

    auto* form = new QFormLayout(this);
    form->addRow(tr("&Look up"), id_);
    form->addRow(tr("Hash si&ze"), hash_size_);
    form->addRow(report_);
    connect(id_, &QLineEdit::textChanged, this, &IdTablesPage::refresh);
    connect(hash_size_, &QLineEdit::textChanged, this, &IdTablesPage::refresh);
}

void IdTablesPage::showEvent(QShowEvent* event)
{
    QWidget::showEvent(event);
    if (report_->document()->isEmpty()) {
        refresh();
    }
}

void IdTablesPage::refresh()
{
    reading_.start(
        [opened = opened_, id = id_->text().toStdString(), hash_size = hash_size_->text().toStdString()] {
            return to_qt(describe_id_tables(*opened->source, id, hash_size));
        },
        [this](const QString& text) { report_->setPlainText(text); },
        [this](const QString& sentence) { report_->setPlainText(sentence); });
}

} // namespace shardscope::desktop
