package edge.restore

import ai.onnxruntime.OrtEnvironment
import ai.onnxruntime.OrtException
import ai.onnxruntime.OrtSession
import android.util.Log
import java.io.File
import java.util.UUID

private const val PROVIDER = "QNNExecutionProvider"
private val PROVIDER_OPTIONS = mapOf(
    "backend_type" to "htp",
    "offload_graph_io_quantization" to "0", // or the ops at a graph's ends are left to the CPU
    "htp_performance_mode" to "sustained_high_performance",
)

/** Snapdragon's NPU. Compiling takes seconds, so the result is kept beside the model's copy. */
internal class Hexagon(private val environment: OrtEnvironment) {
    // The provider can be registered only once in a process, and the app may have done so.
    private val devices = qnnDevices().ifEmpty {
        environment.registerExecutionProviderLibrary(PROVIDER, "libonnxruntime_providers_qnn.so")
        qnnDevices()
    }

    fun open(model: File, newOptions: () -> OrtSession.SessionOptions): OrtSession {
        check(devices.isNotEmpty()) { "There is no Snapdragon NPU, or Android is older than 12." }
        fun session(file: File, vararg entries: Pair<String, String>) = newOptions().run {
            // So that it throws where it would quietly use the CPU.
            addConfigEntry("session.disable_cpu_ep_fallback", "1")
            for ((key, value) in entries) addConfigEntry(key, value)
            addExecutionProvider(devices, PROVIDER_OPTIONS)
            environment.createSession(file.path, this)
        }

        val compiled = model.resolveSibling("qnn-${model.name}")
        try {
            if (compiled.exists()) return session(compiled)
        } catch (error: OrtException) { // as after an update of the runtime
            Log.w(TAG, "The compiled model no longer loads. Compiling it again.", error)
        }
        val partial = model.resolveSibling("qnn-${UUID.randomUUID()}.onnx")
        try {
            val saving = arrayOf("ep.context_enable" to "1", "ep.context_embed_mode" to "1")
            return session(model, *saving, "ep.context_file_path" to partial.path).also {
                partial.renameTo(compiled)
            }
        } finally {
            partial.delete()
        }
    }

    private fun qnnDevices() = environment.epDevices.filter { it.epName == PROVIDER }
}
