import Foundation

public struct RestoreError: LocalizedError, CustomStringConvertible {
    public let description: String
    public var errorDescription: String? { description }

    init(_ description: String) { self.description = description }
}

struct Size: Equatable {
    let width: Int
    let height: Int

    init(_ width: Int, _ height: Int) { (self.width, self.height) = (width, height) }

    func transposed(if turned: Bool) -> Size { turned ? Size(height, width) : self }
    func times(_ other: Size) -> Size { Size(width * other.width, height * other.height) }
    func times(_ scale: Int) -> Size { times(Size(scale, scale)) }

    /// Rounded up.
    func divided(by other: Size) -> Size {
        Size((width + other.width - 1) / other.width, (height + other.height - 1) / other.height)
    }
}

/// Four values for each pixel: blue, green, red and alpha. Copies share their memory.
struct Raster<Value: FixedWidthInteger & SIMDScalar> {
    let base: UnsafeMutablePointer<Value>
    let size: Size
    let stride: Int
    var owner: AnyObject?  // keeps `base` alive

    var width: Int { size.width }
    var height: Int { size.height }

    func row(_ y: Int) -> UnsafeMutablePointer<Value> { base + y * stride }

    func pixels(_ y: Int) -> UnsafeMutablePointer<SIMD4<Value>> {
        UnsafeMutableRawPointer(row(y)).assumingMemoryBound(to: SIMD4<Value>.self)
    }

    func part(left: Int, top: Int, size: Size) -> Raster {
        Raster(base: row(top) + left * 4, size: size, stride: stride, owner: owner)
    }

    func rows(_ rows: Range<Int>) -> Raster {
        part(left: 0, top: rows.lowerBound, size: Size(width, rows.count))
    }

    func fill(_ pixel: SIMD4<Value>) {
        for y in 0..<height { pixels(y).update(repeating: pixel, count: width) }
    }

    /// Copies `count` pixels of a row from `left` on, and reflects those that it lacks.
    func copy(row y: Int, left: Int, count: Int, to line: UnsafeMutablePointer<SIMD4<Value>>) {
        let inside = min(count, width - left)
        line.update(from: pixels(y) + left, count: inside)
        for x in inside..<count { line[x] = pixels(y)[reflected(left + x, length: width)] }
    }
}

extension Raster {
    /// New, and all zeros.
    init(_ size: Size) throws {
        guard let memory = calloc(size.width * size.height, MemoryLayout<SIMD4<Value>>.size) else {
            throw RestoreError("There is no memory for \(size.width)x\(size.height) pixels.")
        }
        let base = memory.assumingMemoryBound(to: Value.self)
        self.init(base: base, size: size, stride: size.width * 4, owner: Allocation(memory))
    }
}

private final class Allocation {
    private let memory: UnsafeMutableRawPointer

    init(_ memory: UnsafeMutableRawPointer) { self.memory = memory }
    deinit { free(memory) }
}

/// With straight alpha, which no pass changes.
typealias Pixels = Raster<UInt8>

let black = SIMD4<UInt8>(0, 0, 0, 255)
let alphaBits = UInt32(littleEndian: 0xFF00_0000)

/// The line that stands for one beyond a picture's end.
func reflected(_ place: Int, length: Int) -> Int {
    let period = max(2 * length - 2, 1)
    return min(place % period, period - place % period)
}

/// `from` moved toward `to`, with a half rounded to even.
@inline(__always) func blended(_ from: UInt8, _ to: UInt8, _ weight: Float) -> UInt8 {
    let level = Float(from) + (Float(to) - Float(from)) * weight
    // The sum has no bits for a fraction. Unlike a conversion, this cannot trap, so it vectorizes.
    return UInt8(truncatingIfNeeded: (level + 0x1p23).bitPattern)
}

/// A file that takes pictures of one size.
protocol Model {
    var input: Size { get }
    var output: Size { get }

    func run(fill: (Pixels) -> Void, read: (Pixels) -> Void) throws
}
