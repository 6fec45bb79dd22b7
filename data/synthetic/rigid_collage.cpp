// How a `Collage` is composed when its things stand still and the camera moves evenly.
#include <kinet/data/synthetic/collage.h>

#include <algorithm>

namespace kinet {
namespace {

using Eigen::Vector2f;

/// A plane in the scene. Its nearness is the inverse of its depth, and about 1 for the nearest thing.
struct Plane {
  Vector2f centre;
  float nearness;
  Vector2f slope = Vector2f::Zero();  ///< Of the nearness, for each pixel.

  Plane around(const Vector2f& offset) const { return {centre + offset, nearness + slope.dot(offset), slope}; }
};

class Landscaper {
 public:
  Landscaper(Size size, Random& random, Swatches& swatches, Purpose purpose)
      : random_(random),
        swatches_(swatches),
        purpose_(purpose),
        frame_(Eigen::Vector2i(size.width, size.height).cast<float>()),
        span_(std::max(frame_.minCoeff(), 32.0F)) {
    const float speed = std::min(log_uniform(random_, 2, 32), span_ / 4);
    travel_ = random_vector(random_, speed / 2, speed);
    if (random_.chance(0.4)) travel_ = {std::copysign(travel_.norm(), travel_.x()), travel_.y() / 8};
    if (random_.chance(0.4)) approach_ = speed / span_ * random_.uniform(-0.3, 0.3);
    if (random_.chance(0.3)) roll_ = speed / span_ * random_.uniform(-0.2, 0.2);
    // A camera often turns to keep something in view.
    if (random_.chance(0.6)) turn_ = random_vector(random_, 0, speed / 3);
    if (random_.chance(0.4)) turn_ -= random_.uniform(0, 1) * travel_;
  }

  std::vector<CollageLayer> compose() {
    const Plane far = slanted({frame_ / 2, random_.uniform(0, 0.4)}, 0.2F / span_);
    add(material(0.2), far);
    if (random_.chance(0.35)) add_ground(far);
    const int64_t things = 2 + random_.below(std::min<int64_t>(static_cast<int64_t>(span_) / 22, 12));
    for (int64_t i = 0; i < things; ++i) {
      const float rank = (static_cast<float>(i) + random_.uniform(0, 1)) / static_cast<float>(things);
      const Plane plane = slanted({random_place(random_, frame_), std::lerp(far.nearness, 1.0F, rank)}, 0.4F / span_);
      const double kind = random_.unit();
      kind < 0.35 ? add_building(plane) : kind < 0.6 ? add_bush(plane) : add_thing(plane);
    }
    return std::move(layers_);
  }

 private:
  Plane slanted(Plane plane, float steepest) {
    plane.slope = random_vector(random_, 0, steepest);
    return plane;
  }

  CollageLayer material(double chance_of_windows) {
    CollageLayer layer(random_, swatches_, Eigen::Array4f::Ones(), purpose_);
    if (swatches_.has_photographs() && random_.chance(0.7)) layer.show(random_, swatches_.pick_photograph(random_));
    if (random_.chance(chance_of_windows)) layer.windows.emplace(random_);
    layer.softness = random_.uniform(1.1, 1.9);
    layer.brightening = 0;
    return layer;
  }

  CollageLayer& add(CollageLayer layer, const Plane& plane) {
    const Vector2f place = plane.centre - frame_ / 2;
    const Eigen::Matrix2f spin = (Eigen::Matrix2f() << 0, -roll_, roll_, 0).finished();
    const Vector2f parallax = travel_ + approach_ * place;
    layer.centre = plane.centre;
    layer.drift.velocity = turn_ + spin * place + plane.nearness * parallax;
    layer.drift.strain =
        spin + parallax * plane.slope.transpose() + plane.nearness * approach_ * Eigen::Matrix2f::Identity();
    return layers_.emplace_back(std::move(layer));
  }

