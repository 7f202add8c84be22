#pragma once

#include "core/inspect/values/value_export.hpp"
#include "gui/desktop/base/stoppable_request.hpp"

#include <QToolButton>

class QTimer;

namespace shardscope::desktop {

/// The Export button: saves the slice or its picture, one at a time and off the GUI thread.
class ValueExporter : public QToolButton {
    Q_OBJECT

public:
    /// `subject` and `picture` give what is on show when the person asks.
    ValueExporter(std::function<LeafSlice()> subject, std::function<QImage()> picture);

    /// Further checkpoints that no export may touch.
    void protect(std::vector<std::string> locations) { protected_ = std::move(locations); }

signals:
    void reported(const QString& sentence);

private:
    /// Writes a file, and says what there is to say about it besides its name.
    using Writer = std::function<QString(const std::filesystem::path&, const WorkOptions&)>;

    void export_elements(SliceFormat format);
    void export_picture();
    void ask(const QString& suffix, const Writer& write);
    void refresh();

    std::function<LeafSlice()> subject_;
    std::function<QImage()> picture_;
    std::vector<std::string> protected_;
    QAction* cancel_;
    QTimer* ticking_;
    StoppableRequest request_;
};

} // namespace shardscope::desktop
