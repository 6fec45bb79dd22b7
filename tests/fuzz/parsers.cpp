#include <kinet/data/files/flag_file.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/codecs.h>
#include <kinet/data/formats/flow.h>
#include <kinet/data/formats/tensors/safetensors.h>
#include <kinet/data/formats/tensors/torch_container.h>
#include <kinet/data/formats/video/containers.h>
#include <kinet/data/sets/objects/labels.h>
#include <kinet/data/sets/objects/results.h>
#include <kinet/data/sets/objects/sequences.h>
#include <kinet/data/sets/sample_list.h>
#include <kinet/tests/fuzz/parsers.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

namespace kinet::testing {
namespace {

using Seeds = std::vector<std::string>;

// A file in memory, for the readers that take a path.
Path as_file(std::string_view bytes) {
  static const Path path = text("/proc/self/fd/", memfd_create("input", 0));
  OutputFile(path).write(bytes);
  return path;
}

Seeds files_in(const Path& folder, std::initializer_list<const char*> extensions) {
  Seeds seeds;
  for (const Path& file : list_folder(folder).files) {
    for (const char* extension : extensions) {
      if (extension_of(file) == extension && std::filesystem::file_size(file) < 20000) seeds.push_back(read_file(file));
    }
  }
  return seeds;
}

void read_checkpoint(std::string_view bytes) {
  decode_tensor_file(bytes);
  decode_tensor_file(bytes, Contents::optimizer);
}

// In the legacy stream no checksum keeps a change from the pickle and what is made of it.
Seeds legacy_checkpoints(const Path& vectors) {
  Seeds seeds;
  for (const std::string& file : files_in(vectors / "checkpoints", {".pth", ".ckpt"})) {
    if (file.starts_with('\x80')) seeds.push_back(file);
    if (!file.starts_with("PK") || file.find("PK\x05\x06") == std::string::npos) continue;
    torch::Zip zip(file, 1 << 20);
    for (const auto& member : zip.members()) {
      if (!member.first.ends_with("/data.pkl")) continue;
      seeds.push_back(text("\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.N.N.",
                           zip.read(std::string(member.first)), "]."));
    }
  }
  return seeds;
}

void read_y4m(std::string_view bytes) {
  const std::unique_ptr<VideoReader> video = open_video(as_file(text(y4m_mark, bytes)));
  while (const std::optional<VideoFrame> frame = video->read()) {
    if (frame->planes.numel() != video->format().frame_bytes()) throw std::logic_error("a frame has the wrong size");
  }
}

Seeds y4m_seeds(const Path& /*vectors*/) {
  return {" W3 H3 F30000:1001 Ip A1:1 C420mpeg2 XCOLORRANGE=FULL\nFRAME\n0123456789abcdefgFRAME\n0123456789abcdefg",
          " W1 H2 F25:1 C444p10\nFRAME Ip\n0123456789ab", " W2 H1 Cmono\nFRAME\n01", " W5 H1 C411\nFRAME\n012345678"};
}

void read_list(const Path& file) {
  const SampleList list(
      file, [](const SampleList::Fields& fields) { return fields.size() >= 3; }, "a triplet", "");
  for (int64_t i = 0; i < list.size(); ++i) list.resolve(list.fields(i)[2]);
}

// A folder with three pictures and their YOLO labels, for the readers that look around.
const Path& labelled_folder() {
  static const struct Folder {
    Path path = std::filesystem::temp_directory_path() / text("kinet-fuzz-", getpid());

    Folder() {
      make_folder(path / "images");
      make_folder(path / "labels");
      for (const char* name : {"1", "2", "5"}) {
        write_image(path / "images" / text(name, ".png"), Image({4, 3}));
        write_file(path / "labels" / text(name, ".txt"), {"0 0.5 0.5 0.2 0.2 1\n"});
      }
    }
    ~Folder() { std::filesystem::remove_all(path); }
  } folder;
  return folder.path;
}

// Puts the bytes into that folder while `read` runs.
void with_file(const Path& name, std::string_view bytes, const std::function<void(const Path&)>& read) {
  const Path file = labelled_folder() / name;
  const std::shared_ptr<void> remover(nullptr, [&](void*) { std::remove(file.c_str()); });
  std::ofstream(file) << bytes;
  read(file);
}

// The first byte picks the reader.
void read_labels(std::string_view bytes) {
  if (bytes.empty()) return;
  const Path file = as_file(bytes.substr(1));
  const Path pictures = labelled_folder() / "images";
  if (bytes[0] == 'k') open_sequences({{"video", file, pictures, BoxLayout::kitti}});
  if (bytes[0] == 'v') open_sequences({{"video", file, pictures, BoxLayout::visdrone}});
  if (bytes[0] == 'm') open_sequences({{"video", file, pictures}});
  if (bytes[0] == 'n') open_sequences({{"video", file, pictures, BoxLayout::mot, 0, {"cat", "dog"}}});
  ObjectSet set{.classes = {"cat", "dog"}, .videos = {{"video", {{"", 0}, {"", 1}, {"", 4}}}}};
  if (bytes[0] == 'e') read_results(set, file);
  if (bytes[0] == 'j') with_file("r.json", bytes.substr(1), [&](const Path& json) { read_results(set, json); });
  if (bytes[0] == 'r') read_mot_tracks(file);
  if (bytes[0] == 'l') read_list(file);
}

// Reads the parts of the folder, or of the file, by each format that takes it for its own.
void read_markup(const Path& name, std::string_view bytes, bool as_folder) {
  with_file(name, bytes, [&](const Path& file) {
    for (const auto find : markup_formats()) {
      const LabelParts parts = find(as_folder ? labelled_folder() : file);
      for (const auto& part : parts) arrange(part.second());
      if (!parts.empty()) return;
    }
  });
}

// No path may lead out of the folder.
void read_yolo(std::string_view bytes) {
  for (size_t i = 1; i < bytes.size(); ++i) {
    const bool follows_letter = i > 1 && std::isalpha(static_cast<unsigned char>(bytes[i - 1])) != 0;
    if (bytes[i] == '\\' || (bytes[i] == '/' && !follows_letter) || bytes.substr(i).starts_with("..")) return;
  }
  if (bytes.starts_with('y')) return read_markup("data.yaml", bytes.substr(1), true);
  if (bytes.starts_with('d')) return read_markup("obj.data", bytes.substr(1), true);
  read_markup("labels/2.txt", bytes, true);
}

Seeds yolo_seeds(const Path& /*vectors*/) {
  return {"ypath: .\ntrain: [images]\nval: x/images\nnames: {0: a, 1: 'b c'}\nkpt_shape: [1, 3]\n",
          "ytrain: images\nnames:\n- a\n", "dtrain = data/images\nnames = labels/1.txt\n",
          "0 0.5 0.5 0.1 0.2 7\n1 0.1 0.1 0.9 0.1 0.5 0.9\ncar 0,5 0,5 0,1 0,1 0.9\n"};
}

Seeds voc_seeds(const Path& /*vectors*/) {
  return {
      R"(<?xml version="1.0"?><annotation><filename>c:\1.png</filename><size><width>4</width><height>3</height></size>
      <object><name>a</name><difficult>1</difficult><trackid>2</trackid><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2.5</xmax>
      <ymax>3</ymax></bndbox><attributes><attribute><name>track_id</name><value>1</value></attribute></attributes></object>
      </annotation>)"};
}

Seeds cvat_seeds(const Path& /*vectors*/) {
  return {
      R"(<annotations><meta><task><size>3</size><start_frame>2</start_frame><frame_filter>step=2</frame_filter><labels>
      <label><name>a</name></label></labels></task><original_size><width>4</width><height>3</height></original_size></meta>
      <track label="a"><box frame="2" xtl="1" ytl="1" xbr="2" ybr="2" rotation="30"/><polygon frame="6" points="1,1;2,3;0,2"
      outside="1"/></track></annotations>)",
      R"(<annotations><meta><project><tasks><task/></tasks></project></meta><image name="1.png" subset="Train" width="4"
      height="3"><ellipse label="a" cx="1" cy="1" rx="1" ry="1"><attribute name="track_id">1</attribute></ellipse><mask
      label="b" left="0" top="0" width="1" height="1"/><points/></image></annotations>)"};
}

Seeds label_seeds(const Path& /*vectors*/) {
  return {"k0 -1 DontCare -1 -1 -10 2.5 3 40 50 -1\r\n1 0 Car 0 0 1.5 1 2 3 4\n",
          "m1,1,10,20,5,9,1,1,0.8\n2,1,10,20,5,9,0,7,1\n",
          "r1,1,10.5,20,5,9,-1,-1,-1,-1\n",
          "l\xEF\xBB\xBF\"a b.png\"\tb.png\tc.png\n\n# more\na,b,c,0.25\n",
          "nsep=;\nA title\nid;frame;x1;y1;x2;y2;label\n\"1\";2;1,5;2;3;4;dog\n;;;\n",
          "v1,0,1,2,3,4,0,0,0,0\n2,1,1,2,3,4,1,4,1,2\n",
          R"(j[[{"tracking_id": 1, "class": 2, "score": 0.5, "bbox": [1, 2, 3, 4]}], []])",
          "ecx,cy,w,h,class_id,class_name,tracker_id,frame\n5,5,2,2,0,dog,,1\n",
          "e0\t1\t1,5\t2\t3\t4\t\n",
          "lfirst;middle;last\na.png;b.png;c\\d.png;0,5\n"};
}

Seeds json_label_seeds(const Path& /*vectors*/) {
  return {
      R"({"images": [{"id": 1, "file_name": "a\\b", "video_id": 1, "frame_id": 1, "sensor_id": 1, "width": 3, "height": "2"}],
          "videos": [{"id": 1}], "categories": [{"id": 3, "name": "x"}], "annotations": [{"image_id": 1, "category_id": 3,
          "bbox": [1, 2, 3, 4], "iscrowd": 0, "track_id": 2, "segmentation": [[1]]}]})",
      R"({"images": [{"id": 1, "file_name": "a"}, {"id": 2, "file_name": "b"}], "categories": [{"id": 3}], "annotations": [
          {"image_id": 1, "category_id": 3, "bbox": [1, 2, 3, 4], "attributes": {"track_id": 0}},
          {"image_id": 2, "category_id": 3, "bbox": [1, 2, 3, 4], "attributes": {"track_id": 0}}]})",
      R"([{"data": {"image": "/x?d=a.jpg"}, "annotations": [{"was_cancelled": false, "result": [{"original_width": 8,
          "original_height": 6, "value": {"x": 1, "y": 2, "width": 3, "height": 4, "rotation": 9, "rectanglelabels": ["a"]}}]}]},
          {"image": "b.jpg", "label": [{"x": 1, "y": 2, "width": 3, "height": 4, "labels": ["b"], "original_width": 8,
          "original_height": 6}]}])"};
}

