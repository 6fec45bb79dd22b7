#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace kinet {

/// What a picture or a video carries beside its pixels.
struct PictureTags {
  /// What also holds for a new frame, as PNG's chunks by their types. "iCCP" is the bare ICC profile.
  std::map<std::string, std::string> lasting;
  /// The names of all the rest.
  std::set<std::string> others = {};

  /// The names of both.
  std::set<std::string> names() const;
  /// Adds the names of what a later frame has and these tags lack.
  void note_later(const PictureTags& later);
  /// Takes the frame's resolution, in pixels a metre, or with no unit.
  void set_resolution(double x, double y, bool per_metre);
  /// Takes the codes of ITU-T H.273, unless they say what a viewer would assume anyway.
  void set_colours(int primaries, int transfer);
};

/// An ICC profile is for one kind of pixels, and a reader refuses it on any other.
bool is_profile_for(std::string_view profile, bool grey);

/// Those of a PNG or JPEG file. Other formats give none.
PictureTags read_tags(std::string_view file);

/// Puts into a file from `encode_image` the tags that it can hold, and returns the names of the rest.
std::set<std::string> add_tags(std::string& file, const PictureTags& tags);

}  // namespace kinet
