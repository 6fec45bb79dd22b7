#include <kinet/core/base/parse.h>
#include <kinet/tests/support/support.h>

#include <algorithm>

#include <set>

namespace kinet::testing {
namespace {

void for_each_line(const std::string& folder, const std::function<void(const Path&, const std::string&)>& visit) {
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(Path(KINET_SOURCE_DIR) / folder)) {
    if (!std::set<Path>{".h", ".cpp", ".cu", ".cuh"}.contains(entry.path().extension())) continue;
    ++files;
    for (const std::string& line : read_lines(entry.path())) visit(entry.path(), line);
  }
  EXPECT_GT(files, 0) << folder;
}

const std::vector<std::string> folders{"core",      "kernels", "autograd",   "layers", "data",           "models",
                                       "inference", "train",   "bindings/c", "apps",   "bindings/python"};
// The last two hold programs.
const std::vector<std::string> library_folders(folders.begin(), folders.end() - 2);

TEST(Folders, EachUsesOnlyThoseBeforeIt) {
  const auto place_of = [](const std::string& path) {
    return std::find_if(folders.begin(), folders.end(),
                        [&](const std::string& top) { return path.starts_with(top + "/"); });
  };
  for (const std::string& top : folders) {
    for_each_line(top, [&](const Path& file, const std::string& line) {
      EXPECT_FALSE(line.starts_with("#include \"")) << file << ": " << line;
      const std::string start = "#include <kinet/";
      if (!line.starts_with(start) || line.find('/', start.size()) == std::string::npos) return;
      const auto used = place_of(line.substr(start.size()));
      ASSERT_LE(used, place_of(top + "/")) << file << ": " << line;
      EXPECT_TRUE(top != "data" || *used == "core" || *used == "kernels" || *used == "data") << file << ": " << line;
    });
  }
}

TEST(Folders, ModelsKnowNothingOfKernelsOrFusion) {
  for_each_line("models", [](const Path& file, const std::string& line) {
    for (const char* word : {"kernels", "fuse", "fusion", "autograd/op.h"})
      EXPECT_EQ(lower_case(line).find(word), std::string::npos) << file << ": " << line;
  });
}

TEST(Folders, OnlyTwoHeadersKnowOfTheEmulator) {
  for (const std::string& folder : folders) {
    for_each_line(folder, [&](const Path& file, const std::string& line) {
      if (file.filename() == "launch.cuh" || file.filename() == "instructions.cuh") return;
      for (const char* word : {"<<<", "emulator::"})
        EXPECT_EQ(line.find(word), std::string::npos) << file << ": " << line;
    });
  }
}

TEST(Folders, TheLibrarySpellsNoFlagOfTheCommands) {
  for (const std::string& folder : library_folders) {
    for_each_line(folder, [&](const Path& file, const std::string& line) {
      const std::vector<std::string> pieces = split(line.substr(0, line.find("/// ")), '"');
      for (size_t i = 1; i < pieces.size(); i += 2) {
        const size_t at = pieces[i].find("--");
        if (at == std::string::npos || at + 2 == pieces[i].size()) continue;
        EXPECT_TRUE(pieces[i].find("mpirun --") != std::string::npos || pieces[i].find("srun --") != std::string::npos)
            << file << ": " << line << "\nName it with option().";
      }
    });
  }
}

TEST(Folders, TheLibraryNeitherPrintsNorExits) {
  for (const std::string& folder : library_folders) {
    for_each_line(folder, [&](const Path& file, const std::string& line) {
      for (const char* word : {"std::cout", "std::cerr", " printf(", ":printf(", "fprintf(", "fmt::print", "exit(",
                               "Exit(", "std::abort("}) {
        EXPECT_EQ(line.find(word), std::string::npos) << file << ": " << line;
      }
    });
  }
}

}  // namespace
}  // namespace kinet::testing
