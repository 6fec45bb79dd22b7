#pragma once

#include <kinet/data/files/file.h>

#include <optional>
#include <pugixml.hpp>

namespace kinet {

/// An XML file of labels. A field is an attribute or a child element. Errors name the file and the line.
class XmlFile {
 public:
  /// Throws unless the file is well formed, and its top element has this name.
  XmlFile(Path file, const char* top);

  /// The name of a file's top element, which is empty if it has none. The file may be damaged further on.
  static std::string top_of(const Path& file);

  pugi::xml_node top() const { return document_.document_element(); }

  /// Empty if the field is missing.
  static std::string word(pugi::xml_node node, const char* field);
  /// These throw if it is missing, unless there is an `otherwise`, or if it is something else.
  std::string name(pugi::xml_node node, const char* field) const;
  double number(pugi::xml_node node, const char* field, std::optional<double> otherwise = {}) const;
  bool flag(pugi::xml_node node, const char* field) const;

  [[noreturn]] void refuse(pugi::xml_node node, const std::string& why) const { refuse_at(node.offset_debug(), why); }

 private:
  [[noreturn]] void refuse_at(ptrdiff_t offset, const std::string& why) const;

  Path file_;
  pugi::xml_document document_;
};

}  // namespace kinet
