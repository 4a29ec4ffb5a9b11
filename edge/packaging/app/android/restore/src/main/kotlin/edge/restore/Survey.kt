// Reducing a picture in the same integers as Python, by several factors in one reading.
package edge.restore

import kotlin.math.min

// The three colours are summed in one Long. A sum may spill from one field into the next, since
// only differences are used, and those of one cell fit.
private const val FIELD_BITS = 21
private const val FIELD = (1L shl FIELD_BITS) - 1
private const val LARGEST_CELL = 8208

/** Gives `take` each row of rounded means, of the `chosen` columns of cells. The last cells may be smaller. */
internal class Reduction(
    private val picture: Picture,
    private val rows: Int,
    private val columns: Int,
    chosen: IntArray = IntArray(ceilDiv(picture.width, columns)) { it },
    private val take: (Int, IntArray) -> Unit,
) {
    init {
        require(min(rows, picture.height) * min(columns, picture.width) <= LARGEST_CELL) {
            "A picture of ${picture.width}x${picture.height} is too large."
        }
    }

    private val lefts = IntArray(chosen.size) { chosen[it] * columns }
    private val rights = IntArray(chosen.size) { min(lefts[it] + columns, picture.width) }
    private val narrow = chosen.indices.filter { rights[it] - lefts[it] < columns }.toIntArray()
    private val ofNarrow = LongArray(narrow.size)
    private val above = LongArray(chosen.size)
    private val sums = LongArray(chosen.size)
    private val means = IntArray(chosen.size)

    fun endsCellsAt(y: Int) = (y + 1) % rows == 0 || y + 1 == picture.height

    /** `integral[x]` is the sum of all that is left of x, down to row `y`. */
    fun addCells(y: Int, integral: LongArray) {
        for (at in sums.indices) {
            val total = integral[rights[at]] - integral[lefts[at]]
            sums[at] = total - above[at]
            above[at] = total
        }
        val lines = y % rows + 1
        for (index in narrow.indices) ofNarrow[index] = sums[narrow[index]]
        average(0, sums.size, lines * columns)
        for ((index, at) in narrow.withIndex()) {
            sums[at] = ofNarrow[index]
            average(at, at + 1, lines * (rights[at] - lefts[at]))
        }
        take(y / rows, means)
    }

    /** Uses up the sums, in loops that a compiler can vectorize. */
    private fun average(from: Int, to: Int, count: Int) {
        val inverse = (1L shl 36) / count + 1 // multiplying by it divides exactly
        val half = count / 2 * (1 + (1L shl FIELD_BITS) + (1L shl 2 * FIELD_BITS))
        for (at in from until to) {
            val sum = sums[at] + half
            val red = (sum shr 2 * FIELD_BITS) * inverse shr 20 and 0xff0000
            val green = (sum shr FIELD_BITS and FIELD) * inverse shr 28 and 0xff00
            sums[at] = red or green or ((sum and FIELD) * inverse shr 36)
        }
        for (at in from until to) means[at] = OPAQUE or sums[at].toInt()
    }
}

/** Reads the picture once, to complete its `reductions` and to show each row to `see`. */
internal fun survey(picture: Picture, reductions: List<Reduction>, see: (Int, IntArray) -> Unit = { _, _ -> }) {
    val row = IntArray(picture.width)
    val totals = LongArray(picture.width)
    val integral = LongArray(picture.width + 1)
    for (y in 0 until picture.height) {
        picture.read(y, row)
        see(y, row)
        addRow(row, totals)
        if (reductions.none { it.endsCellsAt(y) }) continue
        integrate(totals, integral)
        for (each in reductions) if (each.endsCellsAt(y)) each.addCells(y, integral)
    }
}

internal fun reduce(picture: Picture, factor: Int) =
    Pixels(ceilDiv(picture.width, factor), ceilDiv(picture.height, factor)).apply {
        survey(picture, listOf(Reduction(picture, factor, factor, take = ::write)))
    }

private fun addRow(row: IntArray, totals: LongArray) {
    for (x in row.indices) {
        val colour = row[x].toLong()
        totals[x] += (colour and 0xff0000 shl 26) or (colour and 0xff00 shl 13) or (colour and 0xff)
    }
}

private fun integrate(totals: LongArray, integral: LongArray) {
    var sum = 0L
    for (x in totals.indices) {
        sum += totals[x]
        integral[x + 1] = sum
    }
}
