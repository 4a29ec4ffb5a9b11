"""Made-up clips, and how much they flicker."""

from fractions import Fraction

import av
import numpy as np
import skimage.data


def panning(count, step=(0, 2), size=(192, 256), photo=None):
    """`step` is in rows and columns a frame."""
    photo = skimage.data.coffee() // 5 * 4 if photo is None else photo
    (height, width), (down, across) = size, step
    photo = np.pad(
        photo, ((0, height + count * down), (0, width + count * across), (0, 0)), "symmetric"
    )
    return [photo[n * down :, n * across :][:height, :width].copy() for n in range(count)]


def lit(frames, period, phases, depth=0.13):
    """With bands across them. `phases` has one for each frame, or is the drift in radians."""
    phases = np.arange(len(frames)) * phases if np.isscalar(phases) else phases
    angles = np.arange(len(frames[0]), dtype=np.float32)[:, None, None] * (2 * np.pi / period)
    return [
        (frame * (1 + np.float32(depth) * np.sin(angles + float(phase))) + 0.5)
        .clip(0, 255)
        .astype(np.uint8)
        for frame, phase in zip(frames, phases, strict=True)
    ]


def row_means(frame):
    return frame.reshape(len(frame), -1).sum(1, np.int32) / frame[0].size


def swing(frames, clean):
    """In levels: the standard deviation over time of a row's error, averaged over the rows."""
    errors = [row_means(one) - row_means(other) for one, other in zip(frames, clean, strict=True)]
    return float(np.std(errors, 0).mean())


def write_clip(
    path, frames, *, codec="libx264", format="yuv420p", times=None, tags=None, more=None, **options
):
    """`times` are in 600ths of a second. `more` is given the container and the video track, and
    may add tracks and return their packets."""
    with path.open("wb") as file, av.open(file, "w", container_options=options) as output:
        settings = {"crf": "12", "preset": "fast", "x265-params": "log-level=none"}
        wanted = {"libx264": 2, "libx265": 3, "libvpx-vp9": 1}.get(codec, 0)
        video = output.add_stream(codec, 30, dict(list(settings.items())[:wanted]))
        context, tags = video.codec_context, {"colorspace": 1, "color_range": 1} | (tags or {})
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.time_base = format, Fraction(1, 600)
        for tag, value in tags.items():
            setattr(context, tag, value)
        others = (more and more(output, video)) or []
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24").reformat(
                format=format,
                dst_colorspace=tags["colorspace"],
                dst_color_range=tags["color_range"],
            )
            frame.pts = 20 * number if times is None else int(times[number])
            frame.time_base = context.time_base
            output.mux(video.encode(frame))
        output.mux([*video.encode(None), *others])
    return path


def sound(output, languages=("eng",), codec="aac"):
    """A track for each language, and their packets."""
    tracks, packets = [output.add_stream(codec, 48000, layout="mono") for _ in languages], []
    for pitch, (track, language) in enumerate(zip(tracks, languages, strict=True), 1):
        track.metadata["language"] = language
        tone = np.sin(np.arange(14400, dtype=np.float32) * pitch / 20)[None] / 4
        frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        frame.sample_rate, frame.pts = 48000, 0
        packets += [*track.encode(frame), *track.encode(None)]
    return packets


def read_frames(path):
    with path.open("rb") as file, av.open(file) as container:
        return list(container.decode(video=0))


def read_pixels(path):
    """As they are stored."""
    exact = av.video.reformatter.Interpolation
    flags = exact.BILINEAR | exact.ACCURATE_RND | exact.FULL_CHR_H_INT
    return [each.to_ndarray(format="rgb24", interpolation=flags) for each in read_frames(path)]
