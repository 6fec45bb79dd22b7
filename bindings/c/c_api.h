/* kinet's C interface, for C99 and for any C++. docs/embedding.md describes it.
 *
 * A function that can fail returns a status, and kinet_last_error() then has the message. One thread at a time may use
 * a model, and any thread may use weights.
 *
 * Every struct starts with its own size. Zero the struct, set `struct_size` to its sizeof, and then set the fields that
 * you need: 0 is each field's default. Later releases add fields only at the end.
 */
#ifndef KINET_C_API_H
#define KINET_C_API_H

#include <kinet/installation.h>
#include <stddef.h>
#include <stdint.h>

#define KINET_C_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Errors */

typedef int32_t kinet_status;
enum {
  KINET_OK = 0,
  KINET_ERROR = 1,       /* Any failure that has no status of its own, such as a bad file or a bad view. */
  KINET_USAGE_ERROR = 2, /* A null handle, or a setting that cannot be right. */
  KINET_OUT_OF_MEMORY = 3,
  KINET_NON_FINITE = 4, /* A result held NaN or infinity. */
  KINET_CANCELLED = 5
};

/* The message of this thread's last failure. It stays until the thread's next failure. */
KINET_C_API const char* kinet_last_error(void);
KINET_C_API const char* kinet_version(void);

/* Pixels */

enum {
  KINET_RGB = 0,
  KINET_BGR = 1,
  KINET_RGBA = 2,
  KINET_BGRA = 3,
  KINET_GREY = 4,
  KINET_GREY_ALPHA = 5,
  KINET_PLANAR_RGB = 6,
  KINET_NV12 = 7,
  KINET_P010 = 8,
  KINET_YUV420 = 9,
  KINET_YUV422 = 10,
  KINET_YUV444 = 11
};
enum { KINET_UINT8 = 0, KINET_UINT16 = 1, KINET_FLOAT16 = 2, KINET_FLOAT32 = 3 };
/* By size is BT.709 from 720 rows on, and BT.601 below that. */
enum { KINET_MATRIX_BY_SIZE = 0, KINET_BT601 = 1, KINET_BT709 = 2, KINET_BT2020 = 3, KINET_SMPTE240M = 4 };
enum { KINET_HOST = 0, KINET_CUDA = 1 };

/* The caller's pixels. kinet writes them only if they are an argument called `out`. */
typedef struct kinet_image {
  size_t struct_size;
  void* data[3];     /* The planes. One after the first that is null follows the plane before it. */
  int64_t stride[3]; /* In bytes, from one row to the next. 0 if there are no gaps. */
  void* stream;      /* With `has_stream`, the cudaStream_t in whose order the memory is used. */
  int32_t width;
  int32_t height;
  int32_t order; /* KINET_RGB and so on. */
  int32_t type;  /* KINET_UINT8 and so on. Floats run from 0 to 1. */
  int32_t bits;  /* The bits of a uint16 sample that are in use, if not all. */
  int32_t matrix;
  int32_t full_range;
  int32_t bottom_up;    /* The first row in memory is the picture's lowest. */
  int32_t pixel_stride; /* In bytes, if unused ones lie between the pixels, as in BGRX. */
  int32_t memory;       /* KINET_HOST or KINET_CUDA. */
  int32_t gpu;          /* For KINET_CUDA, the device's number. */
  int32_t has_stream;
} kinet_image;

/* The caller's memory for a flow: two floats for each pixel, x and then y. */
typedef struct kinet_flow {
  size_t struct_size;
  float* data;
  int64_t stride; /* This and the rest are as in kinet_image. */
  void* stream;
  int32_t width;
  int32_t height;
  int32_t memory;
  int32_t gpu;
  int32_t has_stream;
  int32_t reserved;
} kinet_flow;

/* Copies a picture into another order, type or memory. */
KINET_C_API kinet_status kinet_convert_pixels(const kinet_image* image, const kinet_image* out);

