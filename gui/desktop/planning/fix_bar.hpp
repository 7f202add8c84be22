#pragma once

#include "core/view/plan/fixes.hpp"

#include <QWidget>

#include <string>
#include <vector>

namespace shardscope::desktop {

/// The buttons for a conflict, each named `fix_` and its option. It is hidden while it has none.
class FixBar : public QWidget {
    Q_OBJECT

public:
    FixBar();

    void show_fixes(const std::vector<Fix>& fixes);

signals:
    /// One of the kind Choose has its value by now.
    void chosen(const shardscope::Fix& fix);
};

/// Brings forward and focuses the control within `scope` that is named as `option`, or else the rules.
void reveal_control(QWidget* scope, const std::string& option);

} // namespace shardscope::desktop
