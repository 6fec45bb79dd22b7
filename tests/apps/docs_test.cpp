// The README and the manual: their opening commands run, their flags exist, and their links lead somewhere.
#include <kinet/core/base/parse.h>
#include <kinet/tests/apps/process.h>
#include <kinet/tests/support/data_sets.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

namespace kinet::testing {
namespace {

const Words documented_commands{"infer", "train", "evaluate", "convert", "doctor", "bench"};

Path in_sources(const Path& name) { return Path(KINET_SOURCE_DIR) / name; }

/// The parts of a Markdown file that can be checked.
struct Page {
  Path file;
  /// Each section's lines of shell, without their comments, by its anchor. Those before the first subheading have "".
  std::map<std::string, Words> shell;
  Words code;  ///< Every line of shell, and every span between backticks.
  Words links;
  std::set<std::string> anchors;
};

// As GitHub makes it.
std::string anchor_of(const std::string& heading) {
  std::string anchor;
  for (const char c : lower_case(heading.substr(heading.find(' ') + 1))) {
    if (c == ' ') anchor += '-';
    if (c == '-' || c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0) anchor += c;
  }
  return anchor;
}

// Every part of `prose` that lies between an `open` and the next `close`.
Words enclosed(const std::string& prose, const std::string& open, char close) {
  Words found;
  for (size_t start = prose.find(open), end = 0; start != std::string::npos; start = prose.find(open, end + 1)) {
    start += open.size();
    end = std::min(prose.find(close, start), prose.size());
    found.push_back(prose.substr(start, end - start));
  }
  return found;
}

Page read_page(const Path& file) {
  Page page{.file = file};
  std::string prose;
  std::string fence;
  std::string section;
  std::istringstream lines(read_file(file));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      fence = fence.empty() ? line : "";
    } else if (fence == "```sh") {
      page.code.push_back(line.substr(0, line.find(" #")));
      page.shell[section].push_back(page.code.back());
    } else if (fence.empty()) {
      if (line.starts_with("#")) page.anchors.insert(anchor_of(line));
      if (line.starts_with("##")) section = anchor_of(line);
      // The first column of these tables has the flags of other programs.
      if (file.filename() == "equivalents.md" && line.starts_with("| ")) line.erase(0, line.find(" | "));
      prose += line + " ";
    }
  }
  page.code = page.code + enclosed(prose, "`", '`');
  page.links = enclosed(prose, "](", ')');
  return page;
}

std::vector<Page> read_manual() {
  std::vector<Page> pages{read_page(in_sources("README.md")), read_page(in_sources("weights/README.md"))};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(in_sources("docs"))) {
    if (entry.path().extension() == ".md") pages.push_back(read_page(entry.path()));
  }
  return pages;
}

std::set<std::string> flags_in(const std::string& words) {
  std::set<std::string> flags;
  for (size_t start = words.find("--"), end = 0; start != std::string::npos; start = words.find("--", end)) {
    end = words.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_", start);
    flags.insert(words.substr(start, end - start));
  }
  return flags;
}

/// The flags of each of our programs, by its file's name.
using KnownFlags = std::map<std::string, std::set<std::string>>;

// The two scripts are read instead of run, since one of them needs NumPy.
KnownFlags known_flags() {
  KnownFlags known{{"gpu-check", flags_in(read_file(in_sources("tests/gpu-check")))},
                   {"compare.py", flags_in(read_file(in_sources("bench/compare.py")))}};
  for (const std::string& name : documented_commands) {
    const Outcome help = run(command(name) + Words{"--help-all"});
    EXPECT_TRUE(help.succeeded());
    known[name] = flags_in("--help-all " + help.out);
  }
  return known;
}

// A flag belongs to the program of ours that is named before it. Code that starts with a flag may mean any of them.
Words unknown_flags(const std::string& code, const KnownFlags& known) {
  Words unknown;
  Words owners;
  for (const auto& entry : known) {
    if (code.starts_with("--")) owners.push_back(entry.first);
  }
  for (const std::string& word : split(code, ' ')) {
    const std::string name = Path(word).filename();
    if (word == "|") owners.clear();
    if (owners.empty() && known.contains(name)) owners.push_back(name);
    if (owners.empty() || !word.starts_with("--")) continue;
    const std::string flag = word.substr(0, word.find('='));
    const auto has_flag = [&](const std::string& owner) { return known.at(owner).contains(flag); };
    if (std::none_of(owners.begin(), owners.end(), has_flag)) unknown.push_back(flag);
  }
  return unknown;
}

TEST(Manual, EveryFlagExists) {
  const KnownFlags known = known_flags();
  EXPECT_EQ(unknown_flags("mpirun --bind-to none bin/train --gpus 2 --fps 60 | tee --append", known), Words{"--fps"});
  EXPECT_EQ(unknown_flags("--fps 60 --no-such-flag", known), Words{"--no-such-flag"});
  for (const Page& page : read_manual()) {
    for (const std::string& code : page.code)
      EXPECT_EQ(unknown_flags(code, known), Words()) << page.file << ": " << code;
  }
}

