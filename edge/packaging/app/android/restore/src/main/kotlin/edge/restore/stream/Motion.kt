// How the light on each row changed between two frames, once the camera's motion is taken out.
package edge.restore.stream

import edge.restore.Thumbnail
import edge.restore.channel
import kotlin.math.abs
import kotlin.math.floor
import kotlin.math.ln
import kotlin.math.max
import kotlin.math.min

private const val POOLED_ROWS = 8 // in the first search, which makes its cells about square
private const val REACH = 6 // of each search, in its cells
private const val STEEPEST_EDGE = 0.25f // so that one bright thing does not decide the motion
private const val OUTLIER = 0.04f // a cell that differs from its row by this counts half
private val REFINEMENTS = floatArrayOf(0.5f, 0.2f, 0.1f) // the same, since misalignment makes outliers at first

internal class Plane(val rows: Int, val columns: Int) {
    val values = FloatArray(rows * columns)

    operator fun get(y: Int, x: Int) = values[y * columns + x]

    inline fun map(value: (Int) -> Float) = Plane(rows, columns).also {
        for (at in values.indices) it.values[at] = value(at)
    }

    /** For each row, the sum of its products with the other's. */
    fun dots(other: Plane) = DoubleArray(rows) { y ->
        var sum = 0f
        for (at in y * columns until (y + 1) * columns) sum += values[at] * other.values[at]
        sum.toDouble()
    }

    fun sums() = DoubleArray(rows) { y ->
        var sum = 0f
        for (at in y * columns until (y + 1) * columns) sum += values[at]
        sum.toDouble()
    }

    fun centred(weights: Plane): Plane {
        val (products, totals) = dots(weights) to weights.sums()
        val means = FloatArray(rows) { (products[it] / totals[it]).toFloat() }
        return plane(rows, columns) { y, x -> this[y, x] - means[y] }
    }
}

private inline fun plane(rows: Int, columns: Int, value: (Int, Int) -> Float) = Plane(rows, columns).apply {
    for (y in 0 until rows) for (x in 0 until columns) values[y * columns + x] = value(y, x)
}

/** A thumbnail, blurred along its rows, since they are too coarse to be shifted otherwise. */
internal class Look(val view: Thumbnail) {
    private val rows = view.rows
    private val columns = view.columns
    val colours = List(3) { index -> blurred { it.channel(index) + 1f } }

    /** The dark is noisy, and white is clipped. Each still counts a little, so rows have means. */
    val trust = blurred {
        val brightest = maxOf(it.channel(0), it.channel(1), it.channel(2))
        (min(brightest - 4, 250 - brightest) / 30f).coerceIn(0.01f, 1f)
    }

    /** In logarithms, a band adds the same to each cell of a row, and so leaves its edges alone. */
    val light = logOfSum(colours)
    val edges = plane(rows, columns - 1) { y, x ->
        (light[y, x + 1] - light[y, x]).coerceIn(-STEEPEST_EDGE, STEEPEST_EDGE)
    }
    val pooled = plane(rows / POOLED_ROWS, columns - 1) { y, x ->
        var sum = 0f
        for (line in 0 until POOLED_ROWS) sum += edges[y * POOLED_ROWS + line, x]
        sum
    }

    private inline fun blurred(value: (Int) -> Float): Plane {
        val wide = plane(rows, columns + 4) { y, x -> value(view[y, (x - 2).coerceIn(0, columns - 1)]) }
        return plane(rows, columns) { y, x ->
            (wide[y, x] + wide[y, x + 4] + 4 * (wide[y, x + 1] + wide[y, x + 3]) + 6 * wide[y, x + 2]) / 16
        }
    }
}

private fun logOfSum(colours: List<Plane>): Plane {
    val (red, green, blue) = colours.map { it.values }
    return colours[0].map { ln(red[it] + green[it] + blue[it]) }
}

/** The cells that have a partner `down` and `across` from them in the frame before. */
internal class Overlap(whole: Plane, val down: Double, val across: Double) {
    private val rowsAway = floor(down).toInt()
    private val columnsAway = floor(across).toInt()
    val top = max(-rowsAway, 0)
    val left = max(-columnsAway, 0)
    val rows = whole.rows - max(rowsAway + 1, 0) - top
    val columns = whole.columns - max(columnsAway + 1, 0) - left

    fun cut(now: Plane) = plane(rows, columns) { y, x -> now[top + y, left + x] }

    fun moved(before: Plane): Plane {
        val (first, start) = top + rowsAway to left + columnsAway
        val lower = (down - rowsAway).toFloat()
        val right = (across - columnsAway).toFloat()
        val wide = plane(rows, columns + 1) { y, x ->
            before[first + y, start + x].let { it + (before[first + y + 1, start + x] - it) * lower }
        }
        return plane(rows, columns) { y, x -> wide[y, x] + (wide[y, x + 1] - wide[y, x]) * right }
    }
}