Seeds flag_seeds(const Path& /*vectors*/) {
  return {R"({"--lr": 2e-5, "steps": 1e3, "gpus": [2], "root": {"a": "b"}, "skip_bad": true, "val": null} // more)"};
}

void read_exif(std::string_view bytes) { upright(Image({3, 2}), exif_orientation(bytes)); }

Seeds exif_seeds(const Path& vectors) {
  using namespace std::string_literals;
  return {read_file(vectors / "images/exif_orientation6.jpg").substr(0, 120),
          "\x89PNG\r\n\x1A\n\0\0\0\x16"s + "eXIfII*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x08\0\0\0"s};
}

void read_flow_file(std::string_view bytes) { read_flow(as_file(bytes)); }

}  // namespace

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> own{
      {"pickle", read_checkpoint, legacy_checkpoints},
      {"containers", read_checkpoint,
       [](const Path& vectors) {
         return files_in(vectors / "checkpoints", {".pth", ".pt"});
       }},
      {"safetensors", [](std::string_view bytes) { decode_safetensors(bytes); },
       [](const Path& vectors) { return files_in(vectors / "checkpoints", {".safetensors"}); }},
      // PNG is left out: libpng decodes that.
      {"flow", [](std::string_view bytes) { read_flow_file(bytes.starts_with('\x89') ? "" : bytes); },
       [](const Path& vectors) {
         return files_in(vectors / "flow", {".flo", ".pfm"});
       }},
      {"npy", [](std::string_view bytes) { read_flow_file(bytes.starts_with('\x93') ? bytes : ""); },
       [](const Path& vectors) { return files_in(vectors / "flow", {".npy"}); }},
      {"y4m", read_y4m, y4m_seeds},
      {"exif", read_exif, exif_seeds},
      {"bmp", [](std::string_view bytes) { decode_bmp(bytes); },
       [](const Path& vectors) { return files_in(vectors / "images", {".bmp"}); }},
      {"labels", read_labels, label_seeds},
      {"json_labels", [](std::string_view bytes) { arrange(read_json_labels(as_file(bytes))); }, json_label_seeds},
      {"config", [](std::string_view bytes) { read_flag_file(as_file(bytes)); }, flag_seeds}};
  static const std::vector<Parser> all = [] {
    std::vector<Parser> found = own;
    use_markup_formats();
    if (markup_formats().empty()) return found;
    found.push_back({"yolo", read_yolo, yolo_seeds});
    found.push_back({"voc", [](std::string_view bytes) { read_markup("labels/1.xml", bytes, true); }, voc_seeds});
    found.push_back({"cvat", [](std::string_view bytes) { read_markup("task.xml", bytes, false); }, cvat_seeds});
    return found;
  }();
  return all;
}

}  // namespace kinet::testing
