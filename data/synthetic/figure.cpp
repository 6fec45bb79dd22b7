#include <kinet/data/synthetic/figure.h>

#include <algorithm>
#include <numbers>

namespace kinet {
namespace {

using Eigen::Vector2f;

constexpr float pi = std::numbers::pi_v<float>;

// It turns and scales a vector, as a product with this complex number does.
Eigen::Matrix2f product_with(const Vector2f& factor) {
  return (Eigen::Matrix2f() << factor.x(), -factor.y(), factor.y(), factor.x()).finished();
}

}  // namespace

Figure::Figure(Random& random, float height)
    : height_(height),
      pace_(std::min(random.uniform(0.15, 1.2), 150 / height)),
      facing_(std::sin(random.uniform(-pi / 2, pi / 2))),
      girth_(random.uniform(0.8, 1.4)),
      lean_(random.uniform(-0.1, 0.1)) {
  const float phase = random.uniform(0, 2 * pi);
  const float stride = random.uniform(0.3, 0.5);
  const bool walks = random.chance(0.65);
  for (int limb = 0; limb < 4; ++limb) {
    const bool is_leg = limb < 2;
    const float own = phase + (limb == 1 || limb == 2 ? pi : 0);
    // A knee bends backwards as its leg swings forwards.
    limbs_.at(limb) = {Swing{is_leg ? 0.1F : 0, is_leg ? stride : 0.7F * stride, own},
                       is_leg ? Swing{-0.3F, 1.3F * stride, own - 0.7F} : Swing{0.3F, stride, own}};
    if (walks) continue;
    for (Swing& swing : limbs_.at(limb))
      swing = {(is_leg ? 0.4F : 2) * random.uniform(-1, 1), random.uniform(0, 0.8), random.uniform(0, 2 * pi)};
  }
  if (!walks) facing_ = 1;
  const float speed = 0.37F * height * stride * pace_ * (walks ? 1 : random.uniform(-0.6, 0.6));
  velocity_ = speed * Vector2f(facing_, random.uniform(-0.25, 0.25));
}

std::vector<Figure::Bone> Figure::pose(float elapsed) const {
  const float turned = pace_ * elapsed;
  const float bounce = 0.012F * std::cos(2 * (limbs_[0][0].phase + turned));
  const Vector2f hips = elapsed * velocity_ - height_ * Vector2f(0, bounce);
  const Vector2f spine = height_ * Vector2f(lean_, -1);
  const float front = std::sqrt(1 - 0.9F * facing_ * facing_);
  std::vector<Bone> bones;
  const auto add_limb = [&](int limb) {
    const bool is_leg = limb < 2;
    const float side = (limb % 2 == 0 ? front : -front) * girth_ * height_;
    Vector2f joint = hips + (is_leg ? Vector2f(0.045F * side, 0) : Vector2f(0.29F * spine + Vector2f(0.1F * side, 0)));
    float width = is_leg ? 0.1F : 0.065F;
    Vector2f along = Vector2f::Zero();
    for (const Swing& swing : limbs_.at(limb)) {
      const float angle = swing.middle + swing.reach * std::sin(swing.phase + turned);
      along = (is_leg ? 0.24F : 0.17F) * height_ * Vector2f(facing_ * std::sin(angle), std::cos(angle));
      bones.push_back({joint, joint + along, width, is_leg ? trousers : shirt});
      joint += along;
      width *= 0.75F;
    }
    const Vector2f tip = is_leg ? Vector2f(facing_ * along.y(), 0.3F * along.y() - facing_ * along.x()) : along;
    bones.push_back({joint, joint + 0.3F * tip, 0.04F, is_leg ? trousers : skin});
  };
  for (const int limb : {3, 1, 0}) add_limb(limb);
  bones.push_back({hips + 0.35F * spine, hips + 0.45F * spine, 0.09F, skin});
  bones.push_back({hips + 0.02F * spine, hips + 0.28F * spine, 0.15F + 0.07F * front, shirt});
  add_limb(2);
  return bones;
}

std::vector<CollageLayer> Figure::layers(const std::array<CollageLayer, 3>& materials, const Vector2f& place,
                                         const Drift& ground) const {
  const std::array poses{pose(-0.5F), pose(0), pose(0.5F)};
  std::vector<CollageLayer> parts;
  for (size_t i = 0; i < poses[0].size(); ++i) {
    const auto centre = [&](int time) -> Vector2f { return (poses.at(time)[i].from + poses.at(time)[i].to) / 2; };
    const auto along = [&](int time) -> Vector2f { return poses.at(time)[i].to - poses.at(time)[i].from; };
    const Bone& bone = poses[1][i];
    CollageLayer& part = parts.emplace_back(materials.at(bone.material));
    const Vector2f halfway = (centre(0) + centre(2)) / 2;
    part.centre = place + halfway;
    part.to_texture.translate(halfway);
    part.drift.velocity = ground.velocity + centre(2) - centre(0);
    part.drift.swerve = ground.swerve + centre(1) - halfway;
    const Vector2f axis = (along(0) + along(2)) / 2;
    const float width = bone.width * girth_ * height_;
    // A bone that points at the camera is short, and must not spin.
    part.drift.strain = product_with(along(2) - along(0)) * product_with(axis).transpose() /
                        std::max(axis.squaredNorm(), (along(2) - along(0)).squaredNorm() + 1);
    part.outline.emplace(Eigen::Rotation2Df(std::atan2(axis.y(), axis.x())) *
                         Vector2f(0.65F * axis.norm() + width / 4, width / 2).asDiagonal().toDenseMatrix());
  }
  return parts;
}

}  // namespace kinet