  void add_ground(const Plane& far) {
    Plane ground = far.around({0, frame_.y() * random_.uniform(-0.4, 0.3)});
    const Vector2f down = Eigen::Rotation2Df(random_.uniform(-0.3, 0.3)) * Vector2f(0, 1);
    ground.slope += random_.uniform(0.2, 0.9) / span_ * down;
    add(material(0.15), ground).horizon.emplace(down, 0);
  }

  // Two walls that meet at a corner.
  void add_building(const Plane& corner) {
    const CollageLayer wall = material(0.7);
    const Eigen::Rotation2Df lean(random_.chance(0.8) ? random_.uniform(-0.15, 0.15) : random_.uniform(-2, 2));
    const float height = span_ * random_.uniform(0.1, 0.7);
    for (const float side : {-1.0F, 1.0F}) {
      const float width = side * span_ * log_uniform(random_, 0.03, 0.35);
      const float rise = width * random_.uniform(-0.5, 0.5);
      const Eigen::Matrix2f axes = lean * (Eigen::Matrix2f() << width, 0, rise, side * height).finished();
      Plane plane = corner;
      plane.slope -= side * corner.nearness * random_.uniform(0, 0.5) / span_ * (lean * Vector2f(1, 0));
      // They overlap, or what is behind would show through the seam.
      CollageLayer& layer = add(wall, plane.around(axes.col(0) - axes.col(0).normalized() / 2));
      layer.outline = Outline::parallelogram(axes);
      if (layer.windows) layer.windows->align(axes);
      layer.dim(random_.uniform(0.3, 1));
    }
  }

  // Leaves and twigs, each at a depth of its own.
  void add_bush(const Plane& middle) {
    const CollageLayer foliage = material(0);
    const float reach = span_ * random_.uniform(0.15, 0.5);
    const float leaf = log_uniform(random_, 3, 12);
    const float depth = random_.uniform(0.02, 0.35);
    const int64_t count =
        10 + random_.below(static_cast<int64_t>(std::min(2 * reach * reach / leaf / leaf, 90.0F)) + 1);
    for (int64_t i = 0; i < count; ++i) {
      Plane plane = middle.around(random_vector(random_, 0, reach));
      plane.nearness += depth * (static_cast<float>(i) / static_cast<float>(count) - 0.5F);
      CollageLayer& layer = add(foliage, plane);
      layer.to_texture.translate(plane.centre - middle.centre);
      layer.dim(random_.uniform(0.35, 1.15));
      const bool twig = random_.chance(0.12);
      const float radius = (twig ? reach : leaf) * random_.uniform(0.5, 1.2);
      layer.outline.emplace(random_, 0, radius, twig ? 0.4 / radius : 0.25, twig ? 2 / radius : 0.8);
    }
  }

  // A few move by themselves.
  void add_thing(const Plane& plane) {
    const float radius = span_ * random_.uniform(0.06, 0.5);
    CollageLayer& layer = add(material(0.1), plane);
    layer.cut_out(random_, radius);
    if (random_.chance(0.6)) return;
    Drift own(random_, travel_.norm(), radius);
    own.velocity += layer.drift.velocity;
    own.strain += layer.drift.strain;
    layer.drift = own;
  }

  Random& random_;
  Swatches& swatches_;
  Purpose purpose_;
  Vector2f frame_;
  float span_;
  Vector2f travel_;  // How these two move a point of nearness 1, in pixels and as a rate of growth.
  float approach_ = 0;
  Vector2f turn_ = Vector2f::Zero();  // How these two move all points alike, in pixels and in radians.
  float roll_ = 0;
  std::vector<CollageLayer> layers_;
};

}  // namespace

void Collage::compose_rigid(Random random, Swatches& swatches, Purpose purpose) {
  layers_ = Landscaper(size_, random, swatches, purpose).compose();
  if (random.chance(0.5)) noise_ = log_uniform(random, 0.5, 3);
  if (random.chance(0.4)) exposure_ = random.uniform(0.45, 1);
  if (random.chance(0.2)) defocus_ = random.uniform(0.03, 0.2);
}

}  // namespace kinet
