// Enlarging a correction, in the same integers as Python.
package edge.restore

private const val WEIGHT_BITS = 6

/** Three signed values for each cell of `rows` by `columns` pixels. */
internal class Correction(val width: Int, val height: Int, val rows: Int, val columns: Int) {
    val values = ShortArray(width * height * 3)
}

/**
 * `source` with a correction that is enlarged bilinearly. A gain is in 256ths above one, and any
 * other correction is added.
 */
internal class Corrected(
    private val source: Picture,
    private val correction: Correction,
    private val isGain: Boolean,
) : Picture by source {
    /** For each pixel, the cells whose centres it lies between, and the second one's weight. */
    private class Neighbours(length: Int, factor: Int, cells: Int) {
        private val before = IntArray(length) { (2 * it + 1 - factor).floorDiv(2 * factor) }
        val first = IntArray(length) { before[it].coerceIn(0, cells - 1) }
        val second = IntArray(length) { (before[it] + 1).coerceIn(0, cells - 1) }
        val weight = IntArray(length) {
            (((2 * it + 1 - factor).mod(2 * factor) shl WEIGHT_BITS) + factor) / (2 * factor)
        }
    }

    private val across = Neighbours(width, correction.columns, correction.width)
    private val down = Neighbours(height, correction.rows, correction.height)

    // Two rows of cells at the picture's width. Neighbouring rows differ in their lowest bit.
    private val lines = Array(2) { Array(3) { IntArray(width) } }
    private val held = intArrayOf(-1, -1)

    override fun read(y: Int, row: IntArray) {
        source.read(y, row)
        val (above, below) = line(down.first[y]) to line(down.second[y])
        for (index in 0..2) {
            if (isGain) multiply(row, 16 - 8 * index, above[index], below[index], down.weight[y])
            else add(row, 16 - 8 * index, above[index], below[index], down.weight[y])
        }
    }

    private fun line(cellY: Int): Array<IntArray> {
        val line = lines[cellY % 2]
        if (held[cellY % 2] == cellY) return line
        val (red, green, blue) = line
        val (values, start) = correction.values to cellY * correction.width
        for (x in red.indices) {
            val left = 3 * (start + across.first[x])
            val right = 3 * (start + across.second[x])
            val weight = across.weight[x]
            red[x] = between(values[left].toInt(), values[right].toInt(), weight)
            green[x] = between(values[left + 1].toInt(), values[right + 1].toInt(), weight)
            blue[x] = between(values[left + 2].toInt(), values[right + 2].toInt(), weight)
        }
        held[cellY % 2] = cellY
        return line
    }

    // Each is a loop without branches, which a compiler can vectorize.
    private fun add(row: IntArray, shift: Int, above: IntArray, below: IntArray, weight: Int) {
        for (x in above.indices) {
            val level = row[x] shr shift and 0xff
            row[x] = withLevel(row[x], shift, level + between(above[x], below[x], weight))
        }
    }

    private fun multiply(row: IntArray, shift: Int, above: IntArray, below: IntArray, weight: Int) {
        for (x in above.indices) {
            val level = row[x] shr shift and 0xff
            val change = between(above[x], below[x], weight) * level + 128 shr 8
            row[x] = withLevel(row[x], shift, level + change)
        }
    }
}

private fun between(first: Int, second: Int, weight: Int) =
    first + ((second - first) * weight + (1 shl WEIGHT_BITS - 1) shr WEIGHT_BITS)

private fun withLevel(colour: Int, shift: Int, level: Int) =
    colour and (0xff shl shift).inv() or (clipped(level) shl shift) or OPAQUE
