package edge.restore

import android.content.Context
import android.graphics.Bitmap
import android.util.Log
import androidx.camera.core.ImageProxy
import edge.restore.stream.Memory
import java.util.concurrent.CancellationException
import java.util.concurrent.CompletableFuture
import java.util.concurrent.Executors
import java.util.concurrent.RejectedExecutionException

/**
 * Restores pictures with the models in the assets' `folder`. Any thread may call it. The work, the
 * progress and the results are on a thread of its own, and every error arrives in the future.
 */
class Restorer @JvmOverloads constructor(
    context: Context,
    folder: String = ASSETS,
    threads: Int = THREADS,
    cpuOnly: Boolean = false,
) : AutoCloseable {
    private val worker = Executors.newSingleThreadExecutor()
    private val engine = context.applicationContext.let { lazy { Engine(it, folder, threads, cpuOnly) } }

    init {
        placement() // loads the models while the app starts
    }

    /**
     * Gives an upright picture, with the transparency kept. Cancel the future to stop the work.
     *
     * @param into a mutable bitmap of the result's size, to be used again
     * @param strength the share of the correction, from 0 to 1
     * @param progress is told the share of the work that is done
     */
    @JvmOverloads
    fun restore(
        bitmap: Bitmap,
        into: Bitmap? = null,
        strength: Float = 1f,
        orientation: Orientation = Orientation.NORMAL,
        progress: (Float) -> Unit = {},
    ): CompletableFuture<Bitmap> = restore(bitmap, into, strength, orientation, null, progress)

    /** Takes a CameraX frame, and closes it whatever happens. Until then, CameraX drops newer ones. */
    @JvmOverloads
    fun restore(frame: ImageProxy, into: Bitmap? = null, strength: Float = 1f): CompletableFuture<Bitmap> =
        restore(frame, into, strength, null)

    /** For the frames of one clip or preview, which it restores without flicker. */
    fun stream() = Stream()

    /** Give it frames in order. Some may be dropped. A scene cut or a new size starts it afresh. */
    inner class Stream internal constructor() {
        private val memory = Memory()

        @JvmOverloads
        fun restore(
            bitmap: Bitmap,
            into: Bitmap? = null,
            strength: Float = 1f,
            orientation: Orientation = Orientation.NORMAL,
            progress: (Float) -> Unit = {},
        ): CompletableFuture<Bitmap> = restore(bitmap, into, strength, orientation, memory, progress)

        @JvmOverloads
        fun restore(frame: ImageProxy, into: Bitmap? = null, strength: Float = 1f): CompletableFuture<Bitmap> =
            restore(frame, into, strength, memory)

        /** The next frame starts a new shot. */
        fun reset() {
            later { memory.reset() }
        }
    }

    /** Whether this device gives the picture that the bundle was verified with. */
    fun selfTest(): CompletableFuture<Boolean> = later { selfTestError() <= SELF_TEST_LIMIT }

    fun placement(): CompletableFuture<Placement> = later { models.placement }

    /** Work that was given before is finished first. */
    @Synchronized
    override fun close() {
        if (worker.isShutdown) return
        worker.execute { if (engine.isInitialized()) engine.value.close() }
        worker.shutdown()
    }

    private fun restore(
        bitmap: Bitmap,
        into: Bitmap?,
        strength: Float,
        orientation: Orientation,
        memory: Memory?,
        progress: (Float) -> Unit,
    ): CompletableFuture<Bitmap> = later { stopIfCancelled ->
        this.restore(bitmap, into, strength, orientation, memory) {
            stopIfCancelled()
            progress(it)
        }
    }

    private fun restore(frame: ImageProxy, into: Bitmap?, strength: Float, memory: Memory?): CompletableFuture<Bitmap> =
        later(frame) { stopIfCancelled ->
            val orientation = Orientation.ofDegrees(frame.imageInfo.rotationDegrees)
            val bitmap = frame.toBitmap().apply { setHasAlpha(false) }
            try {
                this.restore(bitmap, into, strength, orientation, memory) { stopIfCancelled() }
            } finally {
                bitmap.recycle()
            }
        }

    @Synchronized
    private fun <T> later(held: AutoCloseable? = null, work: Engine.(() -> Unit) -> T): CompletableFuture<T> {
        val future = CompletableFuture<T>()
        fun stopIfCancelled() {
            if (future.isCancelled) throw CancellationException()
        }
        fun run() = held.use {
            stopIfCancelled()
            engine.value.prepare().work(::stopIfCancelled)
        }
        try {
            worker.execute {
                runCatching(::run).fold(future::complete) { error ->
                    // Logged too, since `thenAccept` shows nobody an error.
                    if (!future.isCancelled) Log.e(TAG, "The restorer failed.", error)
                    future.completeExceptionally(error)
                }
            }
        } catch (_: RejectedExecutionException) {
            held?.close()
            future.completeExceptionally(IllegalStateException("The restorer is closed."))
        }
        return future
    }
}