/* Fills in all of `image` but its `struct_size`, with pixels that kinet_image_free releases. */
KINET_C_API kinet_status kinet_read_image(const char* path, kinet_image* image);
KINET_C_API void kinet_image_free(kinet_image* image);
/* These two choose the file's format by its extension. The flow must be in the host's memory. */
KINET_C_API kinet_status kinet_write_image(const char* path, const kinet_image* image);
KINET_C_API kinet_status kinet_write_flow(const char* path, const kinet_flow* flow);

/* Weights. The models that are made from one handle share one copy on each device, and may outlive the handle. */

typedef struct kinet_weights kinet_weights;

KINET_C_API kinet_status kinet_weights_open(const char* path, kinet_weights** weights);
/* `model` is "ifrnet-s", "rpknet" or "neuflow". */
KINET_C_API kinet_status kinet_weights_bundled(const char* model, kinet_weights** weights);
/* The bytes of any weights file. They may be freed afterwards. */
KINET_C_API kinet_status kinet_weights_from_memory(const void* bytes, size_t count, kinet_weights** weights);
/* Null if `weights` is null. */
KINET_C_API const char* kinet_weights_model_name(const kinet_weights* weights);
/* Every function that frees accepts null. */
KINET_C_API void kinet_weights_free(kinet_weights* weights);

/* The options of a model. A null pointer in their place gives the defaults. */
typedef struct kinet_options {
  size_t struct_size;
  const char* device;          /* "cpu", "cuda", "cuda:N" or "auto". The default is the CPU. */
  const char* precision;       /* On a GPU: "fp32", "tf32", "fp16" or "bf16". */
  const char* const* settings; /* The model's settings: a name, its value, the next name, and null at the end. */
  /* The thread that makes a call also calls these, with `user`. */
  void (*notice)(void* user, const char* line);
  void (*progress)(void* user, double done);
  int (*should_stop)(void* user); /* If it is not 0, the call gives KINET_CANCELLED. */
  void* user;
  double scale; /* For interpolation and flow, as is `choose_scale`. */
  int32_t threads;
  int32_t no_graphs;
  int32_t widen_on_overflow;
  int32_t choose_scale;
  int32_t keep_still; /* For interpolation. */
  int32_t warm_start; /* For flow. */
} kinet_options;

/* Frame interpolation */

typedef struct kinet_interpolator kinet_interpolator;

KINET_C_API kinet_status kinet_interpolator_create(const kinet_weights* weights, const kinet_options* options,
                                                   kinet_interpolator** model);
KINET_C_API void kinet_interpolator_free(kinet_interpolator* model);
/* Does the set-up for frames of this size in advance. */
KINET_C_API kinet_status kinet_interpolator_prepare(kinet_interpolator* model, int32_t width, int32_t height);
/* The frame at `time`, from 0 at `first` to 1 at `last`. */
KINET_C_API kinet_status kinet_interpolate(kinet_interpolator* model, const kinet_image* first, const kinet_image* last,
                                           float time, const kinet_image* out);
/* The same for arrays of `count` images. */
KINET_C_API kinet_status kinet_interpolate_batch(kinet_interpolator* model, const kinet_image* first,
                                                 const kinet_image* last, size_t count, float time,
                                                 const kinet_image* out);

/* Optical flow */

typedef struct kinet_flow_estimator kinet_flow_estimator;

KINET_C_API kinet_status kinet_flow_estimator_create(const kinet_weights* weights, const kinet_options* options,
                                                     kinet_flow_estimator** model);
KINET_C_API void kinet_flow_estimator_free(kinet_flow_estimator* model);
KINET_C_API kinet_status kinet_flow_estimator_prepare(kinet_flow_estimator* model, int32_t width, int32_t height);
/* How far each pixel of `first` has moved in `last`. */
KINET_C_API kinet_status kinet_estimate_flow(kinet_flow_estimator* model, const kinet_image* first,
                                             const kinet_image* last, const kinet_flow* out);
