package edge.restore

import ai.onnxruntime.OnnxJavaType
import ai.onnxruntime.OnnxTensor
import ai.onnxruntime.OrtEnvironment
import ai.onnxruntime.OrtSession
import android.system.Os
import java.io.File
import java.nio.ByteBuffer

private val environment by lazy {
    // Official builds report usage unless this is set before the library starts.
    Os.setenv("ORT_DISABLE_TELEMETRY", "1", true)
    OrtEnvironment.getEnvironment().apply { setTelemetry(false) }
}

private val hexagon by lazy { Hexagon(environment) }

internal fun openModel(path: String, file: ModelFile, accelerator: String, threads: Int): Model {
    val environment = environment // before any other class of the runtime
    val options = mutableListOf<OrtSession.SessionOptions>() // which must outlive the session
    fun newOptions() = OrtSession.SessionOptions().apply {
        setIntraOpNumThreads(threads)
        setMemoryPatternOptimization(false) // it doubles the peak memory from the second run on
    }.also(options::add)
    val session = try {
        if (accelerator == CPU) environment.createSession(path, newOptions()) else hexagon.open(File(path), ::newOptions)
    } catch (error: Throwable) {
        options.forEach { it.close() }
        throw error
    }
    return object : Model {
        val result = ByteArray(file.output.size)
        val ends = listOf(file.input, file.output)

        // A tensor uses a direct buffer without copying it.
        val buffers = ends.map { ByteBuffer.allocateDirect(it.size) }
        val tensors = ends.zip(buffers) { end, buffer ->
            OnnxTensor.createTensor(environment, buffer, end.shape, OnnxJavaType.UINT8)
        }

        override fun run(input: ByteArray): ByteArray {
            buffers[0].duplicate().put(input)
            session.run(mapOf(file.input.name to tensors[0]), mapOf(file.output.name to tensors[1])).close()
            buffers[1].duplicate().get(result)
            return result
        }

        override fun close() {
            tensors.forEach { it.close() }
            session.close()
            options.forEach { it.close() }
        }
    }
}