/** Over the cells that both frames show. */
internal class Change(before: Look, now: Look) {
    val overlap = motion(before, now)
    val cells: Plane
    val trust: Plane

    /** Each row's change, in grey and in each colour, without what moved in the row. */
    val profile: List<DoubleArray>

    /** Of the rows, which add up to one. */
    val weights: DoubleArray
    val isUnrelated: Boolean

    init {
        val (old, new) = before.colours.map(overlap::moved) to now.colours.map(overlap::cut)
        val (oldLight, light) = logOfSum(old) to overlap.cut(now.light)
        val (oldTrust, newTrust) = overlap.moved(before.trust) to overlap.cut(now.trust)
        cells = light.map { light.values[it] - oldLight.values[it] }
        trust = light.map { min(oldTrust.values[it], newTrust.values[it]) }
        val apart = cells.centred(agreeing(cells.centred(trust), trust, OUTLIER))
        val agreed = agreeing(apart, trust, OUTLIER)
        fun size(plane: Plane) = plane.map { abs(plane.values[it]) }.dots(trust).sum()
        isUnrelated = size(apart) > 0.6 * size(light.centred(trust)) + 0.02 * trust.sums().sum()
        val (olds, news) = listOf(old, new).map { colours ->
            val sums = colours.map(agreed::dots)
            listOf(DoubleArray(cells.rows) { y -> sums.sumOf { it[y] } }) + sums
        }
        profile = List(4) { at -> DoubleArray(cells.rows) { ln(news[at][it] / olds[at][it]) } }
        val totals = agreed.sums()
        val total = totals.sum()
        weights = DoubleArray(cells.rows) { totals[it] / total }
    }
}

/** A search to the nearest cell, and then Lucas and Kanade's steps. */
private fun motion(before: Look, now: Look): Overlap {
    val (pooled, light) = now.pooled to now.light
    val (coarse, aside) =
        bestShift(before.pooled, pooled, 0, 0, min(REACH, pooled.rows / 4), min(REACH, pooled.columns / 5))
    val fine = bestShift(before.edges, now.edges, coarse * POOLED_ROWS, aside, REACH, 0).first
    val slopes = listOf(
        plane(light.rows, light.columns) { y, x ->
            if (y == 0 || y == light.rows - 1) 0f else (light[y + 1, x] - light[y - 1, x]) / 2
        },
        plane(light.rows, light.columns) { y, x ->
            if (x == 0 || x == light.columns - 1) 0f else (light[y, x + 1] - light[y, x - 1]) / 2
        },
    ).map { it.centred(now.trust) }
    return REFINEMENTS.fold(Overlap(light, fine.toDouble(), aside.toDouble())) { overlap, outlier ->
        val (old, new, trust) = Triple(overlap.moved(before.light), overlap.cut(light), overlap.cut(now.trust))
        val apart = new.map { new.values[it] - old.values[it] }.centred(trust)
        val (weights, own) = agreeing(apart, trust, outlier) to slopes.map(overlap::cut)
        val weighted = own.map { slope -> slope.map { slope.values[it] * weights.values[it] } }
        // The ridge keeps a blank scene still.
        val normal = Array(2) { row -> DoubleArray(2) { weighted[row].dots(own[it]).sum() } }
        val (down, across) = solve(normal, 0.01, DoubleArray(2) { weighted[it].dots(apart).sum() })
        Overlap(light, overlap.down + down.coerceIn(-1.0, 1.0), overlap.across + across.coerceIn(-1.0, 1.0))
    }
}

/** With the least absolute difference. Of shifts that do about as well, the nearest. */
private fun bestShift(before: Plane, now: Plane, top: Int, left: Int, rows: Int, columns: Int): Pair<Int, Int> {
    val (firstRow, endRow) = max(rows - top, 0) to now.rows - max(rows + top, 0)
    val (first, end) = max(columns - left, 0) to now.columns - max(columns + left, 0)
    val shifts = (-rows..rows).flatMap { down -> (-columns..columns).map { down to it } }
    val (down, across) = shifts.minBy { (down, across) ->
        val offset = (top + down) * now.columns + left + across
        var sum = 0.0
        for (y in firstRow until endRow) {
            var line = 0f
            for (at in y * now.columns + first until y * now.columns + end) {
                line += abs(before.values[at + offset] - now.values[at])
            }
            sum += line
        }
        (sum / (endRow - firstRow) / (end - first) + 1e-4) * (1 + 0.01 * (abs(down) + abs(across)))
    }
    return top + down to left + across
}

private fun agreeing(apart: Plane, trust: Plane, outlier: Float) = apart.map {
    trust.values[it] * outlier * outlier / (outlier * outlier + apart.values[it] * apart.values[it])
}