TEST(Manual, EveryLinkLeadsSomewhere) {
  for (const Page& page : read_manual()) {
    for (const std::string& link : page.links) {
      if (link.find("://") != std::string::npos) continue;
      const size_t hash = link.find('#');
      const Path target = hash == 0 ? page.file : page.file.parent_path() / link.substr(0, hash);
      EXPECT_TRUE(std::filesystem::exists(target) &&
                  (hash == std::string::npos || read_page(target).anchors.contains(link.substr(hash + 1))))
          << page.file << ": " << link;
    }
  }
}

TEST(Manual, TheReadmesTargetsExistAndTheDemoMakesBothImages) {
  Words lines = read_page(in_sources("README.md")).shell.at("");
  std::erase_if(lines, [](const std::string& line) { return !line.starts_with("make "); });
  ASSERT_FALSE(lines.empty());
  for (const std::string& line : lines)
    EXPECT_TRUE(run({"sh", "-c", "cd \"$0\" && " + line + " --dry-run", KINET_SOURCE_DIR}).succeeded()) << line;

  const TemporaryFolder build;
  std::filesystem::create_directory_symlink(KINET_EXAMPLES_DIR, build / "examples");
  ASSERT_TRUE(run({in_sources("cmake/scripts/demo"), KINET_BIN_DIR, build.path()}).succeeded());
  for (const char* name : {"demo/middle.png", "demo/flow.png"})
    EXPECT_EQ(read_image(build / name).size(), read_image(build / "demo/first.png").size());
}

/// A reader's built checkout, with tiny files under the names that the pages use.
class OpeningCommands : public ::testing::Test {
 protected:
  static constexpr Size size{48, 32};

  OpeningCommands() {
    make_folder(home / "bin");
    make_folder(home / "build");
    for (const std::string& name : documented_commands)
      std::filesystem::create_symlink(command(name).back(), home / "bin" / name);
    std::filesystem::create_directory_symlink(KINET_EXAMPLES_DIR, home / "build/examples");
    std::filesystem::create_directory_symlink(in_sources("weights"), home / "weights");
    write_frames({home / "a.png", home / "b.png"}, size);
    write_video(home / "frames", 4, size);
  }

  ::testing::AssertionResult write_clip() const {
    return run({"ffmpeg", "-i", home / "frames/%d.png", "-pix_fmt", "yuv420p", home / "clip.mp4"}).succeeded();
  }

  void train_on_emulated_gpus(int most_replicas) {
    std::filesystem::remove(home / "bin/train");
    std::filesystem::create_symlink(emulated_command("train").back(), home / "bin/train");
    shortening += text(" --val none --optimizer adamw --batch-size ", most_replicas);
  }

  /// Runs the opening lines of the page, or of its `section`, as a shell takes them, and expects the files `made`.
  /// Training is cut to one small step. Building is checked above, and Slurm is not at hand.
  void follow(const Path& page, const Words& made, const std::string& section = "") const {
    const Words lines = read_page(in_sources(page)).shell.at(section);
    const std::string prelude =
        "cd \"$0\" && export PATH=\"$0/bin:$0/raft/build:$PATH\" HOME=\"$0\" TMPDIR=\"$0\" CUDA_VISIBLE_DEVICES= "
        "KINET_EMULATED_GPUS=4\n"
        "mpirun() { \"" KINET_SOURCE_DIR "/tests/apps/mpirun\" \"" KINET_MPIRUN "\" \"$@\"; }\n";
    for (std::string line : lines) {
      if (line.starts_with("make ") || line.starts_with("sbatch ")) continue;
      if (line.starts_with("./")) line.erase(0, 2);  // The README types these in bin/, which is on the PATH here.
      const bool trains = line.starts_with("train ") || line.starts_with("raft train ") || line.starts_with("mpirun ");
      ASSERT_TRUE(run({"sh", "-c", text(prelude, line, trains ? shortening : ""), home.path()}).succeeded()) << line;
    }
    for (const std::string& name : made) EXPECT_TRUE(is_file(home / name)) << name;
  }

  const TemporaryFolder home;
  std::string shortening = " --steps 1 --crop 16x16 --batch-size 1";
};

// A build without the emulator or MPI leaves these out, by their names.
using OpeningCommandsWithMpi = OpeningCommands;
using EmulatedOpeningCommands = OpeningCommands;
using EmulatedOpeningCommandsWithMpi = OpeningCommands;

TEST_F(EmulatedOpeningCommands, Readme) {
  ASSERT_TRUE(write_clip());
  train_on_emulated_gpus(4);
  follow("README.md", {"middle.png", "flow.png", "smooth.mp4", "runs/ifrnet/weights.safetensors"});
}

