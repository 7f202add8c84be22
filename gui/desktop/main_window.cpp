#include "gui/desktop/main_window.hpp"

#include "core/demo/demo.hpp"
#include "core/formats/open.hpp"
#include "core/model/address.hpp"
#include "core/model/text.hpp"
#include "core/storage/address_text.hpp"
#include "core/view/tree/row_text.hpp"
#include "gui/desktop/base/banner.hpp"
#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/document_page.hpp"
#include "gui/desktop/jobs/job_list.hpp"
#include "gui/desktop/merge_dialog.hpp"
#include "gui/desktop/source_bar.hpp"
#include "gui/desktop/welcome_page.hpp"

#include <QBoxLayout>
#include <QClipboard>
#include <QComboBox>
#include <QDropEvent>
#include <QGuiApplication>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QStandardPaths>
#include <QUrl>

namespace shardscope::desktop {
namespace {

/// Empty unless `text` is one address.
QString address_in(const QString& text)
{
    const QString line = text.trimmed();
    const std::string scheme(scheme_of(line.toStdString()));
    return scheme.empty() || scheme == "file" || scheme.find(' ') != std::string::npos || line.contains('\n')
               ? QString()
               : line;
}

/// Empty unless exactly one file, folder or address is being dragged.
QString dragged_path(const QDropEvent& event)
{
    const QList<QUrl> urls = event.mimeData()->urls();
    if (urls.size() == 1 && urls.front().isLocalFile()) {
        return urls.front().toLocalFile();
    }
    // A signature covers the address as it was spelt.
    return address_in(urls.size() == 1 && urls.front().scheme().startsWith("http")
                          ? urls.front().toString(QUrl::FullyEncoded)
                          : event.mimeData()->text());
}

} // namespace

MainWindow::MainWindow()
    : title_(new ElidedLabel("title")), headline_(new ElidedLabel("headline")), notice_(new ElidedLabel("notice")),
      banner_(new Banner("banner", true)), jobs_(new JobList)
{
    setWindowIcon(QIcon(":/shardscope.png"));
    setAcceptDrops(true);
    add_file_menu();
    add_edit_menu();
    add_jobs_menu();
    add_view_menu();
    add_inspect_menu();
    add_help_menu();
    update_actions();

    header_ = make_header();
    source_bar_ = new SourceBar(actions_.join_ranks);
    connect(source_bar_, &SourceBar::open_requested, this, [this](const QString& path) { open(path); });
    welcome_ = make_welcome_page({actions_.open_file, actions_.open_folder, actions_.open_address, actions_.open_demo},
                                 preferences_.recent(), [this](const QString& path) { open(path); });
    setCentralWidget(new QWidget);
    column_ = new QVBoxLayout(centralWidget());
    for (QWidget* part : std::initializer_list<QWidget*>{header_, source_bar_, banner_, welcome_, jobs_}) {
        column_->addWidget(part, part == welcome_ ? 1 : 0);
    }
    QPushButton* stop = button_for(actions_.stop_opening);
    stop->hide();
    connect(actions_.stop_opening, &QAction::enabledChanged, stop, &QWidget::setVisible);
    auto* last_row = new QHBoxLayout;
    last_row->addWidget(notice_, 1);
    last_row->addWidget(stop);
    column_->addLayout(last_row);
    header_->hide();
    notice_->hide();
    notice_timer_.setSingleShot(true);
    connect(&notice_timer_, &QTimer::timeout, notice_, &QWidget::hide);
    connect(jobs_, &JobList::failed, banner_, &Banner::set_text);
    connect(jobs_, &JobList::warned, banner_, &Banner::set_text);
    connect(jobs_, &JobList::open_requested, this, [this](const QString& path) { open(path); });
    if (!restoreGeometry(preferences_.geometry())) {
        resize(1260, 680);
    }
}

MainWindow::~MainWindow() = default;

QWidget* MainWindow::make_header()
{
    auto* open_button = new QPushButton(tr("Open"));
    open_button->setMenu(actions_.open);
    emphasize(title_, 1.15);
    steps_ = new QComboBox;
    steps_->setObjectName("steps");
    steps_->setAccessibleName(tr("Step"));
    steps_->setToolTip(tr("Open another step of this run"));
    steps_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(steps_, &QComboBox::activated, this, &MainWindow::open_step);
    auto* header = new QWidget;
    auto* rows = new QVBoxLayout(header);
    rows->setContentsMargins({});
    auto* row = new QHBoxLayout;
    rows->addLayout(row);
    rows->addLayout(make_job_buttons());
    row->addWidget(open_button);
    row->addSpacing(6);
    row->addWidget(title_);
    row->addWidget(steps_);
    row->addSpacing(6);
    row->addWidget(headline_);
    row->addStretch();
    return header;
}

void MainWindow::open_pasted()
{
    if (const QString address = address_in(QGuiApplication::clipboard()->text()); !address.isEmpty()) {
        open(address);
    } else {
        notice(tr("The clipboard holds no address"));
    }
}

void MainWindow::open(const QString& typed)
{
    const QString path = to_qt(with_credential_aside(typed.toStdString()));
    start_opening(path, [file = to_path(path)] {
        return open_checkpoint_or_plan(file.empty() ? Location() : Location(file).absolute());
    });
}

void MainWindow::open(const QString& name, std::function<SourcePtr()> load)
{
    start_opening(name, [load = std::move(load)] { return std::make_shared<const OpenCheckpoint>(load()); });
}

void MainWindow::start_opening(const QString& name, std::function<OpenCheckpointPtr()> load, const QString& recipe_file)
{
    banner_->set_text({});
    notice(tr("Opening %1…").arg(name));
    notice_timer_.stop();
    actions_.stop_opening->setEnabled(true);
    opening_.start(
        std::move(load),
        [this, recipe_file](OpenCheckpointPtr opened) {
            actions_.stop_opening->setEnabled(false);
            show_document(std::move(opened));
            if (!recipe_file.isEmpty()) {
                document_->load_recipe(recipe_file);
            }
        },
        [this](const QString& sentence) {
            stop_opening();
            banner_->set_text(sentence);
        });
}

void MainWindow::stop_opening()
{
    opening_.drop();
    actions_.stop_opening->setEnabled(false);
    notice_->hide();
    steps_->setCurrentIndex(document_ ? static_cast<int>(document_->opened()->around.step) : -1);
}

void MainWindow::open_step(int step)
{
    const OpenCheckpoint& now = *document_->opened();
    if (std::cmp_equal(step, now.around.step)) {
        stop_opening();
        return;
    }
    start_opening(steps_->itemText(step), [path = now.around.steps.at(step).path.text(), rules = now.merge] {
        return std::make_shared<const OpenCheckpoint>(open_checkpoint(path, {.step = true}), rules);
    });
}

void MainWindow::ask_for_merge()
{
    auto* dialog = new MergeDialog(document_->opened(), this);
    connect(dialog, &MergeDialog::chosen, this,
            [this, opened = document_->opened()](const std::vector<MergeRule>& rules) {
                if (opened == document_->opened() && rules != opened->merge) {
                    join_ranks(rules, {});
                }
            });
    dialog->open();
}

void MainWindow::join_ranks(const std::vector<MergeRule>& rules, const QString& recipe_file)
{
    start_opening(
        title_->text(),
        [apart = document_->opened()->apart, rules] { return std::make_shared<const OpenCheckpoint>(apart, rules); },
        recipe_file);
}

void MainWindow::open_demo()
{
    open(tr("the demo"), [] {
        const auto folder = to_path(QStandardPaths::writableLocation(QStandardPaths::CacheLocation));
        std::filesystem::create_directories(folder);
        if (!std::filesystem::exists(folder / "demo")) {
            write_demo(folder / "demo");
        }
        return open_checkpoint(folder / "demo");
    });
}

void MainWindow::show_document(OpenCheckpointPtr opened)
{
    page_.reset();
    document_ = std::make_unique<Document>(std::move(opened));
    update_actions();
    connect(document_.get(), &Document::settings_changed, this, &MainWindow::update_actions);
    connect(document_.get(), &Document::failed, banner_, &Banner::set_text);
    connect(document_.get(), &Document::noticed, this, &MainWindow::notice);
    connect(document_.get(), &Document::needs_joining, this, &MainWindow::join_ranks);

    page_ = std::make_unique<DocumentPage>(
        *document_, DocumentPage::Commands{actions_.presets, actions_.scan, actions_.verify, actions_.skip_damaged,
                                           actions_.copy_command, actions_.copy_python});
    connect(page_.get(), &DocumentPage::step_requested, this, &MainWindow::open_step);
    column_->insertWidget(column_->indexOf(welcome_), page_.get(), 1);
    welcome_->hide();
    notice_->hide();
    header_->show();
    page_->show();
    page_->focus_tree();

    show_whereabouts();
    const QString location = document_->location();
    title_->setToolTip(plain_tooltip(location));
    headline_->set_text(to_qt(headline(document_->outline())));
    if (!location.isEmpty()) {
        preferences_.add_recent(location);
    }
    if (const OutlineNode& root = document_->outline()[root_node]; root.damaged != 0) {
        banner_->set_text(
            tr("This checkpoint has %1. To save the rest, choose “Mark damaged as Placeholder” under Presets.")
                .arg(to_qt(describe_unreadable(root, root.damaged) + (root.damaged == 1 ? " leaf" : " leaves"))));
    }
}

void MainWindow::show_whereabouts()
{
    const Whereabouts& around = document_->opened()->around;
    const bool has_steps = around.steps.size() > 1;
    steps_->clear();
    for (const RunStep& step : around.steps) {
        steps_->addItem(to_qt(printable(step.name)));
    }
    steps_->setCurrentIndex(static_cast<int>(around.step));
    steps_->setVisible(has_steps);
    // The picker names the step, so the title names the run.
    title_->set_text(to_qt(has_steps ? familiar_name(around.steps.front().path.parent()) : around.title));
    setWindowTitle((has_steps ? title_->text() + "/" + steps_->currentText() : title_->text()) + " – shardscope");
    source_bar_->show_checkpoint(*document_->opened());
}

void MainWindow::notice(const QString& sentence)
{
    notice_->set_text(sentence);
    notice_->show();
    notice_timer_.start(5000);
}

void MainWindow::closeEvent(QCloseEvent* event)
{
    if (!jobs_->is_busy()) {
        preferences_.set_geometry(saveGeometry());
        event->accept();
        return;
    }
    event->ignore();
    auto* question = new QMessageBox(QMessageBox::Question, tr("A job is running"),
                                     tr("Closing cancels the running jobs. Their destinations stay as they were."),
                                     QMessageBox::NoButton, this);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* stop = question->addButton(tr("Cancel jobs and close"), QMessageBox::DestructiveRole);
    stop->setObjectName("stop_and_close");
    question->setDefaultButton(question->addButton(tr("Keep working"), QMessageBox::RejectRole));
    connect(stop, &QPushButton::clicked, this, [this] {
        connect(jobs_, &JobList::idle, this, &QWidget::close, Qt::QueuedConnection);
        jobs_->cancel_all();
        if (!jobs_->is_busy()) {
            QTimer::singleShot(0, this, &QWidget::close);
        }
    });
    question->open();
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event)
{
    if (!dragged_path(*event).isEmpty()) {
        // Never the proposed action: after a move, a file manager deletes the source.
        event->setDropAction(Qt::CopyAction);
        event->accept();
    }
}

void MainWindow::dropEvent(QDropEvent* event)
{
    event->setDropAction(Qt::CopyAction);
    event->accept();
    open(dragged_path(*event));
}

} // namespace shardscope::desktop
