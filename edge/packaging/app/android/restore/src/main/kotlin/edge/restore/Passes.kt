package edge.restore

import edge.restore.stream.Memory
import kotlin.math.max

/** A share of a correction is in 16ths. */
internal const val WHOLE = 16

/** Of the tile model's correction. */
internal data class Shares(val colour: Int, val brightness: Int)

private typealias Remedy = (ByteArray) -> ByteArray

/** A photo through a bundle's files: the overview, coarse copies, and then the tiles. */
internal class Passes(private val manifest: Manifest, private val run: (ModelFile, ByteArray) -> ByteArray) {
    private val rules = manifest.rules
    private val overview = manifest.files[OVERVIEW]?.takeIf { rules != null }
    private val detector = manifest.files[DETECTOR]?.takeIf { rules != null }
    private val patches = List(rules?.coarseSides.orEmpty().size + 1) { ByteArray(detector?.input?.size ?: 0) }
    private val tiler by lazy { Tiler(manifest) }

    /**
     * `result` is also the working copy, and may be `picture` itself. `progress` is called between
     * steps with the share of the tiles that are done or not needed, and may throw to stop the work.
     * A frame comes with the `memory` of its stream.
     */
    fun restore(picture: Picture, result: Canvas, memory: Memory? = null, progress: (Float) -> Unit) {
        progress(0f)
        val model = manifest.files[TILE]
        val factors = if (model == null) listOf() else coarseFactors(max(picture.width, picture.height)) + 1
        val views = thumbnails(picture)
        // Most pictures need no work, so the one reading also serves the detector and fills the result.
        val mosaics = factors.zip(patches) { factor, bytes -> detector?.let { Mosaic(picture, factor, it, bytes) } }
        val reductions = views.map { it.reduction } + mosaics.mapNotNull { it?.reduction }
        val isSurveyed = views.isNotEmpty() || detector != null
        var isFilled = isSurveyed && manifest.scale == 1
        if (isSurveyed) survey(picture, reductions) { y, row ->
            mosaics.lastOrNull()?.see(y, row)
            if (isFilled && result !== picture) result.write(y, row)
        }

        var work = picture
        var isChanged = false
        fun correct(correction: Correction, isGain: Boolean) {
            val corrected = Corrected(work, correction, isGain)
            work = if (manifest.scale == 1) result.fill(corrected) else corrected
            isChanged = true
        }
        val gain = if (memory == null) believed(views.map(::gain)) else memory.gain(picture, views, this)
        gain?.let { correct(it.correction(), isGain = true) }

        val counts = factors.map { tiler.count(ceilDiv(picture.width, it), ceilDiv(picture.height, it)) }
        val total = counts.sum().toFloat()
        for ((index, factor) in factors.withIndex()) {
            var done = counts.take(index).sum()
            progress(done / total)
            val small by lazy { if (factor > 1) reduce(work, factor) else work }
            val found = shares(if (isChanged) detector?.let { Mosaic(small, 1, it, patches[0]).read() } else mosaics[index])
            val remedy = remedy(memory?.steadied(factor, found) ?: found) { tile ->
                progress(done++ / total)
                run(model!!, tile)
            } ?: continue
            if (factor > 1) {
                correct(coarse(small as Pixels, factor, remedy), isGain = false)
            } else {
                tiler.restore(work, result, remedy)
                isFilled = true
            }
        }
        if (!isFilled && work !== result) result.fill(enlarged(work, manifest.scale))
    }

    fun gain(view: Thumbnail) = view.gainFrom(run(overview!!, view.bytes()))

    /** Bands run across the picture or down it, so the larger of the two gains is taken. */
    fun believed(gains: List<Gain>) = gains.maxByOrNull { it.size }?.takeIf {
        rules != null && it.size >= rules.leastGain && it.regularity() >= rules.leastRegularity
    }

    private fun thumbnails(picture: Picture) = listOf(false, true).mapNotNull { turned ->
        val rows = if (turned) picture.width else picture.height
        overview?.takeIf { rows >= FEWEST_ROWS }?.let { Thumbnail(picture, it, turned) }
    }

    /** Large rain and broad fringes look to the tile model like its own, once they are reduced. */
    private fun coarseFactors(longerSide: Int) =
        rules?.coarseSides.orEmpty().map { (2 * longerSide + it) / (2 * it) }.distinct().filter { it > 1 }

    private fun coarse(small: Pixels, factor: Int, remedy: Remedy): Correction {
        val restored = Pixels(small.width, small.height).also { tiler.restore(small, it, remedy) }
        return Correction(small.width, small.height, factor, factor).apply {
            for (at in small.colours.indices) for (index in 0..2) {
                val change = restored.colours[at].channel(index) - small.colours[at].channel(index)
                values[3 * at + index] = change.toShort()
            }
        }
    }

    /** If the evidence is weak, pixels keep their brightness, where texture lies, so a mistake costs little. */
    private fun shares(mosaic: Mosaic?): Shares {
        if (mosaic == null || detector == null || rules == null) return Shares(WHOLE, WHOLE)
        val levels = run(detector, mosaic.bytes)
        val found = rules.triggers.mapIndexed { index, trigger ->
            val ranked = IntArray(detector.output.size / 3) { levels[3 * it + index].level }.apply { sort() }
            ranked.takeLast(trigger.cells).average() to trigger
        }
        if (found.any { (level, trigger) -> level >= trigger.level }) return Shares(WHOLE, WHOLE)
        return Shares(if (found.any { (level, trigger) -> level >= trigger.colourLevel }) WHOLE else 0, 0)
    }

    /** What each tile is to get. */
    private fun remedy(shares: Shares, model: Remedy): Remedy? = when (shares) {
        Shares(WHOLE, WHOLE) -> model
        Shares(0, 0) -> null
        else -> { tile -> inPart(tile, model(tile), shares) }
    }

    private fun inPart(tile: ByteArray, restored: ByteArray, shares: Shares): ByteArray {
        val result = ByteArray(tile.size)
        for (start in tile.indices step 3) {
            var sum = 1
            for (at in start until start + 3) sum += restored[at].level - tile[at].level
            val rest = sum.floorDiv(3) * (shares.brightness - shares.colour) + WHOLE / 2
            for (at in start until start + 3) {
                val change = (restored[at].level - tile[at].level) * shares.colour + rest
                result[at] = clipped(tile[at].level + change.floorDiv(WHOLE)).toByte()
            }
        }
        return result
    }

    private companion object {
        const val FEWEST_ROWS = 96 // in less, a few bands cannot be told from the scene
    }
}
