package edge.restore

import kotlin.math.PI
import kotlin.math.cos
import kotlin.math.max
import kotlin.math.min

/** Pictures of any size through a model of one size, a band of tiles at a time. */
internal class Tiler(private val manifest: Manifest) {
    /** A tile starts at `start`. In the result, it fades in from `fadeAt` by the weights of `ramp`. */
    private class Span(val start: Int, val fadeAt: Int, val ramp: FloatArray)

    private val input = manifest.own.input
    private val scale = manifest.scale
    private val tile = ByteArray(input.size)

    // RGB rows, kept between calls: a band, its result, and what the band above left to fade from.
    private var given = ByteArray(0)
    private var restored = ByteArray(0)
    private var under = ByteArray(0)

    fun count(width: Int, height: Int) = spans(width, input.width).size * spans(height, input.height).size

    /** `result` may be `picture` itself: no row is written before its last reading. */
    fun restore(picture: Picture, result: Canvas, model: (ByteArray) -> ByteArray) {
        val columns = spans(picture.width, input.width)
        val rows = spans(picture.height, input.height)
        val padded = columns.last().start + input.width
        val stride = 3 * padded * scale
        given = atLeast(given, 3 * padded * input.height)
        restored = atLeast(restored, stride * input.height * scale)
        under = atLeast(under, stride * manifest.overlap * scale)
        val row = IntArray(result.width)
        readBand(picture, 0, padded)
        for ((index, band) in rows.withIndex()) {
            for (column in columns) lay(model(cut(column.start, padded)), column, stride)
            fun offsetOf(y: Int) = (y - band.start * scale) * stride
            for ((line, weight) in band.ramp.withIndex()) {
                fade(under, line * stride, offsetOf(band.fadeAt + line), stride, weight)
            }
            val next = rows.getOrNull(index + 1)
            if (next != null) {
                readBand(picture, next.start, padded)
                System.arraycopy(restored, offsetOf(next.fadeAt), under, 0, next.ramp.size * stride)
            }
            for (y in band.fadeAt until min(next?.fadeAt ?: result.height, result.height)) {
                pack(offsetOf(y), row)
                result.write(y, row)
            }
        }
    }

    private fun atLeast(buffer: ByteArray, size: Int) = if (buffer.size >= size) buffer else ByteArray(size)

    private fun readBand(picture: Picture, top: Int, padded: Int) {
        val row = IntArray(padded)
        for (y in 0 until input.height) {
            picture.read(reflected(top + y, picture.height), row)
            for (x in picture.width until padded) row[x] = row[reflected(x, picture.width)]
            given.setColours(3 * y * padded, row)
        }
    }

    private fun pack(start: Int, row: IntArray) {
        for (x in row.indices) row[x] = restored.colourAt(start + 3 * x)
    }

    private fun cut(left: Int, padded: Int): ByteArray {
        val length = 3 * input.width
        for (y in 0 until input.height) {
            System.arraycopy(given, 3 * (y * padded + left), tile, y * length, length)
        }
        return tile
    }

    /** Only the ramp is blended, and the rest of each row is copied. */
    private fun lay(piece: ByteArray, column: Span, stride: Int) {
        val length = 3 * input.width * scale
        val skipped = 3 * (column.fadeAt - column.start * scale)
        for (y in 0 until input.height * scale) {
            var from = y * length + skipped
            var to = y * stride + 3 * column.fadeAt
            for (weight in column.ramp) repeat(3) {
                restored[to] = blend(restored[to], piece[from++], weight)
                to++
            }
            System.arraycopy(piece, from, restored, to, (y + 1) * length - from)
        }
    }

    private fun fade(old: ByteArray, from: Int, to: Int, length: Int, weight: Float) {
        for (at in 0 until length) restored[to + at] = blend(old[from + at], restored[to + at], weight)
    }

    private fun blend(old: Byte, new: Byte, weight: Float) =
        roundedToEven(old.level + (new.level - old.level) * weight).toByte()

    /** The last tile ends at the picture's edge. Each fades in, midway through what it shares. */
    private fun spans(length: Int, side: Int): List<Span> {
        val step = side - manifest.overlap
        val grid = if (step >= manifest.alignment) manifest.alignment else 1
        val last = ceilDiv(max(length - side, 0), grid) * grid
        val starts = (0 until last step step / grid * grid) + last
        val overlap = manifest.overlap * scale
        return starts.mapIndexed { index, start ->
            val shared = if (index == 0) 0 else (starts[index - 1] + side - start) * scale
            val steps = min(shared, overlap)
            val ramp = FloatArray(steps) { (1 - cos((PI * it / max(steps - 1, 1)).toFloat())) / 2 }
            Span(start, start * scale + max(shared - overlap, 0) / 2, ramp)
        }
    }
}

/** As NumPy rounds. From 2^23 up a float holds only whole numbers, so its low bits are the answer. */
internal fun roundedToEven(level: Float) = (level + 8388608f).toRawBits() and 0xff
