// What doing nothing gives, and the share of the way from there to the restored picture.
package edge.restore

import kotlin.math.abs
import kotlin.math.max
import kotlin.math.min
import kotlin.math.roundToInt

internal fun enlarged(picture: Picture, scale: Int) = if (scale == 1) picture else Bicubic(picture, scale)

/** `restored` at `strength`, with the baseline's transparency. */
internal class Mixed(
    private val baseline: Picture,
    private val restored: Picture,
    private val strength: Float,
) : Picture by restored {
    private val before = IntArray(width)

    override fun read(y: Int, row: IntArray) {
        baseline.read(y, before)
        restored.read(y, row)
        for (index in 0..2) mix(row, 16 - 8 * index)
        before.copyInto(row)
    }

    private fun mix(row: IntArray, shift: Int) {
        for (x in before.indices) {
            val old = before[x] shr shift and 0xff
            val level = roundedToEven(old + ((row[x] shr shift and 0xff) - old) * strength)
            before[x] = before[x] xor (old xor level shl shift)
        }
    }
}

/** As Pillow enlarges: along the rows and then down, rounding to 8 bits each time. */
private class Bicubic(private val source: Picture, scale: Int) : Picture {
    private class Taps(at: Int, length: Int, scale: Int) {
        private val centre = (at + 0.5) / scale
        val first = max((centre - 1.5).toInt(), 0)
        val last = min((centre + 2.5).toInt(), length) - 1

        /** Always four, of which those past `last` are zero. */
        val weights = DoubleArray(last + 1 - first) {
            val distance = abs(first + it + 0.5 - centre)
            if (distance < 1) (1.5 * distance - 2.5) * distance * distance + 1
            else -0.5 * (((distance - 5) * distance + 8) * distance - 4)
        }.run { map { (it / sum() * (1 shl BITS)).roundToInt() }.toIntArray().copyOf(4) }
    }

    override val width = source.width * scale
    override val height = source.height * scale
    private val across = Array(width) { Taps(it, source.width, scale) }
    private val weightsAcross = Array(4) { tap -> IntArray(width) { across[it].weights[tap] } }
    private val firsts = IntArray(width) { across[it].first }
    private val down = Array(height) { Taps(it, source.height, scale) }
    private val given = IntArray(source.width + 3)
    private val picked = Array(4) { IntArray(width) }
    private val lines = Array(4) { IntArray(width) }
    private val held = IntArray(4) { -1 }

    override fun read(y: Int, row: IntArray) {
        val taps = down[y]
        for (line in taps.first..taps.last) {
            if (held[line % 4] == line) continue
            source.read(line, given)
            for ((tap, own) in picked.withIndex()) for (x in firsts.indices) own[x] = given[firsts[x] + tap]
            for (shift in 0..24 step 8) mixAcross(shift, lines[line % 4])
            held[line % 4] = line
        }
        for (shift in 0..24 step 8) mixDown(taps, shift, row)
    }

    private fun mixAcross(shift: Int, into: IntArray) {
        val (a, b, c, d) = weightsAcross
        mix(picked, shift, into, { a[it] }, { b[it] }, { c[it] }, { d[it] })
    }

    private fun mixDown(taps: Taps, shift: Int, into: IntArray) {
        val (a, b, c, d) = taps.weights
        mix(Array(4) { lines[(taps.first + it) % 4] }, shift, into, { a }, { b }, { c }, { d })
    }

    /** One channel, in a loop that a compiler can vectorize. */
    private inline fun mix(
        from: Array<IntArray>,
        shift: Int,
        into: IntArray,
        a: (Int) -> Int,
        b: (Int) -> Int,
        c: (Int) -> Int,
        d: (Int) -> Int,
    ) {
        val (first, second, third, fourth) = from
        val others = (0xff shl shift).inv()
        for (x in first.indices) {
            val sum = (first[x] shr shift and 0xff) * a(x) + (second[x] shr shift and 0xff) * b(x) +
                (third[x] shr shift and 0xff) * c(x) + (fourth[x] shr shift and 0xff) * d(x)
            into[x] = into[x] and others or (clipped(sum + (1 shl BITS - 1) shr BITS) shl shift)
        }
    }

    private companion object {
        const val BITS = 22
    }
}
