// libjpeg-turbo is also the decoder of Pillow and OpenCV, so a model sees the pixels that it would see in PyTorch.
#include <kinet/data/formats/codecs.h>

#include <cstdio>

// These need <cstdio> first.
#include <jpeglib.h>

#include <jerror.h>

namespace kinet {
namespace {

std::string last_message(j_common_ptr state) {
  char message[JMSG_LENGTH_MAX];
  state->err->format_message(state, message);
  return message;
}

/// A `jpeg_decompress_struct` or a `jpeg_compress_struct` that throws and never prints.
template <class State>
struct Jpeg : State {
  jpeg_error_mgr errors{};

  Jpeg() : State{} {
    this->err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr state) {
      if (state->is_decompressor) fail_to_decode(last_message(state));
      fail("cannot encode the picture as JPEG (", last_message(state), "). Use .png.");
    };
    // After these two warnings, libjpeg would make up pixels.
    errors.emit_message = [](j_common_ptr state, int /*level*/) {
      if (state->err->msg_code == JWRN_JPEG_EOF) fail_as_truncated();
      if (state->err->msg_code == JWRN_HUFF_BAD_CODE) fail_to_decode(last_message(state));
    };
  }
  ~Jpeg() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }
  Jpeg(const Jpeg&) = delete;
  Jpeg& operator=(const Jpeg&) = delete;
};

// JPEG files hold their inks inverted, as Photoshop writes them.
Image cmyk_to_rgb(const Image& inks) {
  Image rgb(inks.size());
  for (int64_t i = 0; i < static_cast<int64_t>(rgb.byte_count()); ++i)
    rgb.set_level(i, (inks.level(i / 3 * 4 + i % 3) * inks.level(i / 3 * 4 + 3) + 127) / 255);
  return rgb;
}

}  // namespace

Image decode_jpeg(std::string_view bytes) {
  Jpeg<jpeg_decompress_struct> jpeg;
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&jpeg, TRUE);
  require_plausible_size(jpeg.image_width, jpeg.image_height, bytes);
  if (jpeg.out_color_space == JCS_UNKNOWN) fail_to_decode("its colours are not grey, RGB or CMYK");
  jpeg_start_decompress(&jpeg);
  Image image({static_cast<int>(jpeg.output_width), static_cast<int>(jpeg.output_height)}, jpeg.output_components);
  while (jpeg.output_scanline < jpeg.output_height) {
    JSAMPROW row = image.data() + image.byte_count() / jpeg.output_height * jpeg.output_scanline;
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_decompress(&jpeg);
  if (jpeg.out_color_space == JCS_CMYK) return cmyk_to_rgb(image);
  return image;
}

std::string encode_jpeg(const Image& rgb8) {
  struct Output : jpeg_destination_mgr {
    std::string bytes;
  } output{};
  const auto grow = [](j_compress_ptr state) -> boolean {
    auto& to = *static_cast<Output*>(state->dest);
    const size_t used = to.bytes.size();
    to.bytes.resize(2 * used + 4096);
    to.next_output_byte = reinterpret_cast<JOCTET*>(to.bytes.data()) + used;
    to.free_in_buffer = to.bytes.size() - used;
    return TRUE;
  };
  output.empty_output_buffer = grow;
  output.init_destination = [](j_compress_ptr state) { state->dest->empty_output_buffer(state); };
  output.term_destination = [](j_compress_ptr /*state*/) {};

  Jpeg<jpeg_compress_struct> jpeg;
  jpeg_create_compress(&jpeg);
  jpeg.dest = &output;
  jpeg.image_width = rgb8.size().width;
  jpeg.image_height = rgb8.size().height;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 95, TRUE);
  jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;  // 4:4:4
  jpeg_start_compress(&jpeg, TRUE);
  while (jpeg.next_scanline < jpeg.image_height) {
    auto* row = const_cast<JSAMPROW>(rgb8.data()) + rgb8.byte_count() / jpeg.image_height * jpeg.next_scanline;
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  output.bytes.resize(output.bytes.size() - output.free_in_buffer);
  return std::move(output.bytes);
}

}  // namespace kinet
