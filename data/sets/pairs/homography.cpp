#include <kinet/data/formats/image_codec.h>
#include <kinet/data/sets/pairs/layouts.h>

#include <Eigen/Geometry>
#include <memory>

namespace kinet {
namespace {

using Eigen::Matrix3d;
using Eigen::Vector2d;

Vector2d apply(const Matrix3d& homography, const Vector2d& point) {
  return (homography * point.homogeneous()).hnormalized();
}

// The photograph is mirrored at its borders, so that any window of it is full.
double mirrored(double position, int length) {
  return length > 1 ? std::abs(std::remainder(position, 2.0 * (length - 1))) : 0;
}

Image view(const Image& photograph, const Matrix3d& to_photograph, Size size) {
  const int width = photograph.size().width;
  const int height = photograph.size().height;
  Image frame(size);
  uint8_t* level = frame.data();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const Vector2d point = apply(to_photograph, Vector2d(x, y));
      const double across = mirrored(point.x(), width);
      const double down = mirrored(point.y(), height);
      const auto left = static_cast<int>(across);
      const auto top = static_cast<int>(down);
      for (int c = 0; c < 3; ++c) {
        const auto along = [&](int row) {
          return std::lerp(photograph.colour(left, row, c), photograph.colour(std::min(left + 1, width - 1), row, c),
                           across - left);
        };
        const double value = std::lerp(along(top), along(std::min(top + 1, height - 1)), down - top);
        *level++ = static_cast<uint8_t>(std::lrint(value * 255 / photograph.white()));
      }
    }
  }
  return frame;
}

// From the first frame to the last. Its strength varies, so that small motions are as common as large ones.
Matrix3d random_motion(Random& random, Size size) {
  const double reach = std::max(size.width, size.height);
  const double strength = 0.1 * std::pow(0.1, random.unit());
  Matrix3d motion = Matrix3d::Identity();
  for (int i = 0; i < 8; ++i) motion(i / 3, i % 3) += random.uniform(-strength, strength);
  const Eigen::Affine2d from_unit = Eigen::Translation2d(size.width / 2.0, size.height / 2.0) * Eigen::Scaling(reach);
  return from_unit.matrix() * motion * from_unit.inverse().matrix();
}

FlowPair make_pair(const Image& photograph, Random random, Size size) {
  const double zoom = std::exp2(random.uniform(-0.5, 0.3));
  const auto start = [&](int length, int wanted) { return random.unit() * std::max(length - zoom * wanted, 0.0); };
  const double left = start(photograph.size().width, size.width);
  const double top = start(photograph.size().height, size.height);
  const Eigen::Affine2d window = Eigen::Translation2d(left, top) * Eigen::Scaling(zoom);
  const Matrix3d motion = random_motion(random, size);

  FlowPair pair{{view(photograph, window.matrix(), size), view(photograph, window.matrix() * motion.inverse(), size)},
                FlowField(size)};
  for (int64_t i = 0; i < std::ssize(pair.flow.valid); ++i) {
    const int64_t row = i / size.width;
    const Vector2d point(i % size.width, row);
    Eigen::Vector2f::Map(&pair.flow.vectors[2 * i]) = (apply(motion, point) - point).cast<float>();
  }
  return pair;
}

}  // namespace

PairSet open_homographies(const Path& root, bool for_training, Size size) {
  const auto photographs = std::make_shared<std::vector<std::string>>(images_under(root));
  return {.layout = "homographies of photographs",
          .size = std::ssize(*photographs),
          .is_generated = true,
          .files = [=](int64_t index) { return std::vector<Path>{photographs->at(index)}; },
          .read =
              [=](int64_t index, Random random) {
                return make_pair(read_image(photographs->at(index)),
                                 for_training ? random : Random("test homography", index), size);
              }};
}

}  // namespace kinet
