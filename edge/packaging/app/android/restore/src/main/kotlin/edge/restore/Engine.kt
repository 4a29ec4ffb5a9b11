package edge.restore

import android.content.Context
import android.graphics.Bitmap
import android.graphics.BitmapFactory
import edge.restore.stream.Memory
import java.io.File
import kotlin.math.max
import kotlin.math.sqrt
import org.json.JSONObject

internal const val ASSETS = "restore"
internal const val THREADS = 4
internal const val SELF_TEST_LIMIT = 0.15

/** The bundle in the assets, at work on the calling thread. A GPU's context belongs to one thread. */
internal class Engine(
    private val context: Context,
    private val folder: String,
    threads: Int,
    cpuOnly: Boolean,
) : AutoCloseable {
    init {
        require(threads >= 1) { "threads=$threads must be at least 1." }
    }

    val manifest = Manifest(JSONObject(asset("manifest.json").use { it.reader().readText() }))
    val models = Models(manifest.files.values, if (cpuOnly) CPU else manifest.accelerator) { file, accelerator ->
        openModel(copied(file).path, file, accelerator, threads)
    }
    private val passes = Passes(manifest, models::run)
    private var isChecked = false

    /** GPUs go wrong without an error, so nothing but the CPU is trusted before its self-test. */
    fun prepare() = apply {
        if (isChecked) return@apply
        models.load()
        val isWrong = models.placement.accelerator != CPU && selfTestError() > SELF_TEST_LIMIT
        if (isWrong && models.placement.accelerator != CPU) models.fallBack("failed the self-test")
        isChecked = true
    }

    fun restore(
        bitmap: Bitmap,
        into: Bitmap? = null,
        strength: Float = 1f,
        orientation: Orientation = Orientation.NORMAL,
        memory: Memory? = null,
        progress: (Float) -> Unit = {},
    ): Bitmap {
        require(strength in 0f..1f) { "The strength $strength must be from 0 to 1." }
        require(into !== bitmap) { "The bitmap to fill must not be the one to restore." }
        val isOnGpu = bitmap.config == Bitmap.Config.HARDWARE // whose pixels cannot be read
        val readable = if (isOnGpu) bitmap.copy(Bitmap.Config.ARGB_8888, false) else bitmap
        val picture = Upright(readable, orientation)
        val (width, height) = picture.width * manifest.scale to picture.height * manifest.scale
        val result = into ?: Bitmap.createBitmap(width, height, Bitmap.Config.ARGB_8888)
        require(result.isMutable && result.width == width && result.height == height) {
            "The bitmap to fill must be mutable, and ${width}x$height."
        }
        result.setHasAlpha(bitmap.hasAlpha())
        val canvas = BitmapCanvas(result)
        // The passes read the picture several times, and columns are slow to read.
        val isTurnedFirst = orientation.isTransposed && manifest.scale == 1
        passes.restore(if (isTurnedFirst) canvas.fill(picture) else picture, canvas, memory, progress)
        // A new bitmap says that it has alpha, even if it is opaque.
        if (strength < 1 || (bitmap.hasAlpha() && !Upright(readable, Orientation.NORMAL).isOpaque())) {
            canvas.fill(Mixed(enlarged(picture, manifest.scale), canvas, strength))
        }
        progress(1f)
        return result
    }

    /** It judges the correction, since a picture looks nearly right even when that is lost. */
    fun selfTestError(): Double {
        val (input, expected) = testPicture("input") to testPicture("expected")
        fun apart(picture: Pixels) = sqrt(
            expected.colours.indices.sumOf { at ->
                (0..2).sumOf {
                    val difference = picture.colours[at].channel(it) - expected.colours[at].channel(it)
                    difference * difference / 3.0
                }
            } / expected.colours.size
        )
        val got = Pixels(expected.width, expected.height).also { passes.restore(input, it) {} }
        val baseline = Pixels(expected.width, expected.height).fill(enlarged(input, manifest.scale))
        return apart(got) / max(apart(baseline), 4.0)
    }

    fun testPicture(name: String): Pixels {
        val bitmap = asset("self-test/$name.png").use { BitmapFactory.decodeStream(it) }
        checkNotNull(bitmap) { "The self-test's $name.png is damaged." }
        return Pixels(bitmap.width, bitmap.height).fill(BitmapCanvas(bitmap))
    }

    override fun close() = models.close()

    private fun asset(name: String) = context.assets.open("$folder/$name")

    /** The runtimes open files, and an asset is not one. */
    private fun copied(model: ModelFile): File {
        val file = File(context.cacheDir, "${model.sha256}-${model.name}")
        if (file.exists()) return file
        val partial = File.createTempFile("model", null, context.cacheDir)
        try {
            asset(model.name).use { from -> partial.outputStream().use { from.copyTo(it) } }
            check(partial.renameTo(file)) { "${model.name} could not be copied out of the assets." }
        } finally {
            partial.delete()
        }
        return file
    }
}
