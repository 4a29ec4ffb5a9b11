// A share of the correction: the result, moved back toward what doing nothing gives.

extension Pixels {
    var isOpaque: Bool {
        (0..<height).allSatisfy { y in (0..<width).allSatisfy { pixels(y)[$0].w == 255 } }
    }

    /// Takes the baseline's alpha.
    func weaken(to strength: Float, over baseline: Pixels) {
        for y in 0..<height {
            let (own, other) = (row(y), baseline.row(y))
            for at in 0..<width * 4 { own[at] = blended(other[at], own[at], strength) }
            for x in 0..<width { own[x &* 4 &+ 3] = other[x &* 4 &+ 3] }
        }
    }

    /// Gives each row of the bicubic enlargement, as Pillow computes it.
    func enlarge(by scale: Int, each: (_ y: Int, _ line: Pixels) -> Void) throws {
        let across = (0..<width * scale).map { Bicubic($0, scale: scale, length: width) }
        let lines = try Pixels(Size(across.count, 4))  // the last that were widened
        let line = try Pixels(Size(across.count, 1))
        var widened = 0
        for y in 0..<height * scale {
            let down = Bicubic(y, scale: scale, length: height)
            while widened <= down.last {
                let (from, to) = (pixels(widened), lines.pixels(widened % 4))
                for (x, taps) in across.enumerated() {
                    var total = SIMD4<Int32>.zero
                    for tap in 0..<4 {
                        let pixel = from[min(taps.first &+ tap, taps.last)]
                        let levels = SIMD4(Int32(pixel.x), Int32(pixel.y), Int32(pixel.z), Int32(pixel.w))
                        total &+= levels &* taps.weights[tap]
                    }
                    let level = Bicubic.level
                    to[x] = SIMD4(level(total.x), level(total.y), level(total.z), level(total.w))
                }
                widened += 1
            }
            let rows = (0..<4).map { lines.row((down.first + $0) % 4) }
            let (a, b, c, d, weights) = (rows[0], rows[1], rows[2], rows[3], down.weights)
            for at in 0..<line.width * 4 {
                let upper: Int32 = Int32(a[at]) &* weights.x &+ Int32(b[at]) &* weights.y
                let lower: Int32 = Int32(c[at]) &* weights.z &+ Int32(d[at]) &* weights.w
                line.base[at] = Bicubic.level(upper &+ lower)
            }
            each(y, line)
        }
    }
}

/// The lines that one line of an enlargement is made from.
private struct Bicubic {
    private static let bits: Int32 = 22

    let first: Int
    let last: Int
    let weights: SIMD4<Int32>  // those past `last` are zero

    init(_ place: Int, scale: Int, length: Int) {
        let centre = (Double(place) + 0.5) / Double(scale)
        first = max(Int(centre - 1.5), 0)
        last = min(Int(centre + 2.5), length) - 1
        let kernel = (first...last).map { (line: Int) -> Double in
            let x: Double = abs(Double(line) + 0.5 - centre)
            if x < 1 { return (1.5 * x - 2.5) * x * x + 1 }
            let outer: Double = ((x - 5) * x + 8) * x - 4
            return x < 2 ? outer * -0.5 : 0
        }
        let total = kernel.reduce(0, +)
        let rounded = kernel.map { Int32(($0 / total * Double(1 << Self.bits)).rounded()) }
        weights = SIMD4((rounded + [0, 0, 0]).prefix(4))
    }

    @inline(__always) static func level(_ sum: Int32) -> UInt8 {
        UInt8(truncatingIfNeeded: min(max((sum &+ 1 << (bits - 1)) &>> bits, 0), 255))
    }
}
