#include <kinet/autograd/ops.h>
#include <kinet/data/loader/loader.h>
#include <kinet/data/sets/layout.h>
#include <kinet/data/sets/pairs/augmentation.h>
#include <kinet/data/sets/pairs/layouts.h>
#include <kinet/data/sets/sample_writer.h>
#include <kinet/models/catalogue.h>
#include <kinet/tests/support/data_sets.h>
#include <kinet/tests/support/support.h>
#include <kinet/train/recipes/recipes.h>

#include <algorithm>

namespace kinet::testing {
namespace {

constexpr Size pair_size{24, 16};

class PairLayouts : public ::testing::Test {
 protected:
  void write(const Path& first, const Path& last, const Path& flow) const {
    write_pair(folder / first, folder / last, folder / flow, pair_size);
  }
  PairSet open(const std::vector<std::string>& options = {}) const {
    return open_pairs({"set", folder.path(), options}, Split::train, pair_size);
  }

  // Reads every pair, and returns their number.
  int64_t count(const std::vector<std::string>& options = {}) const {
    const PairSet set = open(options);
    for (int64_t i = 0; i < set.size; ++i) EXPECT_EQ(set.read(i, Random(0)).flow.size, pair_size);
    return set.size;
  }

  const TemporaryFolder folder;
};

TEST_F(PairLayouts, Chairs) {
  write_chairs(folder.path(), 3, pair_size);
  EXPECT_EQ(open().key, "chairs");
  EXPECT_EQ(count({"train"}), 3);
  EXPECT_TRUE(fails_with([&] { open({"val"}); }, {"FlyingChairs_train_val.txt"}));
  write_file(folder / "FlyingChairs_train_val.txt", {"1\r\n2\r\n1\r\n"});
  EXPECT_EQ((std::vector{count(), count({"train"}), count({"val"})}), (std::vector<int64_t>{3, 2, 1}));
  EXPECT_EQ(held_out_pairs({"set", folder.path(), {"train"}}).value().label(), "set-val");
  EXPECT_FALSE(held_out_pairs({"set", folder.path()}));
  EXPECT_TRUE(fails_with<UsageError>([&] { open({"clean"}); }, {"'clean'", "trainval"}));
  write("data/mine_img1.ppm", "data/mine_img2.ppm", "data/mine_flow.flo");
  EXPECT_EQ(count({"train"}), 3);
  std::filesystem::remove(folder / "data/00002_img2.ppm");
  EXPECT_TRUE(fails_with([&] { check_pairs(open(), false); }, {"00002_img2.ppm"}));
}

TEST_F(PairLayouts, Things) {
  for (const std::string part : {"TRAIN", "TEST"}) {
    const Path frames = "frames_cleanpass/" + part + "/A/0000/left";
    const Path flows = "optical_flow/" + part + "/A/0000";
    for (const char* name : {"into_future/left/OpticalFlowIntoFuture_", "into_past/left/OpticalFlowIntoPast_"}) {
      for (const char* number : {"0009", "0010"})
        write(frames / "0009.png", frames / "0010.png", flows / text(name, number, "_L.pfm"));
    }
  }
  EXPECT_EQ(count({"clean", "left"}), 2);
  EXPECT_EQ(count({"rev", "train", "clean", "left"}), 2);
  EXPECT_TRUE(mentions(open({"rev", "val", "clean", "left"}).describe(1),
                       {"TEST", "0010.png, ", "0009.png, ", "IntoPast_0010_L"}));
}

TEST_F(PairLayouts, Sintel) {
  write_sintel(folder.path(), pair_size);
  EXPECT_EQ((std::vector{count(), count({"final"}), count({"clean", "val"})}), (std::vector<int64_t>{8, 4, 2}));
  EXPECT_TRUE(mentions(open({"val", "final"}).describe(1),
                       {"final/cave_2/frame_0002.png", "frame_0003.png", "frame_0002.flo"}));
}

TEST_F(PairLayouts, KittiOfBothYears) {
  for (const std::string number : {"000000", "000001", "000010"}) {
    for (const auto& [year, frames] :
         {std::pair<Path, Path>{"2012/training", "colored_0"}, {"2015/training", "image_2"}}) {
      write(year / frames / (number + "_10.png"), year / frames / (number + "_11.png"),
            year / "flow_occ" / (number + "_10.png"));
    }
  }
  EXPECT_EQ((std::vector{count(), count({"2015"}), count({"2012", "train"})}), (std::vector<int64_t>{6, 3, 2}));
  EXPECT_TRUE(mentions(open({"2015", "val"}).describe(0), {"image_2/000010_11.png"}));
  EXPECT_TRUE(open().read(0, Random(0)).sparse);
}

TEST_F(PairLayouts, Hd1k) {
  for (const std::string sequence : {"000000_", "000030_"}) {
    const Path frames = "hd1k_input/image_2";
    for (const char* number : {"0010.png", "0011.png"})
      write(frames / (sequence + "0010.png"), frames / (sequence + "0011.png"),
            "hd1k_flow_gt/flow_occ/" + sequence + number);
  }
  EXPECT_EQ((std::vector{count(), count({"val"})}), (std::vector<int64_t>{2, 1}));
}

TEST_F(PairLayouts, AutoFlow) {
  const Path pair = "static_40k_png_2_of_4/table_0_batch_1";
  write(pair / "im0.png", pair / "im1.png", pair / "forward.flo");
  EXPECT_EQ(count(), 1);
}

TEST_F(PairLayouts, MiddleburyHasOnlyTheScenesWithFlow) {
  write("other-data/Venus/frame10.png", "other-data/Venus/frame11.png", "other-gt-flow/Venus/flow10.flo");
  write_video(folder / "other-data/Walking", 2, pair_size);
  EXPECT_EQ(count(), 1);
}

TEST_F(PairLayouts, OwnFoldersAndLists) {
  write("a/x_img1.jpg", "a/x_img2.png", "a/x_flow.npy");
  write("b/9.png", "b/10.png", "b/9.pfm");
  EXPECT_EQ(count(), 2);
  write_file(folder / "list.txt", {"b/9.png b/10.png b/9.pfm\n\n"});
  EXPECT_EQ(open_pairs({"list", folder / "list.txt"}, Split::train, pair_size).describe(0), open().describe(1));
  write_flow(folder / "b/9.pfm", FlowField({3, 2}));
  EXPECT_TRUE(fails_with([&] { count(); }, {"9.pfm is 3x2", "9.png is 24x16"}));
  write_flow(folder / "b/10.flo", FlowField(pair_size));
  EXPECT_TRUE(fails_with([&] { open(); }, {"two frames of", "10.flo"}));
}

TEST_F(PairLayouts, PlainPhotographsPointToHomography) {
  write_video(folder.path(), 2, pair_size);
  EXPECT_TRUE(fails_with([&] { open(); }, {folder.path(), "the set homography"}));
  EXPECT_EQ(count({"homography"}), 2);
  EXPECT_TRUE(fails_with(
      [&] {
        open_pairs({"kitti", folder.path()}, Split::train, pair_size);
      },
      {"flow_occ/000000_10.png"}));
}

TEST_F(PairLayouts, EveryRecipeNamesSetsAndOptionsThatExist) {
  const Roots roots{{"chairs", "/"}, {"things", "/"}, {"sintel", "/"}, {"kitti", "/"}, {"hd1k", "/"}, {"photos", "/"}};
  for (const char* model : {"rpknet", "neuflow", "neuflow2"}) {
    for (const Recipe& recipe : recipes_of(find_model(model))) {
      for (const DataSource& source : parse_mix(recipe.data, roots)) {
        if (source.name == "synthetic" || source.label() == "photos-collage") continue;
        const auto layout = std::find_if(datasets<PairSet>().begin(), datasets<PairSet>().end(),
                                         [&](const auto& l) { return l.name == source.name; });
        ASSERT_NE(layout, datasets<PairSet>().end()) << source.name;
        EXPECT_NO_THROW(require_options(source, layout->options));
      }
    }
  }
}

// Red and green are ramps along x and y, so that they tell where each pixel came from.
Image ramps(Size frame, int right, int down) {
  Image image(frame, 3, 16);
  for (int i = 0; i < frame.width * frame.height; ++i) {
    image.set_level(int64_t{3} * i, 400 * (i % frame.width - right + 10));
    image.set_level(int64_t{3} * i + 1, 400 * (i / frame.width - down + 10));
  }
  return image;
}

// The largest difference between the first frame and the last one warped back, at valid pixels away from the borders.
float mismatch(const NamedTensors& sample, int margin, int& counted) {
  const Padding border{margin, margin, margin, margin};
  const std::vector<float> errors =
      unpad((warp(sample.at("last"), sample.at("flow")) - sample.at("first")) * sample.at("valid"), border).to_vector();
  counted += static_cast<int>(sum(unpad(sample.at("valid"), border)).item());
  return std::abs(
      *std::max_element(errors.begin(), errors.end(), [](float a, float b) { return std::abs(a) < std::abs(b); }));
}

TEST(PairAugmentation, FlowAndMaskFollowTheFrames) {
  const Size frame{90, 70};
  for (const bool sparse : {false, true}) {
    FlowPair pair{{ramps(frame, 0, 0), ramps(frame, 3, -2)}, FlowField(frame), sparse};
    for (int64_t i = 0; i < std::ssize(pair.flow.valid); ++i) {
      std::copy_n(std::array{3.0F, -2.0F}.begin(), 2, &pair.flow.vectors[2 * i]);
      if (i % frame.width % 30 < 10) pair.flow.forget(i);
    }
    for (const char* style : {"ptlflow", "raft", "none"}) {
      Mix mix;
      mix.add(training_samples({.size = 1, .read = [&](int64_t, Random) { return pair; }, .keeps_colours = true},
                               {48, 80}, style, "chairs"));
      int counted = 0;
      for (int epoch = 0; epoch < 40; ++epoch)
        ASSERT_LT(mismatch(draw_alone(mix, 1, {epoch, 0}), 9, counted), 0.1 * 400 / 65535) << style << sparse;
      const double share = counted / (40.0 * 30 * 62);
      EXPECT_GT(share, sparse ? 0.2 : 0.55) << style;
      EXPECT_LT(share, 0.8) << style;
    }
  }
}

TEST(PairAugmentation, HomographiesHaveExactFlow) {
  const TemporaryFolder folder;
  write_image(folder / "photo.png", ramps({150, 120}, 0, 0));
  Mix mix;
  mix.add(training_samples(open_pairs({"homography", folder.path()}, Split::train, {48, 40}), {48, 40}, "none", ""));
  int counted = 0;
  float longest = 0;
  for (int epoch = 0; epoch < 20; ++epoch) {
    const NamedTensors sample = draw_alone(mix, 1, {epoch, 0});
    EXPECT_LT(mismatch(sample, 10, counted), 1.01 / 255);  // Both frames are rounded to levels.
    longest = std::max(longest, std::abs(sample.at("flow").to_vector()[0]));
  }
  EXPECT_GT(longest, 2);
}

TEST(PairAugmentation, ColourJitterKnowsEachChange) {
  const auto changed = [](std::array<float, 4> amounts) {
    const kernels::ColourJitter jitter{
        .count = 4, .amounts = {amounts[0], amounts[1], amounts[2], amounts[3]}, .mean_grey = 0.3F};
    return jitter({{0.8F, 0.2F, 0.2F}});
  };
  const float grey = 0.2989F * 0.8F + 0.701F * 0.2F;
  EXPECT_NEAR(changed({1.5, 1, 1, 0})[0], 1, 1e-6);
  EXPECT_NEAR(changed({1, 0, 1, 0})[2], 0.3, 1e-6);
  EXPECT_NEAR(changed({1, 1, 0, 0})[1], grey, 1e-6);
  EXPECT_NEAR(changed({1, 1, 1, 1.0F / 12})[1], 0.5, 1e-6);  // Towards yellow.
  EXPECT_NEAR(changed({1, 1, 1, -1.0F / 3})[2], 0.8, 1e-6);  // Blue.
}

}  // namespace
}  // namespace kinet::testing
