// The small pictures that stand for a whole photo before the overview network and the detector.
package edge.restore

import kotlin.math.abs
import kotlin.math.max

/** The picture reduced to fit the overview. `turned` transposes it first. A survey completes it. */
internal class Thumbnail(picture: Picture, private val overview: ModelFile, val turned: Boolean) {
    /** By how much the network's rows and columns are reduced. */
    val rowFactor = ceilDiv(if (turned) picture.width else picture.height, overview.input.height)
    val columnFactor = ceilDiv(if (turned) picture.height else picture.width, overview.input.width)
    private val tall = if (turned) columnFactor else rowFactor
    private val wide = if (turned) rowFactor else columnFactor
    private val small = Pixels(ceilDiv(picture.width, wide), ceilDiv(picture.height, tall))
    val reduction = Reduction(picture, tall, wide, take = small::write)
    val rows = if (turned) small.width else small.height
    val columns = if (turned) small.height else small.width

    /** A gain has one place for this many columns. */
    val pooled = overview.input.width / overview.output.width
    val places = ceilDiv(columns, pooled)

    operator fun get(y: Int, x: Int) = small.colours[if (turned) x * small.width + y else y * small.width + x]

    private fun read(y: Int, line: IntArray) = line.also { for (x in line.indices) line[x] = this[y, x] }

    /** The network's input, which is black beyond the picture. */
    fun bytes() = ByteArray(overview.input.size).also {
        val line = IntArray(columns)
        for (y in 0 until rows) it.setColours(3 * y * overview.input.width, read(y, line))
    }

    fun gainFrom(levels: ByteArray): Gain {
        val values = IntArray(rows * places * 3)
        for (y in 0 until rows) copyRow(levels, 3 * y * overview.output.width, values, 3 * y * places)
        return Gain(this, values)
    }

    private fun copyRow(levels: ByteArray, from: Int, values: IntArray, to: Int) {
        for (at in 0 until 3 * places) values[to + at] = levels[from + at].level - NEUTRAL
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
internal class Mosaic(private val picture: Picture, private val factor: Int, detector: ModelFile, val bytes: ByteArray) {
    private val columns = lines(picture.width, detector.input.width, detector.output.width)
    private val rows = lines(picture.height, detector.input.height, detector.output.height)

    // Patches may overlap. These chain the mosaic's rows that show each of the copy's, and end in -1.
    private val firstPlace = IntArray(ceilDiv(picture.height, factor)).apply { fill(-1) }
    private val nextPlace = IntArray(rows.size) { place -> firstPlace[rows[place]].also { firstPlace[rows[place]] = place } }
    private val picked = IntArray(columns.size)

    /** For a survey, which then fills `bytes`. At a factor of 1, it must show its rows to `see`. */
    val reduction = if (factor > 1) Reduction(picture, factor, factor, columns, ::take) else null

    fun see(y: Int, row: IntArray) {
        if (firstPlace[y] < 0) return
        for (x in columns.indices) picked[x] = row[columns[x]]
        take(y, picked)
    }

    /** In place of a survey, at a factor of 1. */
    fun read() = apply {
        val row = IntArray(picture.width)
        for (y in firstPlace.indices) if (firstPlace[y] >= 0) see(y, row.also { picture.read(y, it) })
    }

    private fun take(y: Int, colours: IntArray) {
        val first = firstPlace[y]
        if (first < 0) return
        val length = 3 * colours.size
        bytes.setColours(first * length, colours)
        var place = nextPlace[first]
        while (place >= 0) {
            System.arraycopy(bytes, first * length, bytes, place * length, length)
            place = nextPlace[place]
        }
    }

    private fun lines(whole: Int, side: Int, count: Int): IntArray {
        val (length, cell) = ceilDiv(whole, factor) to side / count
        return IntArray(side) {
            reflected(max(length - cell, 0) * (2 * (it / cell) + 1) / (2 * count) + it % cell, length)
        }
    }
}
