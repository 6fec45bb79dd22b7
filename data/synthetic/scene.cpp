#include <kinet/data/synthetic/outline.h>
#include <kinet/data/synthetic/scene.h>
#include <kinet/data/synthetic/texture.h>

#include <algorithm>
#include <numbers>
#include <optional>

namespace kinet {
namespace {

using Eigen::Affine2f;
using Eigen::Vector2f;

}  // namespace

/// A layer's own coordinates are pixels from its centre at time 1/2.
struct Scene::Layer {
  Texture texture;
  std::optional<Outline> outline;  // The background has none.
  Eigen::Matrix2f to_texture;
  Vector2f centre;
  Vector2f velocity;
  Eigen::Matrix2f deformation;  // Per unit of time.
  float paint;
  Eigen::Array4f painted = Eigen::Array4f::Zero();

  Layer(Random random, Size size, float motion, const Shapes& shapes, bool background)
      : texture(Texture::scattered(random.fork(0))), paint(shapes.paint) {
    const auto span = static_cast<float>(std::max(size.width, size.height));
    const float radius = background ? span / 2 : span * random.uniform(shapes.smallest, shapes.largest);
    if (!background) {
      const int corners = random.chance(0.4) ? 0 : 3 + static_cast<int>(random.below(5));
      outline.emplace(random, corners, radius);
    }
    to_texture = random_rotation(random).toRotationMatrix();
    to_texture *= random.uniform(0.4, 1);
    centre.x() = random.uniform(0.1, 0.9) * static_cast<float>(size.width);
    centre.y() = random.uniform(0.1, 0.9) * static_cast<float>(size.height);
    velocity = random_vector(random, 0, motion);
    const float strain = std::min(0.25F * motion / radius, 0.1F);
    for (float& entry : deformation.reshaped()) entry = random.uniform(-strain, strain);
  }

  Affine2f placement(float time) const {
    Affine2f result = Affine2f::Identity();
    result.linear() += (time - 0.5F) * deformation;
    result.translation() = centre + (time - 0.5F) * velocity;
    return result;
  }

  bool touches(const Layer& other) const {
    return outline->bounds(placement(0.5F)).intersects(other.outline->bounds(other.placement(0.5F)));
  }

  /// Calls `visit(pixel index, point of the layer, share of the pixel that it covers)`.
  template <class Visit>
  void for_pixels(Size size, float time, const Visit& visit) const {
    const Eigen::AlignedBox2i pixels = pixels_near(outline, placement(time), 1, size);
    const Affine2f to_layer = placement(time).inverse();
    for (int y = pixels.min().y(); y <= pixels.max().y(); ++y) {
      for (int x = pixels.min().x(); x <= pixels.max().x(); ++x) {
        const Vector2f pixel = Eigen::Vector2i(x, y).cast<float>();
        const Vector2f point = to_layer.linear() * pixel + to_layer.translation();
        const float cover = outline ? std::min(outline->depth(point) + 0.5F, 1.0F) : 1;
        if (cover > 0) visit(int64_t{y} * size.width + x, point, cover);
      }
    }
  }
};

Scene::Scene(Size size, Random random, float motion, const Shapes& shapes) : size_(size) {
  const int64_t count = shapes.fewest + random.below(shapes.most - shapes.fewest + 1);
  for (int64_t i = 0; i <= count; ++i) {
    Layer layer(random.fork(i), size, motion, shapes, i == 0);
    const auto crowded = [&] {
      return shapes.apart && i > 0 &&
             std::any_of(layers_.begin() + 1, layers_.end(), [&](const Layer& other) { return other.touches(layer); });
    };
    for (int attempt = 0; attempt < 4 && crowded(); ++attempt)
      layer = Layer(random.fork(i).fork(2 + attempt), size, motion, shapes, false);
    if (crowded()) continue;
    Random colours = random.fork(i).fork(1);
    do {
      for (int c = 0; c < 3; ++c) layer.painted[c] = colours.uniform(0, 1);
    } while (i > 0 && (layer.painted - layers_[0].painted).matrix().norm() < 0.5F);
    layers_.push_back(std::move(layer));
  }
}

Scene::~Scene() = default;

Image Scene::draw(float time) const {
  Image image(size_);
  uint8_t* levels = image.data();
  for (const Layer& layer : layers_) {
    layer.for_pixels(size_, time, [&](int64_t index, const Vector2f& point, float cover) {
      const Eigen::Array4f texel = layer.texture.sample(layer.to_texture * point);
      const Eigen::Array4f colour = 255 * cover * (texel + layer.paint * (layer.painted - texel));
      for (int c = 0; c < 3; ++c) {
        uint8_t& level = levels[3 * index + c];
        level = static_cast<uint8_t>(std::lrint(colour[c] + (1 - cover) * static_cast<float>(level)));
      }
    });
  }
  return image;
}

FlowField Scene::flow(float from, float to) const {
  FlowField field(size_);
  for (const Layer& layer : layers_) {
    layer.for_pixels(size_, from, [&](int64_t index, const Vector2f& point, float cover) {
      if (cover >= 0.5F)
        Vector2f::Map(&field.vectors[2 * index]) = (to - from) * (layer.velocity + layer.deformation * point);
    });
  }
  return field;
}

std::vector<Box> Scene::boxes(float time) const {
  std::vector<Box> result;
  for (const Layer& layer : layers_) {
    if (!layer.outline) continue;
    const Eigen::AlignedBox2f box = layer.outline->bounds(layer.placement(time));
    result.push_back({box.min().x(), box.min().y(), box.max().x(), box.max().y()});
  }
  return result;
}

}  // namespace kinet
