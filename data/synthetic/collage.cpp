#include <kinet/data/synthetic/collage.h>
#include <kinet/data/synthetic/figure.h>

#include <algorithm>

namespace kinet {
namespace {

using Eigen::Vector2f;

/// Makes the layers of a collage that has photographs.
class Composer {
 public:
  Composer(Size size, Random& random, Swatches& swatches, Purpose purpose)
      : random_(random),
        swatches_(swatches),
        for_flow_(purpose == Purpose::flow),
        frame_(Eigen::Vector2i(size.width, size.height).cast<float>()),
        span_(std::max(frame_.minCoeff(), 32.0F)),
        speed_(random.chance(0.35) ? log_uniform(random, for_flow_ ? 0.7 : 2, 12)
                                   : std::min(span_ / (for_flow_ ? 2.5F : 3), 128.0F) * random.uniform(0.08, 1)) {}

  float speed() const { return speed_; }

  std::vector<CollageLayer> compose() {
    if (random_.chance(for_flow_ ? 0.25 : 0.12)) {
      drive();
    } else {
      pan();
    }
    const size_t scenery = layers_.size();
    for (int64_t shapes = 1 + random_.below(std::min<int64_t>(2 + static_cast<int64_t>(span_) / 20, 12)); shapes > 0;
         --shapes)
      add_thing(scenery);
    if (!for_flow_ && random_.chance(0.4)) curve_paths();
    if (!for_flow_ && random_.chance(0.3)) {
      for (int64_t people = 1 + random_.below(3); people > 0; --people) add_figure();
    }
    if (!for_flow_ && random_.chance(0.15)) {
      for (int64_t balls = 1 + random_.below(3); balls > 0; --balls) add_ball();
    }
    if (random_.chance(0.04)) add_overlay();
    if (for_flow_ && random_.chance(0.04)) {
      for (CollageLayer& layer : layers_) {
        layer.drift = {};
        layer.brightening = 0;
      }
    }
    return std::move(layers_);
  }

 private:
  CollageLayer& add_layer() {
    CollageLayer& layer =
        layers_.emplace_back(random_, swatches_, Eigen::Array4f::Ones(), for_flow_ ? Purpose::flow : Purpose::frames);
    if (random_.chance(0.6)) layer.show(random_, swatches_.pick_photograph(random_));
    layer.centre = frame_ / 2;
    return layer;
  }

  void pan() {
    CollageLayer& background = add_layer();
    if (random_.chance(for_flow_ ? 0.12 : 0.25)) return;
    background.drift = Drift(random_, speed_ * log_uniform(random_, 0.15, 1), span_ / 2);
  }

  // The far background, a road, and perhaps walls. Each of the planes ends at a line through the point ahead.
  void drive() {
    Vector2f focus;
    focus.x() = frame_.x() * random_.uniform(-1, 1);
    focus.y() = frame_.y() * random_.uniform(-0.5, 0.2);
    const float reach = (focus.cwiseAbs() + frame_ / 2).norm();
    const float rate = std::min(1.8F * speed_ / reach, 0.5F) * (random_.chance(0.8) ? 1.0F : -1.0F);
    const float far = rate * random_.uniform(0, 0.3);
    const Vector2f shake = random_vector(random_, 0, speed_ / 5);
    add_layer().drift = Drift::approached(focus, far, Vector2f::Zero());
    for (const float angle : {0.0F, 3.14F, 1.57F}) {
      if (!random_.chance(angle == 1.57F ? 0.9 : 0.3)) continue;
      const Vector2f normal = Eigen::Rotation2Df(angle + random_.uniform(-0.25, 0.25)) * Vector2f(1, 0);
      const float depth = std::max(normal.cwiseAbs().dot(frame_ / 2) - normal.dot(focus), span_ / 2);
      const Vector2f slope = (rate - far) / depth * normal;
      CollageLayer& plane = add_layer();
      plane.horizon.emplace(normal, focus);
      plane.drift = Drift::approached(focus, far - slope.dot(focus), slope);
    }
    for (CollageLayer& layer : layers_) layer.drift.velocity += shake;
  }

