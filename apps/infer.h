#pragma once

#include <kinet/apps/command.h>
#include <kinet/data/file.h>
#include <kinet/data/image.h>
#include <kinet/models/weights.h>

// `infer`, once the weights have told which task it is.
namespace kinet::apps {

void infer_flow(const Arguments& arguments, const Weights& weights, const Computer& computer);

/// Throws, naming the files, if the sizes differ.
void require_pair(const Path& first_file, const Image& first, const Path& last_file, const Image& last);

/// Throws now if `output` cannot be written, or is one of `inputs`.
void require_output(const Path& output, const std::vector<Path>& inputs);

/// Throws if one of these flags was given, since it means nothing `where`.
void refuse_flags(const Arguments& arguments, const std::vector<std::string>& flags, const std::string& where);

}  // namespace kinet::apps