KINET_C_API kinet_status kinet_estimate_flow_batch(kinet_flow_estimator* model, const kinet_image* first,
                                                   const kinet_image* last, size_t count, const kinet_flow* out);
/* The flow from the frame before to this one. `written` becomes 0 for a sequence's first frame, and 1 after it. */
KINET_C_API kinet_status kinet_flow_estimator_next(kinet_flow_estimator* model, const kinet_image* frame,
                                                   const kinet_flow* out, int32_t* written);
KINET_C_API kinet_status kinet_flow_estimator_reset(kinet_flow_estimator* model);

/* Tracking */

typedef struct kinet_tracker kinet_tracker;

typedef struct kinet_track {
  size_t struct_size;
  int32_t id;       /* From 1 in each video. */
  int32_t category; /* From 1. */
  float score;
  float left; /* In pixels, with pixel centres at whole numbers. */
  float top;
  float right;
  float bottom;
  int32_t coasting; /* It was not found in this frame, and the box is where it was last seen. */
} kinet_track;

KINET_C_API kinet_status kinet_tracker_create(const kinet_weights* weights, const kinet_options* options,
                                              kinet_tracker** model);
KINET_C_API void kinet_tracker_free(kinet_tracker* model);
KINET_C_API kinet_status kinet_tracker_prepare(kinet_tracker* model, int32_t width, int32_t height);
/* Finds the objects of the video's next frame, and sets `count` to their number. */
KINET_C_API kinet_status kinet_tracker_next(kinet_tracker* model, const kinet_image* frame, size_t* count);
/* The same, but only an object near one of another detector's boxes may start a track. */
KINET_C_API kinet_status kinet_tracker_next_with(kinet_tracker* model, const kinet_image* frame,
                                                 const kinet_track* detections, size_t detection_count, size_t* count);
/* Fills in one of the last frame's objects. Set the `struct_size` of `track` first. */
KINET_C_API kinet_status kinet_tracker_track(kinet_tracker* model, size_t index, kinet_track* track);
/* Null if the weights do not name that category. It lasts as long as the model. */
KINET_C_API const char* kinet_tracker_class_name(const kinet_tracker* model, int32_t category);
KINET_C_API kinet_status kinet_tracker_reset(kinet_tracker* model);

/* A video at another rate */

typedef struct kinet_video kinet_video;

typedef struct kinet_video_options {
  size_t struct_size;
  double input_fps; /* The input's usual rate. It must be set. */
  double factor;    /* So many frames for each of the input's. Without this, `fps` and `slow`, it is 2. */
  double fps;
  double slow;
  float scene_threshold;
  int32_t no_scene_cuts;
  int32_t drop_duplicates;
  int32_t plain;    /* Leaves `choose_scale` and `keep_still` as the model's options give them. */
  int32_t straight; /* Makes each frame from its two neighbours alone, as `plain` does, and so one frame sooner. */
} kinet_video_options;

KINET_C_API kinet_status kinet_video_create(const kinet_weights* weights, const kinet_video_options* video_options,
                                            const kinet_options* options, kinet_video** video);
KINET_C_API void kinet_video_free(kinet_video* video);
/* Copies the next frame. `time` is in seconds, or null for one period of `input_fps` after the frame before. */
KINET_C_API kinet_status kinet_video_push(kinet_video* video, const kinet_image* frame, const double* time);
/* Says that the input has ended. */
KINET_C_API kinet_status kinet_video_finish(kinet_video* video);
/* Writes the output's next frame and its time, and sets `written` to 1. If that is 0, push or finish comes next. */
KINET_C_API kinet_status kinet_video_pull(kinet_video* video, const kinet_image* out, double* time, int32_t* written);
KINET_C_API kinet_status kinet_video_reset(kinet_video* video);

#ifdef __cplusplus
}
#endif

#endif
