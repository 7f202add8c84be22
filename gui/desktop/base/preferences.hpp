#pragma once

#include "gui/desktop/base/background.hpp"

#include <QStringList>
#include <QVariant>

namespace shardscope::desktop {

/// What the window remembers between runs. It is read once, at the start, and written in the background.
class Preferences {
public:
    Preferences();

    /// Newest first.
    [[nodiscard]] QStringList recent() const { return values_.value("recent").toStringList(); }
    void add_recent(const QString& location);

    [[nodiscard]] QString output_folder() const;
    void set_output_folder(const QString& folder) { set("output_folder", folder); }

    [[nodiscard]] bool dark() const { return values_.value("dark").toBool(); }
    void set_dark(bool dark) { set("dark", dark); }

    /// As QWidget::saveGeometry gives it.
    [[nodiscard]] QByteArray geometry() const { return values_.value("geometry").toByteArray(); }
    void set_geometry(const QByteArray& geometry) { set("geometry", geometry); }

private:
    void set(const QString& key, const QVariant& value);

    QVariantMap values_;
    LatestRequest writing_;
};

} // namespace shardscope::desktop
