// Follows bands that drift, from the change between frames alone.
//
// Bands are a wave down the frame, so each harmonic has a complex amplitude. The change between two
// frames gives that amplitude's step, with no trace of the scene. A lamp's strength is steady, so the
// steps go round a circle, and the way from its centre to the last of them is the amplitude itself.
package edge.restore.stream

import edge.restore.Thumbnail
import kotlin.math.PI
import kotlin.math.abs
import kotlin.math.expm1
import kotlin.math.hypot
import kotlin.math.max
import kotlin.math.min
import kotlin.math.sqrt

private const val MEMORY = 64 // frames
private const val KEPT = 0.8 // of a running sum, from frame to frame
private const val KEPT_LONG = 0.93
private const val NOISE = 1e-6 // the least mean square that a fit is taken to leave
private const val ZONES = 6 // down the frame, that each have their own depth of bands

private fun ramp(value: Double, low: Double, high: Double) = ((value - low) / (high - low)).coerceIn(0.0, 1.0)

/** Of one shot, in the direction of `view`. */
internal class Bands(private val view: Thumbnail) {
    private var recent = DoubleArray(view.rows) // the running sum of changes, in which a slow drift shows
    private var track: Track? = null

    fun follow(change: Change): Track? {
        val (top, weights, grey) = Triple(change.overlap.top, change.weights, change.profile[0])
        recent = DoubleArray(view.rows) { KEPT * recentAt(it + change.overlap.down) }
        val exposure = grey dot weights
        val shared = DoubleArray(grey.size) { recent[top + it] + grey[it] - exposure }
        shared.copyInto(recent, top)
        val mean = shared dot weights
        val power = DoubleArray(shared.size) { squared(shared[it] - mean) } dot weights
        if ((track?.presence ?: 0.0) == 0.0 && power > squared(0.003)) {
            val cycles = strongestCycles(recent)
            if (cycles != null && track?.let { abs(cycles - it.cycles) < 0.5 } != true) track = Track(cycles, view)
        }
        track = track?.takeIf { it.follow(change, shared, power) }
        return track?.takeIf { it.presence > 0 }
    }

    private fun recentAt(place: Double): Double {
        if (place < 0 || place > view.rows - 1) return 0.0
        val row = min(place.toInt(), view.rows - 2)
        return recent[row] + (recent[row + 1] - recent[row]) * (place - row)
    }
}

/** The evidence for bands of one period. Amplitudes are by harmonic: in grey, and then in each colour. */
internal class Track(var cycles: Double, private val view: Thumbnail) {
    /** To here, from the amplitudes of an earlier frame. */
    private class Chord(val steps: List<Complex>, val variance: Double)

    /** From 0 to 1: whether there are drifting bands, and whether enough of the circle has been seen. */
    var presence = 0.0
    var sureness = 0.0
    private var information = 0.0
    private var power = 0.0
    private var unexplained = 0.0
    private var amplitudes = List(4 * HARMONICS) { Complex() }
    private var chords = listOf<Chord>()

    // By zone and place, to fit each to the whole, since daylight weakens the bands in part of a frame.
    private val products = DoubleArray(ZONES * view.places)
    private val waves = DoubleArray(products.size)
    private val aparts = DoubleArray(products.size)

    /** False once the bands are lost. */
    fun follow(change: Change, recent: DoubleArray, recentPower: Double): Boolean {
        tune(recent, change)
        val fitter = Fitter(cycles, view.rows, change)
        val fits = change.profile.map(fitter::fit)
        power = KEPT_LONG * power + recentPower + NOISE
        unexplained = KEPT_LONG * unexplained + fitter.fit(recent).unexplained + NOISE
        val explained = 1 - unexplained / power
        if (explained < 0.5 || !step(fits, change.overlap.down / view.rows)) return false
        addToZones(change, fits[0].fitted)
        // A thing that moves leaves a smooth change too, but only in its own columns.
        val agreement = 1 - List(view.places) { place ->
            fun DoubleArray.down() = (0 until ZONES).sumOf { this[it * view.places + place] }
            min(abs(products.down()) / (waves.down() + 1e-9), 1.0)
        }.average()
        // One swell down the frame could be anything, unless it is most of what changed.
        val isPlain = ramp(waves.sum() / (waves.sum() + aparts.sum() + 1e-9), 0.25, 0.4)
        val evidence = ramp(explained, 0.7, 0.85) * ramp(agreement, 0.3, 0.45) * max(ramp(cycles, 1.7, 1.9), isPlain)
        presence = max(presence, ramp(chords.maxOf { it.steps[0].size }, 0.02, 0.04) * evidence)
        return true
    }

