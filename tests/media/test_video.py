"""Clips through made-up changes, so that each result is known."""

import signal
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

from edge import Restorer
from edge.core.errors import UsageError
from edge.core.quality import psnr
from edge.media.video.restoring import restore_clip
from edge.restore import restore
from edge.tasks import TRAINED_TASKS
from tests.clips import lit, panning, read_frames, read_pixels, sound, swing, write_clip
from tests.support import ROOT, edge

FRAMES = panning(9, size=(64, 96))
LIFT = np.uint8([4, 10, 16])
TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
HLG = {"colorspace": 9, "color_primaries": 9, "color_trc": 18}


def lifting(frames):
    return (frame + LIFT for frame in frames)


def changed(path, change=lifting):
    return restore_clip(path, change, path.parent / "out" / path.name)


def described(path):
    """All that must be kept."""
    with path.open("rb") as file, av.open(file) as container:
        packets = [each for each in container.demux() if each.size and each.stream.type != "video"]
        tracks = [
            (each.type, each.language, each.disposition, each.name) for each in container.streams
        ]
        video = container.streams.video[0]
        return {
            "tracks": tracks,
            "packets": sorted((each.stream_index, each.pts, bytes(each)) for each in packets),
            "frames": [
                (each.time, each.rotation, each.format.name, *(getattr(each, tag) for tag in TAGS))
                for each in read_frames(path)
            ],
            "length": round(container.duration / av.time_base, 2),
            "aspect": video.sample_aspect_ratio,
            "tags": {key: value for key, value in container.metadata.items() if "." in key},
            "brand": container.metadata.get("major_brand", "")[:2] == "qt",
        }


def as_a_phone(output, video):
    video.set_display_rotation(-90)
    output.metadata["com.apple.quicktime.model"] = "Phone ü"
    return sound(output, ("eng", "fra"))


def with_telemetry(output, video):
    track, packet = output.add_data_stream("bin_data"), av.Packet(b"DEVC" + bytes(12))
    track.time_base = packet.time_base = video.codec_context.time_base
    packet.stream, packet.pts, packet.dts, packet.duration = track, 0, 0, 180
    return [packet]


UNEVEN = [0, 20, 41, 60, 121, 140, 150, 171, 190]
KINDS = {
    "portrait: with two languages.mp4": {"more": as_a_phone, "movflags": "use_metadata_tags"},
    "a variable rate.mp4": {"times": UNEVEN},
    "trimmed by an edit list.mov": {"times": np.arange(-3, 6) * 20, "more": as_a_phone},
    "starting late.mp4": {"times": np.arange(7, 16) * 20 + 1, "movie_timescale": "600"},
    "full range.mp4": {"tags": {"color_range": 2, "colorspace": 5, "color_primaries": 5}},
    "wide pixels.mp4": {"tags": {"sample_aspect_ratio": 2}},
    "fragments.mp4": {"movflags": "frag_keyframe+empty_moov"},
    "HLG.mov": {"codec": "libx265", "format": "yuv420p10le", "tags": HLG},
    "ProRes.mov": {"codec": "prores_ks", "format": "yuv422p10le"},
    "H.264.mkv": {"more": lambda output, _: sound(output, codec="flac")},
    "VP9.webm": {"codec": "libvpx-vp9", "times": UNEVEN},
}


@pytest.mark.parametrize("name", KINDS)
def test_a_clip_gets_the_correction_and_keeps_all_else(name, tmp_path):
    path = write_clip(tmp_path / name, FRAMES, **KINDS[name])
    saved, left_out, _ = changed(path)
    assert (described(saved), left_out) == (described(path), [])
    got, wanted = np.array(read_pixels(saved)), np.array(read_pixels(path)) + LIFT
    assert psnr(got, wanted) > 37
    half_a_step = 1.06  # of 8-bit Cb, in blue
    np.testing.assert_allclose(got.mean((0, 1, 2)), wanted.mean((0, 1, 2)), atol=half_a_step)
    assert 0.5 < saved.stat().st_size / path.stat().st_size < 2


