"""Arrays in a GPU's memory. The build runs this on emulated GPUs, whose memory the host cannot touch."""

import unittest

import kinet
import numpy as np
from kinet import _native
from support import FIRST, LAST, Case


class Foreign:
    """An array of some other library on a GPU, which notes the streams that it is asked for."""

    def __init__(self, array):
        self.array = array
        self.streams = []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream)


from_dlpack = Foreign


def upload(image, gpu):
    array = Foreign(_native.gpu_array(list(image.shape), image.dtype.name, gpu, [0, 1, 2]))
    kinet.convert_pixels(image, array)
    array.streams.clear()
    return array


def download(array, like):
    image = np.empty_like(like)
    kinet.convert_pixels(array, image)
    return image


class Gpu(Case):
    def test_a_result_stays_on_its_gpu_in_the_callers_library(self):
        model = kinet.Interpolator(device="cuda:1")
        first, last = upload(FIRST, 1), upload(LAST, 1)
        made = model(first, last)
        self.assertIsInstance(made, Foreign)
        self.assertEqual((made.__dlpack_device__(), first.streams), ((2, 1), [1, 1]))
        self.same(download(made, FIRST), model(FIRST, LAST))
        self.assertLessEqual(
            np.abs(download(made, FIRST).astype(int) - kinet.Interpolator(device="cpu")(FIRST, LAST)).max(), 1
        )

    def test_each_frame_of_a_video_waits_for_the_callers_stream_before_it_reuses_memory(self):
        frames = [upload(FIRST, 1), upload(LAST, 1)]
        waits = 0
        for _ in kinet.VideoInterpolator(input_fps=1, factor=3, device="cuda:1")(frames):
            before, waits = waits, sum(len(frame.streams) for frame in frames)
            self.assertGreater(waits, before)
        self.assertGreaterEqual(waits, 6)

    def test_a_flow_stays_there_too(self):
        model = kinet.FlowEstimator(device="cuda:1", precision="fp32")
        expected = model(FIRST, LAST)
        self.same(download(model(upload(FIRST, 1), LAST), expected), expected)

    def test_memory_of_another_device_is_named(self):
        for device in ("cpu", "cuda:0"):
            with self.refused("the last frame is on cuda:1", f"the model is on {device}"):
                kinet.Interpolator(device=device)(FIRST, upload(LAST, 1))


if __name__ == "__main__":
    unittest.main()
