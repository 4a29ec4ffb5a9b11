package edge.restore.sample

import android.Manifest
import android.content.Intent
import android.graphics.Bitmap
import android.graphics.ImageDecoder
import android.net.Uri
import android.os.Bundle
import androidx.activity.ComponentActivity
import androidx.activity.result.PickVisualMediaRequest
import androidx.activity.result.contract.ActivityResultContracts.PickVisualMedia
import androidx.activity.result.contract.ActivityResultContracts.RequestPermission
import androidx.camera.core.CameraSelector
import androidx.camera.core.ImageAnalysis
import androidx.camera.lifecycle.ProcessCameraProvider
import androidx.core.content.FileProvider
import edge.restore.Benchmark
import edge.restore.Restorer
import java.io.File
import java.util.concurrent.CancellationException
import java.util.concurrent.CompletableFuture
import kotlin.concurrent.thread

class MainActivity : ComponentActivity() {
    private lateinit var restorer: Restorer
    private lateinit var screen: Screen
    private var photo: Bitmap? = null
    private var work: CompletableFuture<Bitmap>? = null
    private var camera: ProcessCameraProvider? = null

    private val picker = registerForActivityResult(PickVisualMedia()) { uri -> uri?.let(::open) }
    private val cameraPermission = registerForActivityResult(RequestPermission()) { isGranted ->
        if (isGranted) startPreview() else screen.say("The live preview needs the camera.")
    }

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        val buttons = mapOf<String, () -> Unit>(
            "Photo" to { picker.launch(PickVisualMediaRequest(PickVisualMedia.ImageOnly)) },
            "Live" to { cameraPermission.launch(Manifest.permission.CAMERA) },
            "Benchmark" to ::benchmark,
        )
        screen = Screen(this, buttons, onStrength = ::restorePhoto)
        setContentView(screen.root)
        restorer = Restorer(this)
        restorer.placement().whenComplete { placement, error ->
            screen.say(error?.toString() ?: "On the ${placement.accelerator}. ${placement.fallback.orEmpty()}")
        }
    }

    override fun onDestroy() {
        stop()
        restorer.close()
        super.onDestroy()
    }

    private fun stop() {
        camera?.unbindAll()
        work?.cancel(false)
        photo = null
    }

    private fun open(uri: Uri) {
        stop()
        inBackground {
            // ImageDecoder turns the photo upright. With BitmapFactory, give `restore` the orientation.
            val bitmap = ImageDecoder.decodeBitmap(ImageDecoder.createSource(contentResolver, uri)) { decoder, _, _ ->
                decoder.allocator = ImageDecoder.ALLOCATOR_SOFTWARE
            }
            runOnUiThread {
                photo = bitmap
                restorePhoto()
            }
        }
    }

    private fun restorePhoto() {
        val original = photo ?: return
        work?.cancel(false)
        work = restorer.restore(original, strength = screen.strength) { screen.say("${(100 * it).toInt()}%") }
        work?.whenComplete { restored, error ->
            if (error == null) screen.show(restored, original)
            if (error !is CancellationException) screen.say(error?.toString() ?: "Hold the picture to compare.")
        }
    }

    private fun startPreview() {
        stop()
        val analysis = ImageAnalysis.Builder().setBackpressureStrategy(ImageAnalysis.STRATEGY_KEEP_ONLY_LATEST).build()
        val stream = restorer.stream()
        analysis.setAnalyzer(mainExecutor) { frame ->
            val started = System.nanoTime()
            work = stream.restore(frame, strength = screen.strength)
            work?.whenComplete { restored, error ->
                if (error == null) screen.show(restored)
                if (error !is CancellationException) {
                    screen.say(error?.toString() ?: "${(System.nanoTime() - started) / 1_000_000} ms a frame")
                }
            }
        }
        val provider = ProcessCameraProvider.getInstance(this)
        provider.addListener({
            runCatching {
                camera = provider.get().also { it.bindToLifecycle(this, CameraSelector.DEFAULT_BACK_CAMERA, analysis) }
            }.onFailure { screen.say(it.toString()) }
        }, mainExecutor)
    }

    private fun benchmark() {
        stop()
        inBackground {
            val records = Benchmark(applicationContext).run(screen::say)
            val file = File(cacheDir, "records/${System.currentTimeMillis() / 1000}-android.record.json")
            file.parentFile?.mkdirs()
            file.writeText(records.toString(2))
            screen.say(List(records.length(), records::getJSONObject).joinToString("\n") {
                val agreement = it.getJSONObject("agreement")
                val verdict = if (agreement.getDouble("error") <= agreement.getDouble("limit")) "passed" else "FAILED"
                val frame = it.getJSONArray("whole").getJSONObject(0).getJSONObject("timing").getInt("median_ms")
                "${it.getString("ran_on")}: self-test $verdict, 1080p in $frame ms. ${it.optString("fallback")}"
            })
            val share = Intent(Intent.ACTION_SEND)
                .setType("application/json")
                .putExtra(Intent.EXTRA_STREAM, FileProvider.getUriForFile(this, "$packageName.records", file))
                .addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION)
            runOnUiThread { startActivity(Intent.createChooser(share, "Share the record")) }
        }
    }

    private fun inBackground(job: () -> Unit) {
        screen.setBusy(true)
        thread {
            runCatching(job).onFailure { screen.say(it.toString()) }
            screen.setBusy(false)
        }
    }
}