TEST_F(OpeningCommands, SmoothAVideo) {
  ASSERT_TRUE(write_clip());
  follow("docs/interpolation.md", {"smooth.mp4", "slow.mp4", "film.mp4", "middle.png", "quarter.png"});
}

TEST_F(OpeningCommands, VideoFiles) {
  ASSERT_TRUE(write_clip());
  std::filesystem::copy_file(home / "clip.mp4", home / "other_clip.mp4");
  follow("docs/interpolation.md", {"excerpt.mp4", "lossless.mkv", "smooth.gif", "smooth/other_clip.mp4", "long.mp4"},
         "video-files");
}

TEST_F(OpeningCommands, GetFlow) {
  ASSERT_TRUE(write_clip());
  follow("docs/flow.md",
         {"flow.flo", "flow.png", "flow/3.flo", "colours/3.png", "flow.mp4", "carried.png", "back.flo", "hidden.png"});
}

// Untrained weights stand in for the authors' files. A file's format is told by its content, so the names do no harm.
TEST_F(OpeningCommands, Track) {
  ASSERT_TRUE(write_clip());
  const Path weights = write_fresh_weights(home, "dla", {{"input-size", "64x32"}, {"class-names", "A,B,C"}});
  for (const char* name : {"kitti_half.pth", "mot17_half.pth"}) std::filesystem::create_symlink(weights, home / name);
  write_kitti_tracking(home / "kitti_tracking", 4, {64, 32});
  follow("docs/tracking.md", {"tracks.json", "0001.txt", "boxes.mp4"});
}

TEST_F(OpeningCommands, FineTune) {
  write_video(home / "frames", 14, size);
  ASSERT_TRUE(write_clip());
  follow("docs/training.md", {"runs/tuned/best.safetensors", "smooth.mp4"});
}

TEST_F(EmulatedOpeningCommandsWithMpi, TrainOnACluster) {
  write_vimeo(home / "vimeo_triplet", 4, 1, size);
  train_on_emulated_gpus(2);
  follow("docs/cluster.md", {"runs/vimeo/checkpoint.safetensors", "runs/ifrnet-s/checkpoint.safetensors"});
}

TEST_F(OpeningCommandsWithMpi, OwnNetworkIsBuiltAgainstTheInstalledPackage) {
  std::filesystem::create_symlink(Path(KINET_EXAMPLES_DIR) / "../cmake_install.cmake",
                                  home / "build/cmake_install.cmake");
  ASSERT_NO_FATAL_FAILURE(follow("docs/own-network.md", {"raft/build/raft"}));
  write_chairs(home / "FlyingChairs", 2, size);
  shortening += " --batch-size 2";
  follow("docs/own-network.md", {"runs/raft/weights.safetensors", "runs/raft-small/weights.safetensors", "flow.png"},
         "train-it");
  ASSERT_TRUE(write_clip());
  ASSERT_TRUE(
      run({home / "raft/build/raft", "convert", home / "runs/raft", "-o", home / "raft-small.pth"}).succeeded());
  follow("docs/own-network.md", {"flow.mp4"}, "run-the-published-weights");
}

TEST(Manual, EachFlagOfAnotherProjectIsRefusedWithItsRowsAnswer) {
  const auto refusal = [](const std::string& name, const std::string& flag) {
    return run(command(name) + Words{flag, "1"});
  };
  int rows = 0;
  for (const std::string& line : read_lines(in_sources("docs/equivalents.md"))) {
    if (!line.starts_with("| `--")) continue;
    ++rows;
    std::vector<std::string> cells = split(line, '|');
    std::erase(cells.at(2), '`');
    for (std::string flag : enclosed(cells[1], "`", '`')) {
      std::replace(flag.begin(), flag.end(), '*', 'x');
      const auto answers = [&](const std::string& name) {
        return static_cast<bool>(
            refusal(name, flag).failed(2, {flag + " is not a flag of kinet", std::string(trim(cells[2]))}));
      };
      EXPECT_TRUE(answers("train") || answers("infer")) << flag;
    }
  }
  EXPECT_GT(rows, 30);
  EXPECT_TRUE(refusal("train", "--data.train_batch_size=8").failed(2, {"Use --batch-size, which is for all devices"}));
  EXPECT_TRUE(refusal("evaluate", "--model.corr_mode").failed(2, {"Use --corr-mode."}));
  EXPECT_TRUE(refusal("train", "--hm_disturb").failed(2, {"Use --hm-disturb."}));
  EXPECT_TRUE(refusal("infer", "--wdecay").failed(2, {"--help-all"}));
  const TemporaryFolder folder;
  write_file(folder / "run.json", {R"({"wdecay": 0.1})"});
  EXPECT_TRUE(
      run(command("train") + Words{"--config", folder / "run.json"}).failed(2, {"run.json", "Use --weight-decay."}));
}

TEST_F(OpeningCommands, Embed) { follow("docs/embedding.md", {"middle.png", "middle_c.png"}); }

}  // namespace
}  // namespace kinet::testing
