#pragma once

#include "core/session/plan_maker.hpp"
#include "gui/desktop/base/background.hpp"

#include <QWidget>

class QLineEdit;
class QPlainTextEdit;

namespace shardscope::desktop {

/// The reports on a checkpoint's id tables. Their indexes are read when it is first shown, and for each look-up.
class IdTablesPage : public QWidget {
    Q_OBJECT

public:
    explicit IdTablesPage(OpenCheckpointPtr opened);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void refresh();

    OpenCheckpointPtr opened_;
    QLineEdit* id_;
    QLineEdit* hash_size_;
    QPlainTextEdit* report_;
    LatestRequest reading_;
};

} // namespace shardscope::desktop
