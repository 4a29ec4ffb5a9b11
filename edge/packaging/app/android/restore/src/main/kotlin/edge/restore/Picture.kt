package edge.restore

import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.math.max
import kotlin.math.min

internal const val OPAQUE = 0xff shl 24

/** ARGB colours, read a row at a time, so that no step holds a copy of a whole photo. */
internal interface Picture {
    val width: Int
    val height: Int

    fun read(y: Int, row: IntArray)
}

internal interface Canvas : Picture {
    fun write(y: Int, row: IntArray)
}

/** `source` may be a view of this canvas, as long as each row needs only the same row. */
internal fun <T : Canvas> T.fill(source: Picture): T = apply {
    val row = IntArray(width)
    for (y in 0 until height) {
        source.read(y, row)
        write(y, row)
    }
}

internal fun Picture.isOpaque(): Boolean {
    val row = IntArray(width)
    return (0 until height).all { y ->
        read(y, row)
        row.fold(OPAQUE) { all, colour -> all and colour } == OPAQUE
    }
}

/** For small pictures only. */
internal class Pixels(override val width: Int, override val height: Int) : Canvas {
    val colours = IntArray(width * height)

    override fun read(y: Int, row: IntArray) = System.arraycopy(colours, y * width, row, 0, width)

    override fun write(y: Int, row: IntArray) = System.arraycopy(row, 0, colours, y * width, width)
}

internal val Byte.level get() = toInt() and 0xff

/** 0 is red, 1 green and 2 blue. */
internal fun Int.channel(index: Int) = this shr 16 - 8 * index and 0xff

internal fun ByteArray.setColour(at: Int, colour: Int) {
    this[at] = (colour shr 16).toByte()
    this[at + 1] = (colour shr 8).toByte()
    this[at + 2] = colour.toByte()
}

/** Four pixels make three words, which are much quicker to store than twelve bytes. */
internal fun ByteArray.setColours(start: Int, colours: IntArray) {
    val fours = colours.size / 4
    val words = IntArray(3 * fours)
    for (at in 0 until fours) {
        val second = colours[4 * at + 1]
        val third = colours[4 * at + 2]
        words[3 * at] = Integer.reverseBytes(colours[4 * at] shl 8 or (second shr 16 and 0xff))
        words[3 * at + 1] = Integer.reverseBytes(second shl 16 or (third shr 8 and 0xffff))
        words[3 * at + 2] = Integer.reverseBytes(third shl 24 or (colours[4 * at + 3] and 0xffffff))
    }
    ByteBuffer.wrap(this, start, 4 * words.size).order(ByteOrder.LITTLE_ENDIAN).asIntBuffer().put(words)
    for (x in 4 * fours until colours.size) setColour(start + 3 * x, colours[x])
}

internal fun ByteArray.colourAt(at: Int) =
    OPAQUE or (this[at].level shl 16) or (this[at + 1].level shl 8) or this[at + 2].level

internal fun clipped(level: Int) = min(max(level, 0), 255)

internal fun ceilDiv(size: Int, step: Int) = (size + step - 1) / step

/** Mirrored at the edges, which are not repeated. */
internal fun reflected(at: Int, length: Int): Int {
    val period = max(2 * length - 2, 1)
    return min(at % period, period - at % period)
}
