// The small pictures that stand for a whole photo before the overview network and the detector.
package edge.restore

import kotlin.math.abs
import kotlin.math.max

/** The picture reduced to fit the overview. `turned` transposes it first. A survey completes it. */
internal class Thumbnail(picture: Picture, private val overview: ModelFile, val turned: Boolean) {
    /** By how much the network's rows and columns are reduced. */
    val rowFactor = ceilDiv(if (turned) picture.width else picture.height, overview.input.height)
    val columnFactor = ceilDiv(if (turned) picture.height else picture.width, overview.input.width)
    val reduction =
        if (turned) Reduction(picture, columnFactor, rowFactor) else Reduction(picture, rowFactor, columnFactor)
    private val small = reduction.result
    val rows = if (turned) small.width else small.height
    val columns = if (turned) small.height else small.width

    /** A gain has one place for this many columns. */
    val pooled = overview.input.width / overview.output.width
    val places = ceilDiv(columns, pooled)

    operator fun get(y: Int, x: Int) = small.colours[if (turned) x * small.width + y else y * small.width + x]

    /** The network's input, which is black beyond the picture. */
    fun bytes() = ByteArray(overview.input.size).also {
        for (y in 0 until rows) for (x in 0 until columns) it.setColour(3 * (y * overview.input.width + x), this[y, x])
    }

    fun gainFrom(levels: ByteArray): Gain {
        val values = IntArray(rows * places * 3)
        for (y in 0 until rows) for (at in 0 until places * 3) {
            values[y * places * 3 + at] = levels[3 * y * overview.output.width + at].level - NEUTRAL
        }
        return Gain(this, values)
    }

    private companion object {
        const val NEUTRAL = 128
    }
}

/** In 256ths above one, for each row, place and colour of a thumbnail. */
internal class Gain(val view: Thumbnail, val values: IntArray) {
    val size = values.sumOf { abs(it) }.toDouble() / values.size

    /** How well its green repeats itself, at lags past the first at which it differs. From 0 to 1. */
    fun regularity(): Double {
        val green = IntArray(values.size / 3) { values[3 * it + 1] }
        return (1 until view.rows / 2).map { lag ->
            var product = 0
            var power = 0
            for (at in lag * view.places until green.size) {
                val other = green[at - lag * view.places]
                product += green[at] * other
                power += green[at] * green[at] + other * other
            }
            2.0 * product / max(power, 1)
        }.dropWhile { it >= 0 }.fold(0.0, ::maxOf)
    }

    /** The way up that the photo is. */
    fun correction(): Correction = with(view) {
        val result =
            if (turned) Correction(rows, places, columnFactor * pooled, rowFactor)
            else Correction(places, rows, rowFactor, columnFactor * pooled)
        for (y in 0 until rows) for (x in 0 until places) for (index in 0..2) {
            val at = if (turned) x * rows + y else y * places + x
            result.values[3 * at + index] = values[3 * (y * places + x) + index].toShort()
        }
        result
    }
}

/** Patches of the picture's copy at `factor`, spread evenly: one for each cell of the detector's map. */
internal class Mosaic(private val picture: Picture, private val factor: Int, private val detector: ModelFile) {
    private val columns = lines(picture.width, detector.input.width, detector.output.width)

    /** Of only the columns that are needed. A survey completes it. */
    val reduction = if (factor > 1) Reduction(picture, factor, factor, columns) else null

    /** The detector's input, in `bytes`. */
    fun into(bytes: ByteArray): ByteArray {
        val source = reduction?.result ?: picture
        val row = IntArray(source.width)
        val picked = if (reduction == null) IntArray(columns.size) else row
        val (lines, length) = lines(picture.height, detector.input.height, detector.output.height) to 3 * columns.size
        val places = IntArray(source.height) { -1 } // patches may overlap
        for ((y, line) in lines.withIndex()) {
            if (places[line] >= 0) {
                System.arraycopy(bytes, places[line], bytes, y * length, length)
                continue
            }
            source.read(line, row)
            if (picked !== row) for (x in columns.indices) picked[x] = row[columns[x]]
            bytes.setColours(y * length, picked)
            places[line] = y * length
        }
        return bytes
    }

    private fun lines(whole: Int, side: Int, count: Int): IntArray {
        val (length, cell) = ceilDiv(whole, factor) to side / count
        return IntArray(side) {
            reflected(max(length - cell, 0) * (2 * (it / cell) + 1) / (2 * count) + it % cell, length)
        }
    }
}