def test_ten_bits_survive_models_that_see_eight(tmp_path):
    def lifting_a_corner(frames):
        return (np.where(np.arange(96)[:, None] < 16, frame + LIFT, frame) for frame in frames)

    path = write_clip(tmp_path / "a.mkv", FRAMES, codec="ffv1", format="yuv444p10le")
    before, after = (
        np.array([np.frombuffer(x.planes[0], "<u2").reshape(64, -1) for x in read_frames(each)])
        for each in (path, changed(path, lifting_a_corner).path)
    )
    assert (before % 4).any()
    np.testing.assert_array_equal(after[..., 16:96], before[..., 16:96])
    assert (after[..., :16] > before[..., :16] + 20).all()


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_the_models_see_frames_as_a_player_shows_them(degrees, is_mirrored, tmp_path):
    def turning(_, video):
        video.set_display_rotation(degrees, hflip=is_mirrored)

    path = write_clip(tmp_path / "a.mp4", FRAMES[:1], more=turning)
    shown = np.rot90(read_pixels(path)[0], degrees // 90)[:, :: -1 if is_mirrored else 1]
    saved, _, (seen, _) = changed(path)
    assert psnr(seen, shown) > 50
    assert psnr(read_pixels(saved)[0], read_pixels(path)[0] + LIFT) > 35


@pytest.mark.parametrize(
    ("name", "codec", "size", "scale"),
    [
        ("a.mp4", "libx264", (64, 96), 2),
        ("a.webm", "libvpx-vp9", (33, 47), 3),
        ("a.mp4", "mpeg4", (33, 47), 1),
    ],
)
def test_frames_may_be_enlarged_and_of_odd_sizes(name, codec, size, scale, tmp_path):
    def enlarging(frames):
        for frame in frames:
            large = Image.fromarray(frame).resize((size[1] * scale, size[0] * scale))
            yield np.array(large) + LIFT

    path = write_clip(tmp_path / name, panning(4, size=size), codec=codec)
    wanted = np.array(list(enlarging(read_pixels(path))))
    assert psnr(np.array(read_pixels(changed(path, enlarging).path)), wanted) > 35


def test_a_clip_that_needs_no_work_is_copied(tmp_path):
    path = write_clip(tmp_path / "a.mp4", FRAMES)
    assert changed(path, iter).path.read_bytes() == path.read_bytes()


def test_a_track_that_cannot_be_copied_is_named_and_lost_sound_is_refused(tmp_path):
    path = write_clip(tmp_path / "a.mp4", FRAMES, more=with_telemetry)
    assert described(changed(path).path) == described(path)
    path.write_bytes(path.read_bytes().replace(b"gpmd", b"mebx"))
    assert changed(path).left_out == ["its data track 1"]
    pcm = write_clip(path.with_suffix(".mov"), FRAMES, more=lambda to, _: sound(to, codec="alac"))
    pcm.write_bytes(pcm.read_bytes().replace(b"alac", b"wxyz"))
    with pytest.raises(UsageError, match="sound that cannot be copied"):
        changed(pcm)


def spoilt(content):
    end = content.index(b"moov") - 4
    return content[: end - 300] + b"\xff" * 290 + content[end - 10 :]


@pytest.mark.parametrize(
    ("name", "options", "harm", "message"),
    [
        ("a.mp4", {}, lambda content: content[:-2000], "its index is missing"),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}, lambda x: x[:-500], "is cut off"),
        ("a.mkv", {"times": np.arange(9) * 400}, lambda content: content[:-700], "is cut off"),
        ("a.mp4", {}, spoilt, "cannot be decoded"),
        ("a.mp4", {}, lambda _: b"#EXTM3U\n#EXTINF:1,\nb.mp4\n", "is not an MP4"),
        ("a.mp4", {}, lambda _: b"", "is not an MP4"),
        ("a.avi", {"codec": "mpeg4"}, bytes, "is not an MP4"),
        ("a.mp4", {"format": "yuv420p10le", "tags": HLG | {"color_trc": 16}}, bytes, "HDR10"),
        ("a.mp4", {"tags": {"flags": av.codec.context.Flags.interlaced_dct}}, bytes, "interlaced"),
        ("a.mov", {"codec": "png", "format": "rgb24"}, bytes, "not as YUV"),
    ],
)
def test_a_clip_that_cannot_be_kept_is_refused_by_name(name, options, harm, message, tmp_path):
    path = write_clip(tmp_path / name, FRAMES, **options)
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(UsageError, match=message):
        changed(path)
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_file(stop, tmp_path):
    path = write_clip(tmp_path / "a.mp4", FRAMES)
    script = f"""if True:
        import pathlib, signal, edge.media.video.restoring as video
        def stopping(frames):
            for number, frame in enumerate(frames):
                if number == 7:
                    signal.raise_signal({int(stop)})
                yield frame // 2
        signal.signal(signal.SIGINT, signal.default_int_handler)
        video.restore_clip(pathlib.Path({str(path)!r}), stopping, pathlib.Path({str(path)!r}))"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (-stop, [path])


def test_the_command_takes_clips_among_photos(tmp_path):
    (folder := tmp_path / "in").mkdir()
    clean = panning(12)
    path = write_clip(folder / "lamp.MOV", lit(clean, 89, 2.09), more=as_a_phone)
    (folder / "cut.mp4").write_bytes(path.read_bytes()[:999])
    Image.fromarray(clean[0]).save(folder / "photo.png")
    done = edge("restore", "in", "--out", "out", "--task", "flicker", "--compare", cwd=tmp_path)
    assert (done.returncode, done.stdout.split()[:2]) == (2, ["out/lamp.MOV", "out/photo.png"])
    assert done.stderr.splitlines()[1:] == ["Error: 1 of 3 files were not restored."]
    assert (
        swing(read_pixels(tmp_path / "out/lamp.MOV"), clean) < swing(read_pixels(path), clean) / 5
    )
    assert Image.open(tmp_path / "out/lamp-compare.jpg").size == (384, 256)


@pytest.mark.slow
@pytest.mark.parametrize("task", TRAINED_TASKS)
def test_every_task_gives_frames_like_its_photos(task, tmp_path):
    path = write_clip(tmp_path / "a.mp4", lit(FRAMES[:2], 5, 0, 0.08))
    (saved,) = restore(path, tmp_path / "out", task=task).written
    assert psnr(read_pixels(saved)[0], Restorer(task=task)(read_pixels(path)[0])) > 34
