#include <kinet/data/sets/objects/labels.h>

namespace kinet {

void use_markup_formats() {}

}  // namespace kinet