    /** For each row, place and colour, in 256ths above one. */
    fun gain(): DoubleArray {
        val (rows, places) = view.rows to view.places
        val basis = harmonics(cycles, rows)
        val depths = DoubleArray(products.size) {
            (1 + products[it] / (waves[it] + 0.1 * aparts[it] + 0.02)).coerceIn(0.0, 2.0)
        }
        val result = DoubleArray(rows * places * 3)
        for (index in 0..2) {
            val own = amplitudes.subList((index + 1) * HARMONICS, (index + 2) * HARMONICS)
            val offset = own.sumOf { squared(it.size) } / 4 // so that the light's mean is one
            for (y in 0 until rows) {
                val wave = own.indices.sumOf { own[it].x * basis[it][y] + own[it].y * basis[HARMONICS + it][y] }
                val zone = ((y + 0.5) * ZONES / rows - 0.5).coerceIn(0.0, ZONES - 1.0)
                val upper = min(zone.toInt(), ZONES - 2)
                for (x in 0 until places) {
                    val at = upper * places + x
                    val depth = depths[at] + (depths[at + places] - depths[at]) * (zone - upper)
                    result[3 * (y * places + x) + index] = 256 * expm1(depth * (offset - wave))
                }
            }
        }
        return result
    }

    /** Newton's step for the period, which counts for less as earlier frames add up. */
    private fun tune(recent: DoubleArray, change: Change) {
        information *= KEPT_LONG
        var gained = 0.0
        repeat(if (information > 0) 1 else 3) {
            val (low, middle, high) = listOf(-0.03, 0.0, 0.03).map {
                Fitter(cycles + it, view.rows, change).fit(recent).unexplained
            }
            val (curvature, noise) = max(low + high - 2 * middle, 1e-12) to middle + NOISE
            val step = 0.03 * (low - high) / 2 / (curvature + information * noise)
            cycles = max(cycles + step.coerceIn(-0.1, 0.1), FEWEST_CYCLES)
            gained = curvature / noise
        }
        information += gained
    }

    /** False if it leaves the circle, as when the lamp goes off. */
    private fun step(fits: List<Fitter.Fit>, shift: Double): Boolean {
        val steps = fits.flatMap { it.amplitudes }
        val turns = List(steps.size) { turn(2 * PI * cycles * shift * (it % HARMONICS + 1)) }
        val variance = squared(0.0003) + 0.05 * fits[0].unexplained + squared(0.02 * steps[0].size)
        val radius = amplitudes[0].size
        val jump = abs((amplitudes[0] * turns[0] + steps[0]).size - radius)
        if (chords.size > 2 && jump > max(0.4 * radius, 0.035) + 4 * sqrt(variance)) return false
        chords = listOf(Chord(steps, variance)) + chords.take(MEMORY - 1).map { chord ->
            Chord(List(steps.size) { chord.steps[it] * turns[it] + steps[it] }, chord.variance + variance)
        }
        val circles = List(steps.size, ::circle)
        amplitudes = circles.map { it.first }
        // Bands that swap places in each frame draw a line, and its middle is the centre.
        val swaps = chords.take(2).last().steps[0].size < steps[0].size / 3 && steps[0].size > 0.05
        sureness = max(sureness, if (swaps) 1.0 else ramp(circles[0].second, 1.0, 4.0))
        return amplitudes[0].size < 0.7
    }

    /**
     * Kåsa's fit of a centre, and how far the points are from a line, over their noise. Along a
     * direction that they leave open, the centre stays as near as it can.
     */
    private fun circle(at: Int): Pair<Complex, Double> {
        fun mean(term: Complex.() -> Double) = chords.sumOf { it.steps[at].term() / it.variance } / chords.size
        val (xx, xy, yy) = Triple(mean { x * x }, mean { x * y }, mean { y * y })
        val wanted = doubleArrayOf(mean { x * (x * x + y * y) / 2 }, mean { y * (x * x + y * y) / 2 })
        val (x, y) = solve(arrayOf(doubleArrayOf(xx, xy), doubleArrayOf(xy, yy)), 0.1, wanted)
        return Complex(x, y) to (xx + yy) / 2 - hypot((xx - yy) / 2, xy)
    }

    private fun addToZones(change: Change, fitted: DoubleArray) {
        for (sums in listOf(products, waves, aparts)) for (at in sums.indices) sums[at] *= KEPT
        val mean = fitted dot change.weights
        for (y in fitted.indices) {
            val wave = fitted[y] - mean
            val start = (change.overlap.top + y) * ZONES / view.rows * view.places
            for (x in 0 until change.cells.columns) {
                val apart = (change.cells[y, x] - fitted[y]).coerceIn(-0.4, 0.4)
                val at = start + (change.overlap.left + x) / view.pooled
                products[at] += change.trust[y, x] * apart * wave
                waves[at] += change.trust[y, x] * wave * wave
                aparts[at] += change.trust[y, x] * apart * apart
            }
        }
    }
}
