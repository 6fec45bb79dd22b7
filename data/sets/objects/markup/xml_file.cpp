#include <kinet/core/base/parse.h>
#include <kinet/data/files/table.h>
#include <kinet/data/sets/objects/markup/xml_file.h>

#include <algorithm>
#include <cmath>

namespace kinet {

XmlFile::XmlFile(Path file, const char* top) : file_(std::move(file)) {
  const std::string bytes = read_file(file_);
  if (const pugi::xml_parse_result result = document_.load_buffer(bytes.data(), bytes.size()); !result)
    refuse_at(result.offset, text("it is not valid XML (", result.description(), "). Mend it, or export it again"));
  if (std::string_view(this->top().name()) != top)
    refuse(this->top(),
           text("it begins with <", this->top().name(), ">, and not <", top, ">. Move it away from the labels"));
  if (const pugi::xml_node second = this->top().next_sibling(top))
    refuse(second, text("it has a second <", top, ">, as if two files had been joined. Keep them apart"));
}

std::string XmlFile::top_of(const Path& file) {
  const MappedFile mapped(file);
  const std::string_view start = mapped.bytes().substr(0, 65536);
  pugi::xml_document document;
  document.load_buffer(start.data(), start.size());
  return document.document_element().name();
}

std::string XmlFile::word(pugi::xml_node node, const char* field) {
  const pugi::xml_attribute attribute = node.attribute(field);
  return std::string(trim(attribute.empty() ? node.child(field).text().get() : attribute.value()));
}

std::string XmlFile::name(pugi::xml_node node, const char* field) const {
  std::string written = word(node, field);
  if (written.empty()) refuse(node, text("<", node.name(), "> has no ", field, ". Give it one"));
  return written;
}

double XmlFile::number(pugi::xml_node node, const char* field, std::optional<double> otherwise) const {
  if (otherwise && word(node, field).empty()) return *otherwise;
  const std::string written = name(node, field);
  const double value = cell_number(written).value_or(NAN);
  if (!(std::abs(value) <= 1e9))
    refuse(node, text("the ", field, " of <", node.name(), ">, '", written.substr(0, 40),
                      "', is not a number up to 1e9. Mend it"));
  return value;
}

bool XmlFile::flag(pugi::xml_node node, const char* field) const {
  const std::string written = lower_case(word(node, field));
  return written == "true" || (written != "false" && written != "unspecified" && number(node, field, 0) != 0);
}

void XmlFile::refuse_at(ptrdiff_t offset, const std::string& why) const {
  const MappedFile mapped(file_);
  const std::string_view before = mapped.bytes().substr(0, std::max<ptrdiff_t>(offset, 0));
  fail(file_.string(), ", line ", 1 + std::count(before.begin(), before.end(), '\n'), ": ", why, ".");
}

}  // namespace kinet
