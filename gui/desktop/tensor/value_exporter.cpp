#include "gui/desktop/tensor/value_exporter.hpp"

#include "core/model/error.hpp"
#include "core/storage/staging.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBuffer>
#include <QFileDialog>
#include <QMenu>
#include <QTimer>

namespace shardscope::desktop {
namespace {

QString file_stem(const Leaf& leaf)
{
    QString stem = to_qt(leaf.path).right(100);
    for (QChar& letter : stem) {
        letter = letter.isLetterOrNumber() ? letter : u'_';
    }
    return stem.isEmpty() ? "tensor" : stem;
}

} // namespace

ValueExporter::ValueExporter(std::function<LeafSlice()> subject, std::function<QImage()> picture)
    : subject_(std::move(subject)), picture_(std::move(picture)), ticking_(new QTimer(this))
{
    setObjectName("export");
    setPopupMode(QToolButton::InstantPopup);
    auto* choices = new QMenu(this);
    const auto add = [&](const QString& name, const QString& text, auto slot) {
        QAction* action = choices->addAction(text, this, slot);
        action->setObjectName(name);
        return action;
    };
    add("export_npy", tr("Slice as &NumPy (.npy)…"), [this] { export_elements(SliceFormat::Npy); });
    add("export_csv", tr("Slice as &CSV…"), [this] { export_elements(SliceFormat::Csv); });
    add("export_png", tr("&Picture as PNG…"), [this] { export_picture(); });
    cancel_ = add("export_cancel", tr("C&ancel the export"), [this] {
        request_.stop();
        refresh();
        emit reported(tr("The export was cancelled."));
    });
    setMenu(choices);
    connect(ticking_, &QTimer::timeout, this, &ValueExporter::refresh);
    refresh();
}

void ValueExporter::refresh()
{
    const bool running = request_.is_running();
    setText((running ? tr("Export %1%").arg(request_.percent()) : tr("Export")) + "  ");
    for (QAction* action : menu()->actions()) {
        action->setEnabled((action == cancel_) == running);
    }
    if (running) {
        ticking_->start(200);
    } else {
        ticking_->stop();
    }
}

void ValueExporter::export_elements(SliceFormat format)
{
    ask(format == SliceFormat::Npy ? "npy" : "csv",
        [subject = subject_(), format](const std::filesystem::path& file, const WorkOptions& options) {
            export_slice(subject, format, file, options);
            const DType written = format == SliceFormat::Npy ? npy_dtype(subject.dtype()) : subject.dtype();
            return written == subject.dtype() ? QString()
                                              : tr(" NumPy has no %1, so it holds the same values as %2.")
                                                    .arg(to_qt(name_of(subject.dtype())), to_qt(name_of(written)));
        });
}

void ValueExporter::export_picture()
{
    ask("png", [image = picture_()](const std::filesystem::path& file, const WorkOptions& /*options*/) {
        QBuffer encoded;
        if (!image.save(&encoded, "PNG")) {
            throw Error(ErrorKind::Io, "the picture could not be encoded as PNG");
        }
        replace_file(file, encoded.data().toStdString());
        return QString();
    });
}

void ValueExporter::ask(const QString& suffix, const Writer& write)
{
    const LeafSlice subject = subject_();
    std::vector<std::string> locations = protected_;
    locations.push_back(subject.source->checkpoint().location);

    auto* dialog = new QFileDialog(window(), tr("Export"));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(suffix);
    dialog->selectFile(file_stem(subject.leaf()) + '.' + suffix);
    connect(dialog, &QFileDialog::fileSelected, this, [this, write, locations](const QString& file) {
        const auto finish = [this](const QString& sentence) {
            refresh();
            emit reported(sentence);
        };
        request_.start(
            [write, locations, file](const WorkOptions& options) {
                for (const std::string& location : locations) {
                    check_export(to_path(file), location);
                }
                return QString(tr("Saved %1.").arg(file) + write(to_path(file), options));
            },
            finish, [finish](const QString& sentence) { finish(tr("Not exported: %1").arg(sentence)); });
        refresh();
    });
    dialog->open();
}

} // namespace shardscope::desktop
