// What a stream remembers of a shot, as in edge-restore's Python.
package edge.restore.stream

import edge.restore.Gain
import edge.restore.Passes
import edge.restore.Picture
import edge.restore.Shares
import edge.restore.Thumbnail
import edge.restore.WHOLE
import kotlin.math.min
import kotlin.math.round

private const val FEWEST_COLUMNS = 32 // in less, no motion can be found

internal class Memory {
    private var size: Pair<Int, Int>? = null
    private var looks = mapOf<Boolean, Lazy<Look>>() // of the last frame, by whether they are turned
    private val bands = sortedMapOf<Boolean, Bands>()
    private var isKnown = false
    private var standing = Standing()
    private val switches = mutableMapOf<Int, Pair<Switch, Switch>>()

    fun reset() {
        size = null
    }

    /** That of the bands that drift, or else the overview network's. */
    fun gain(frame: Picture, views: List<Thumbnail>, passes: Passes): Gain? {
        val (way, track) = follow(frame, views) ?: (false to null)
        val presence = track?.presence ?: 0.0
        val known = presence * (track?.sureness ?: 0.0)
        isKnown = known == 1.0
        if (isKnown) {
            standing = Standing()
            bands.remove(!way) // the other direction would only cost time
        }
        val ofNetwork = if (isKnown) 0.0 else standing.follow(views, passes) * (1 - known)
        val ofWave = presence * (1 - ofNetwork)
        if (ofNetwork + ofWave == 0.0) return null
        val turned = if (track != null && ofWave >= ofNetwork) way else standing.turned
        val network = standing.values.takeIf { ofNetwork > 0 && standing.turned == turned }
        val wave = track?.takeIf { way == turned }?.gain()
        val view = views.single { it.turned == turned }
        val values = IntArray(view.rows * view.places * 3) {
            val value = (if (network == null) 0.0 else ofNetwork * network[it]) +
                (if (wave == null) 0.0 else ofWave * wave[it])
            round(value).toInt().coerceIn(-128, 127)
        }
        return Gain(view, values)
    }

    fun steadied(factor: Int, shares: Shares): Shares {
        val (colour, brightness) = switches.getOrPut(factor) { Switch() to Switch() }
        return Shares(colour.update(shares.colour > 0), brightness.update(shares.brightness > 0))
    }

    /** Gives the bands that are most surely there, and whether they are turned. A cut forgets all. */
    private fun follow(frame: Picture, views: List<Thumbnail>): Pair<Boolean, Track>? {
        val before = looks
        looks = views.associate { it.turned to lazy { Look(it) } }
        if (size == frame.width to frame.height) {
            if (!isKnown && min(frame.width, frame.height) >= FEWEST_COLUMNS) {
                for (view in views) bands.getOrPut(view.turned) { Bands(view) }
            }
            val changes = bands.mapValues { Change(before.getValue(it.key).value, looks.getValue(it.key).value) }
            if (changes.isEmpty() || !changes.values.all { it.isUnrelated }) {
                return changes
                    .mapNotNull { (way, change) -> bands.getValue(way).follow(change)?.let { way to it } }
                    .maxByOrNull { it.second.presence }
            }
        }
        size = frame.width to frame.height
        standing = Standing()
        bands.clear()
        switches.clear()
        return null
    }
}

/** The network's gain. Its errors vary with the scene, so they fade in a running mean. */
private class Standing {
    private val switch = Switch()
    var turned = false
    var values = DoubleArray(0)

    /** Gives the share of `values` to apply. */
    fun follow(views: List<Thumbnail>, passes: Passes): Double {
        val gains = views.map(passes::gain)
        val found = passes.believed(gains)
        val isFresh = switch.share == 0 || (found != null && found.view.turned != turned)
        if (switch.update(found != null) == 0) return 0.0
        turned = found?.view?.turned ?: turned
        val now = gains.single { it.view.turned == turned }.values.run { DoubleArray(size) { this[it].toDouble() } }
        val step = DoubleArray(now.size) { if (isFresh) 0.0 else now[it] - values[it] }
        // A large change is the bands' own, and is followed at once.
        val rate = (2 * (step dot step) / ((now dot now) + 1)).coerceIn(0.1, 1.0)
        values = DoubleArray(now.size) { now[it] - step[it] * (1 - rate) }
        return switch.share.toDouble() / WHOLE
    }
}

/** The first frame decides at once. After that it takes a run of them, and then a fade. */
private class Switch {
    private var isOn: Boolean? = null
    private var against = 0
    var share = 0

    fun update(fires: Boolean): Int {
        if (isOn == null) {
            isOn = fires
            share = if (fires) WHOLE else 0
        }
        against = if (fires == isOn) 0 else against + 1
        if (against == (if (fires) FRAMES_TO_START else FRAMES_TO_STOP)) {
            isOn = fires
            against = 0
        }
        share = (share + if (isOn == true) FADE else -FADE).coerceIn(0, WHOLE)
        return share
    }

    private companion object {
        const val FRAMES_TO_START = 3
        const val FRAMES_TO_STOP = 15
        const val FADE = 2 // a frame
    }
}
