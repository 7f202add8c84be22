#pragma once

#include <QWidget>

class QLabel;

namespace shardscope::desktop {

/// A failure in plain words, in line with the rest of a pane. It is hidden while it has nothing to say.
class Banner : public QWidget {
public:
    Banner(const QString& name, bool dismissible);

    void set_text(const QString& text);
    [[nodiscard]] QString text() const;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QLabel* label_;
};

} // namespace shardscope::desktop
