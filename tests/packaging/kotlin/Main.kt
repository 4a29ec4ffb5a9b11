// Drives the library's public classes. Requests are JSON on stdin, and models run in Python.
import android.content.Context
import android.graphics.Bitmap
import android.util.Log
import androidx.camera.core.ImageInfo
import androidx.camera.core.ImageProxy
import edge.restore.Benchmark
import edge.restore.Orientation
import edge.restore.Restorer
import java.io.DataInputStream
import java.io.DataOutputStream
import java.io.File
import java.lang.management.ManagementFactory
import java.util.concurrent.CompletableFuture
import org.json.JSONArray
import org.json.JSONObject

var runtime = ""
var dependencies = ""
private val input = DataInputStream(System.`in`.buffered())
private val output = DataOutputStream(System.out.buffered())
private val restorers = mutableMapOf<String, Restorer>()
private lateinit var stream: Restorer.Stream
private var inPipe = 0L

private val threads = ManagementFactory.getThreadMXBean() // which is slow to look up

private fun cpuTime() = threads.currentThreadCpuTime

private fun receive() = ByteArray(input.readInt()).also(input::readFully)

private fun send(vararg parts: ByteArray) {
    for (part in parts) {
        output.writeInt(part.size)
        output.write(part)
    }
    output.flush()
}

fun throughPython(path: String, given: ByteArray, isOnGpu: Boolean = false): ByteArray {
    val started = cpuTime()
    check(File(path).length() > 0)
    send(JSONObject().put("run", path).put("gpu", isOnGpu).toString().toByteArray(), given)
    val result = receive()
    inPipe += cpuTime() - started
    check(result.isNotEmpty()) { "The device was lost." }
    return result
}

/** Rows of big-endian ARGB. A file that ends early has its last row repeated. */
private fun read(job: JSONObject) = Bitmap(job.getInt("width"), job.getInt("height")).apply {
    setHasAlpha(job.optBoolean("alpha"))
    val row = IntArray(width)
    File(job.getString("file")).inputStream().use { file ->
        for (y in 0 until height) {
            val bytes = file.readNBytes(4 * width)
            if (bytes.isNotEmpty()) java.nio.ByteBuffer.wrap(bytes).asIntBuffer().get(row)
            setPixels(row, 0, width, 0, y, width, 1)
        }
    }
    if (job.optBoolean("hardware")) config = Bitmap.Config.HARDWARE
}

private fun write(bitmap: Bitmap, job: JSONObject, answer: JSONObject) {
    val row = IntArray(bitmap.width)
    val bytes = java.nio.ByteBuffer.allocate(4 * row.size)
    File(job.getString("file")).outputStream().use { file ->
        for (y in 0 until bitmap.height step job.optInt("every", 1)) {
            bitmap.getPixels(row, 0, row.size, 0, y, row.size, 1)
            bytes.asIntBuffer().put(row)
            file.write(bytes.array())
        }
    }
    answer.put("width", bitmap.width)
}

private fun restore(restorer: Restorer, job: JSONObject, answer: JSONObject) {
    val bitmap = read(job)
    val strength = job.optDouble("strength", 1.0).toFloat()
    val into = job.optJSONArray("into")?.run { Bitmap(getInt(0), getInt(1)) }
    val frame = if (job.has("degrees")) ImageProxy(bitmap, ImageInfo(job.getInt("degrees"))) else null
    val future = CompletableFuture<CompletableFuture<Bitmap>>()
    val progress = JSONArray().also { answer.put("progress", it) }
    var started = 0L
    val orientation = Orientation.ofExif(job.optInt("exif"))
    fun note(share: Float) {
        check(Thread.currentThread().name != "main")
        if (progress.length() == 0) started = cpuTime() - inPipe
        answer.put("own_ms", (cpuTime() - inPipe - started) / 1e6)
        progress.put(share.toDouble())
        if (share > job.optDouble("cancel_after", 1.0)) future.get().cancel(false)
    }
    future.complete(
        when {
            job.has("streams") && frame != null -> stream.restore(frame, into, strength)
            job.has("streams") -> stream.restore(bitmap, into, strength, orientation, ::note)
            frame != null -> restorer.restore(frame, into, strength)
            else -> restorer.restore(bitmap, into, strength, orientation, ::note)
        }
    )
    val result = runCatching { future.get().get() }
    runCatching { restorer.placement().get() } // until the restorer's thread is idle
    answer.put("closings", frame?.closings)
    check(into == null || result.getOrThrow() === into)
    write(result.getOrThrow(), job, answer)
}

private fun serve(job: JSONObject, answer: JSONObject) {
    val name = job.getString("assets")
    val context = Context(File(name))
    runtime = job.optString("runtime", runtime)
    dependencies = job.optString("dependencies", dependencies)
    when (job.getString("do")) {
        "open" -> {
            restorers[name] = Restorer(context, threads = job.getInt("threads"))
            val placement = restorers.getValue(name).placement().get()
            answer.put("accelerator", placement.accelerator)
        }
        "restore" -> restore(restorers.getValue(name), job, answer)
        "stream" -> stream = restorers.getValue(name).stream()
        "reset" -> stream.reset()
        "self-test" -> answer.put("passed", restorers.getValue(name).selfTest().get())
        "placement" -> restorers.getValue(name).placement().get().run {
            answer.put("accelerator", accelerator).put("fallback", fallback)
        }
        "benchmark" -> answer.put("text", Benchmark(context, seconds = 0.0, sizes = listOf(300 to 200)).run().toString(2))
        "close" -> restorers.getValue(name).close()
        "forget" -> restorers.remove(name)?.close()
    }
}

fun main() {
    while (true) {
        val job = JSONObject(String(runCatching(::receive).getOrElse { kotlin.system.exitProcess(0) }))
        val answer = JSONObject()
        runCatching { serve(job, answer) }.onFailure { answer.put("error", (it.cause ?: it).toString()) }
        send(answer.put("log", JSONArray(Log.lines)).toString().toByteArray())
        Log.lines.clear()
    }
}
