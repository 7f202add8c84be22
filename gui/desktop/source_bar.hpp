#pragma once

#include "gui/desktop/document/document.hpp"

#include <QWidget>

class QLabel;
class QPushButton;

namespace shardscope::desktop {

/// The notes on how a checkpoint was opened, with a button for what they suggest. Hidden if there is nothing to say.
class SourceBar : public QWidget {
    Q_OBJECT

public:
    explicit SourceBar(QAction* join_ranks);

    void show_checkpoint(const OpenCheckpoint& opened);

signals:
    void open_requested(const QString& path);

private:
    QLabel* notes_;
    QPushButton* whole_;
    QPushButton* join_;
    QString whole_path_;
};

} // namespace shardscope::desktop