  void add_thing(size_t scenery) {
    CollageLayer& layer = add_layer();
    const float radius = std::sqrt(log_uniform(random_, 4, 0.55 * span_) * random_.uniform(4, 0.55 * span_));
    layer.cut_out(random_, radius);
    layer.centre = random_place(random_, frame_);
    // A thing at rest differs from the scenery behind it only by parallax.
    const Vector2f place = layer.centre - frame_ / 2;
    const auto is_behind = [&](const CollageLayer& other) {
      return !other.horizon || other.horizon->signedDistance(place) > 0;
    };
    const Drift& camera =
        std::find_if(layers_.rend() - static_cast<ptrdiff_t>(scenery), layers_.rend(), is_behind)->drift;
    const bool at_rest = random_.chance(0.35);
    layer.drift = Drift(random_, at_rest ? speed_ / 12 : speed_, radius);
    const float parallax = random_.uniform(at_rest ? 0.8 : 0, at_rest ? 1.7 : 1);
    layer.drift.velocity += parallax * (camera.place(place, 0.5F) - camera.place(place, -0.5F));
    layer.drift.strain += parallax * camera.strain / 2;
    if (radius < 12 || radius > span_ / 3 || !random_.chance(0.35)) return;
    const CollageLayer body = layer;
    const bool jointed = random_.chance(0.5);
    for (int64_t parts = 2 + random_.below(5); parts > 0; --parts) {
      CollageLayer& part = layers_.emplace_back(body.part(random_, radius));
      if (!jointed) continue;
      const Drift swing(random_, speed_ / 3, radius / 2);
      part.drift.velocity += swing.velocity;
      part.drift.strain += swing.strain;
    }
  }

  // Clothes are mostly plain, and often dark.
  CollageLayer material() {
    CollageLayer cloth(random_, swatches_, Eigen::Array4f::Ones(), Purpose::frames);
    if (random_.chance(0.7)) cloth.contrast *= log_uniform(random_, 0.05, 0.6);
    if (random_.chance(0.45)) cloth.dim(random_.uniform(0.05, 0.4));
    cloth.softness = random_.uniform(1.3, 2.8);
    return cloth;
  }

  void add_figure() {
    const Figure figure(random_, span_ * log_uniform(random_, 0.3, 2));
    const std::array materials{material(), material(), material()};
    for (const CollageLayer& part : figure.layers(materials, random_place(random_, frame_), layers_[0].drift))
      layers_.push_back(part);
  }

  // A small thing that is much faster than the rest.
  void add_ball() {
    CollageLayer ball = material();
    const float radius = log_uniform(random_, 4, 20);
    ball.outline.emplace(random_, 0, radius, 0.6);
    ball.centre = random_place(random_, frame_);
    ball.drift = Drift(random_, std::min(span_ / 3, 5 * radius), radius);
    ball.drift.velocity += layers_[0].drift.velocity;
    layers_.push_back(ball);
  }

  // An interpolator cannot see this in two frames. It learns to be no sharper than it can be sure of.
  void curve_paths() {
    const float share = random_.uniform(0.02, 0.15);
    const Vector2f shake = random_vector(random_, 0, share * (layers_[0].drift.velocity.norm() + 1));
    for (CollageLayer& layer : layers_)
      layer.drift.swerve =
          layer.outline ? Vector2f(shake + random_vector(random_, 0, share * layer.drift.velocity.norm())) : shake;
  }

  // Strokes that stay where they are, as subtitles do.
  void add_overlay() {
    CollageLayer stroke(random_, swatches_, Eigen::Array4f::Ones(), Purpose::frames);
    stroke.colour.setConstant(random_.chance(0.7) ? 1 : 0);
    stroke.contrast.setZero();
    stroke.brightening = 0;
    stroke.centre = frame_ / 2 + random_vector(random_, 0, span_ / 2);
    for (int64_t strokes = 4 + random_.below(12); strokes > 0; --strokes) {
      stroke.outline.emplace(random_, 0, 7, 0.1, 0.3);
      stroke.centre.x() += random_.uniform(1, 8);
      layers_.push_back(stroke);
    }
  }

