// A wave down a frame, as its period and the amplitudes of its harmonics.
package edge.restore.stream

import kotlin.math.PI
import kotlin.math.cos
import kotlin.math.hypot
import kotlin.math.max
import kotlin.math.sin

internal const val HARMONICS = 5
internal const val FEWEST_CYCLES = 1.0 // in the frame
private const val SHORTEST_PERIOD = 6 // in rows
private const val LEAST_SHARE = 0.3 // of a series' power, for a peak of its spectrum to count

internal class Complex(val x: Double = 0.0, val y: Double = 0.0) {
    val size get() = hypot(x, y)

    operator fun plus(other: Complex) = Complex(x + other.x, y + other.y)

    operator fun times(other: Complex) = Complex(x * other.x - y * other.y, x * other.y + y * other.x)
}

internal fun turn(angle: Double) = Complex(cos(angle), sin(angle))

/** Calls `each` with the cosine and sine at each row. Phases count from the middle row. */
private inline fun forWave(cycles: Double, rows: Int, each: (Int, Double, Double) -> Unit) {
    val angle = 2 * PI * cycles / rows
    val step = turn(angle)
    var x = cos(angle * (1 - rows) / 2)
    var y = sin(angle * (1 - rows) / 2)
    for (row in 0 until rows) {
        each(row, x, y)
        x = (x * step.x - y * step.y).also { y = x * step.y + y * step.x }
    }
}

/** What each amplitude's real part adds to each row, and then each imaginary part. Fine ones are zero. */
internal fun harmonics(cycles: Double, rows: Int) = List(2 * HARMONICS) { DoubleArray(rows) }.also {
    for (at in 0 until minOf(HARMONICS, (rows / (2.5 * cycles)).toInt())) {
        val (real, imaginary) = it[at] to it[HARMONICS + at]
        forWave(cycles * (at + 1), rows) { row, cosine, sine ->
            real[row] = cosine
            imaginary[row] = -sine
        }
    }
}

internal infix fun DoubleArray.dot(other: DoubleArray) = indices.sumOf { this[it] * other[it] }

/** Least squares with a constant, over a change's rows and with their weights. */
internal class Fitter(cycles: Double, rows: Int, change: Change) {
    class Fit(val amplitudes: List<Complex>, val fitted: DoubleArray, val unexplained: Double)

    private val weights = change.weights
    private val basis = harmonics(cycles, rows).map {
        it.copyOfRange(change.overlap.top, change.overlap.top + weights.size)
    } + DoubleArray(weights.size) { 1.0 }
    private val weighted = basis.map { each -> DoubleArray(weights.size) { each[it] * weights[it] } }
    private val normal = Array(basis.size) { row -> DoubleArray(basis.size) { weighted[row] dot basis[it] } }

    fun fit(series: DoubleArray): Fit {
        // The ridge is for rows that the dark or the white hides.
        val found = solve(normal, 1e-4, DoubleArray(basis.size) { weighted[it] dot series })
        val fitted = DoubleArray(series.size) { row -> basis.indices.sumOf { found[it] * basis[it][row] } }
        val unexplained = DoubleArray(series.size) { squared(series[it] - fitted[it]) } dot weights
        return Fit(List(HARMONICS) { Complex(found[it], found[HARMONICS + it]) }, fitted, unexplained)
    }
}

/** The lowest strong peak of the spectrum, since a harmonic can be stronger still. */
internal fun strongestCycles(given: DoubleArray): Double? {
    val (rows, mean) = given.size to given.average()
    val series = DoubleArray(rows) { given[it] - mean }
    val power = series dot series
    val candidates = ((4 * FEWEST_CYCLES).toInt() - 1..4 * rows / SHORTEST_PERIOD).map { it / 4.0 }
    val shares = candidates.map { cycles ->
        var even = 0.0
        var odd = 0.0
        var sum = 0.0
        var squares = 0.0
        forWave(cycles, rows) { row, cosine, sine ->
            even += cosine * series[row]
            odd += sine * series[row]
            sum += cosine
            squares += cosine * cosine
        }
        (even * even / (squares - sum * sum / rows) + odd * odd / (rows - squares)) / power
    }
    val least = max(shares.max() / 2, LEAST_SHARE)
    var at = shares.indexOfFirst { it >= least }
    if (at < 0) return null
    while (at + 1 < shares.size && shares[at + 1] > shares[at]) at++
    return candidates[at].takeIf { it >= FEWEST_CYCLES }
}

/** Normal equations, with `ridge` added to their diagonal. They need no pivoting. */
internal fun solve(normal: Array<DoubleArray>, ridge: Double, wanted: DoubleArray): DoubleArray {
    val size = wanted.size
    val rows = Array(size) { (normal[it] + wanted[it]).also { row -> row[it] += ridge } }
    for (pivot in 0 until size) for (other in 0 until size) {
        if (other == pivot) continue
        val factor = rows[other][pivot] / rows[pivot][pivot]
        for (at in pivot..size) rows[other][at] -= factor * rows[pivot][at]
    }
    return DoubleArray(size) { rows[it][size] / rows[it][it] }
}

internal fun squared(value: Double) = value * value
