#include "gui/desktop/base/preferences.hpp"

#include <QDir>
#include <QSettings>

namespace shardscope::desktop {

Preferences::Preferences()
{
    const QSettings settings;
    for (const QString& key : settings.childKeys()) {
        values_[key] = settings.value(key);
    }
}

void Preferences::add_recent(const QString& location)
{
    constexpr qsizetype most = 8;
    QStringList locations = recent();
    locations.removeAll(location);
    locations.prepend(location);
    set("recent", locations.mid(0, most));
}

QString Preferences::output_folder() const
{
    return values_.value("output_folder", QDir::currentPath()).toString();
}

void Preferences::set(const QString& key, const QVariant& value)
{
    values_[key] = value;
    const auto write = [values = values_] {
        QSettings settings;
        for (const auto& [name, stored] : values.asKeyValueRange()) {
            settings.setValue(name, stored);
        }
        return true;
    };
    // The window works as well without a memory, so a failure is not worth a banner.
    writing_.start(write, [](bool) {}, [](const QString&) {});
}

} // namespace shardscope::desktop