  Random& random_;
  Swatches& swatches_;
  bool for_flow_;
  Vector2f frame_;
  float span_;
  float speed_;
  std::vector<CollageLayer> layers_;
};

}  // namespace

Collage::Collage(Size size, Random random, Swatches& swatches, Purpose purpose) : size_(size), grain_(random.fork(0)) {
  if (swatches.has_photographs()) {
    compose_photographed(random.fork(1), swatches, purpose);
  } else {
    compose_drawn(random.fork(1), swatches, purpose);
  }
}

void Collage::compose_drawn(Random random, Swatches& swatches, Purpose purpose) {
  const Eigen::Vector2f frame = Eigen::Vector2i(size_.width, size_.height).cast<float>();
  const float span = std::max(frame.minCoeff(), 32.0F);
  const float speed = std::min(span / 3, 96.0F) * random.uniform(0.04, 1);
  Eigen::Array4f palette;
  for (float& channel : palette) channel = random.uniform(0.85, 1.15);

  CollageLayer background(random, swatches, palette, purpose);
  background.centre = frame / 2;
  const float camera_speed = purpose == Purpose::flow ? speed * log_uniform(random, 0.08, 1) : speed;
  if (random.chance(0.9)) background.drift = Drift(random, camera_speed * random.uniform(0.5, 1), span / 2);
  layers_.push_back(background);
  for (int64_t shapes = 1 + random.below(2 + static_cast<int64_t>(span) / 20); shapes > 0; --shapes) {
    CollageLayer& layer = layers_.emplace_back(random, swatches, palette, purpose);
    const float radius = std::sqrt(log_uniform(random, 4, 0.55 * span) * random.uniform(4, 0.55 * span));
    layer.cut_out(random, radius);
    layer.centre = random_place(random, frame);
    // A thing at rest differs from the background only by parallax.
    const bool at_rest = random.chance(0.35);
    layer.drift = Drift(random, at_rest ? speed / 8 : speed, radius);
    const Drift& camera = background.drift;
    const float parallax = random.uniform(at_rest ? 0.8 : 0, at_rest ? 1.5 : 1);
    layer.drift.velocity += parallax * (camera.velocity + camera.strain * (layer.centre - background.centre));
    layer.drift.strain += parallax * camera.strain / 2;
    if (purpose != Purpose::flow || radius < 16 || radius > span / 3 || !random.chance(0.4)) continue;
    const CollageLayer body = layer;
    for (int64_t parts = 2 + random.below(6); parts > 0; --parts) layers_.push_back(body.part(random, radius));
  }
  if (random.chance(0.6)) noise_ = log_uniform(random, 0.4, 3.5);
  if (purpose == Purpose::flow && random.chance(0.5)) exposure_ = random.uniform(0.25, 1);
}

std::vector<Eigen::Array4f> Collage::expose(float time) const {
  const int64_t width = size_.width;
  std::vector<Eigen::Array4f> total(width * size_.height, Eigen::Array4f::Zero());
  std::vector<Eigen::Array4f> canvas = total;
  const auto count = static_cast<float>(instants_);
  for (int instant = 0; instant < instants_; ++instant) {
    const float offset = shutter_ * ((static_cast<float>(instant) + 0.5F) / count - 0.5F);
    for (const CollageLayer& layer : layers_) layer.paint(size_, time + offset, canvas);
    for (size_t i = 0; i < total.size(); ++i) total[i] += canvas[i] / count;
  }
  for (const int64_t step : {int64_t{1}, width}) {
    if (defocus_ == 0) break;
    canvas = total;
    for (int64_t i = 0; i < std::ssize(total) - step; ++i) {
      if (step == 1 && i % width == width - 1) continue;
      const Eigen::Array4f passed = defocus_ * (canvas[i + step] - canvas[i]);
      total[i] += passed;
      total[i + step] -= passed;
    }
  }
  return total;
}

Image Collage::draw(float time) const {
  Image image(size_);
  uint8_t* level = image.data();
  Random grain = grain_.fork(time == 0 ? 0 : 1);
  const float noise = time == 0 || time == 1 ? noise_ : 0;
  for (const Eigen::Array4f& pixel : expose(time)) {
    const double shared = grain.unit() - grain.unit();
    for (int c = 0; c < 3; ++c) {
      const auto error = static_cast<float>(2 * shared + 2 * grain.unit() - 1);  // Its variance is 1.
      *level++ =
          static_cast<uint8_t>(std::lrint(std::clamp(exposure_ * (255 * pixel[c] + noise * error), 0.0F, 255.0F)));
    }
  }
  return image;
}

FlowField Collage::flow(float from, float to) const {
  FlowField field(size_);
  for (const CollageLayer& layer : layers_) layer.write_flow(from, to, field);
  return field;
}

void Collage::compose_photographed(Random random, Swatches& swatches, Purpose purpose) {
  Composer composer(size_, random, swatches, purpose);
  layers_ = composer.compose();
  if (random.chance(0.6)) noise_ = log_uniform(random, 0.4, 3.5);
  if (random.chance(0.3)) exposure_ = random.uniform(purpose == Purpose::flow ? 0.3 : 0.6, 1);
  if (random.chance(0.15)) defocus_ = random.uniform(0.05, 0.3);
  if (composer.speed() < 4 || !random.chance(0.2)) return;
  instants_ = 4;
  shutter_ = std::min(random.uniform(0.1, 0.5), 10 / composer.speed());
}

}  // namespace kinet
