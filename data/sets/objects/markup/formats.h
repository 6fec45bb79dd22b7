#pragma once

#include <kinet/data/sets/objects/labels.h>

// The formats of `markup_formats`.
namespace kinet {

LabelParts find_yolo_labels(const Path& root);
LabelParts find_voc_labels(const Path& root);
LabelParts find_cvat_labels(const Path& root);

/// The first subfolder that has one of these names in any letter case, or nothing.
Path subfolder_named(const Path& folder, std::initializer_list<const char*> names);

}  // namespace kinet
