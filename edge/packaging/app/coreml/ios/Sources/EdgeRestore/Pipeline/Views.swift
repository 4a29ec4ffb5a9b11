// What the overview network and the detector say about a whole photo, from small views of it.

private let neutral: Int16 = 128  // the level at which a map says nothing

/// The picture reduced to fit the overview, and transposed if it is `turned`.
struct Thumbnail {
    let turned: Bool
    let pooled: Int  // a gain has one place for this many columns
    fileprivate let factors: Size  // the way up that the photo is
    private let small: Pixels

    var rows: Int { turned ? small.width : small.height }
    var columns: Int { turned ? small.height : small.width }
    var places: Int { (columns + pooled - 1) / pooled }

    init(_ picture: Pixels, for overview: any Model, turned: Bool) throws {
        factors = picture.size.divided(by: overview.input.transposed(if: turned))
        small = try picture.reduced(by: factors)
        pooled = overview.input.width / overview.output.width
        self.turned = turned
    }

    subscript(y: Int, x: Int) -> SIMD4<UInt8> { small.pixels(turned ? x : y)[turned ? y : x] }

    func gain(from overview: any Model) throws -> Gain {
        var values = [Int16](repeating: 0, count: rows * places * 3)
        try overview.run { input in
            input.fill(black)
            for y in 0..<rows { for x in 0..<columns { input.pixels(y)[x] = self[y, x] } }
        } read: { map in
            for y in 0..<rows {
                for at in 0..<places * 3 {
                    values[y * places * 3 + at] = Int16(map.row(y)[at / 3 * 4 + at % 3]) - neutral
                }
            }
        }
        return Gain(self, values)
    }
}

struct Gain {
    let view: Thumbnail
    let values: [Int16]  // in 256ths above one, for each of its rows, places and colours
    let size: Double  // the mean of their sizes

    init(_ view: Thumbnail, _ values: [Int16]) {
        (self.view, self.values) = (view, values)
        size = Double(values.reduce(0) { $0 &+ Int($1.magnitude) }) / Double(values.count)
    }

    /// The way up that the photo is.
    func correction() throws -> Correction {
        let (turned, places) = (view.turned, view.places)
        let cells = try Raster<Int16>(Size(places, view.rows).transposed(if: turned))
        for y in 0..<view.rows {
            for x in 0..<places {
                let at = 3 * (y * places + x)
                cells.pixels(turned ? x : y)[turned ? y : x] = SIMD4(
                    values[at], values[at + 1], values[at + 2], 0)
            }
        }
        let pooled = Size(view.pooled, 1).transposed(if: turned)
        return Correction(cells: cells, factors: view.factors.times(pooled))
    }

    /// How well its green repeats itself, at lags past the first at which it differs. From 0 to 1.
    var regularity: Double {
        let green = stride(from: 1, to: values.count, by: 3).map { Int(values[$0]) }
        let likenesses = (1..<view.rows / 2).map { lag -> Double in
            var (product, power) = (0, 0)
            for (one, other) in zip(green.dropFirst(lag * view.places), green) {
                product += one * other
                power += one * one + other * other
            }
            return 2 * Double(product) / Double(max(power, 1))
        }
        return likenesses.drop { $0 >= 0 }.reduce(0, max)
    }
}

/// For red, green and blue in the detector's map: the levels of its cells, the highest first.
/// The detector sees patches at the picture's own resolution, spread evenly over it.
func evidence(from detector: any Model, for picture: Pixels) throws -> [[UInt8]] {
    let (cells, patch) = (detector.output, detector.input.divided(by: detector.output))
    func start(_ index: Int, of count: Int, length: Int, side: Int) -> Int {
        max(length - side, 0) * (2 * index + 1) / (2 * count)
    }
    var found: [SIMD4<UInt8>] = []
    try detector.run { mosaic in
        for y in 0..<mosaic.height {
            let (row, inside) = y.quotientAndRemainder(dividingBy: patch.height)
            let top = start(row, of: cells.height, length: picture.height, side: patch.height)
            for column in 0..<cells.width {
                picture.copy(
                    row: reflected(top + inside, length: picture.height),
                    left: start(column, of: cells.width, length: picture.width, side: patch.width),
                    count: patch.width, to: mosaic.pixels(y) + column * patch.width)
            }
        }
    } read: { map in
        for y in 0..<map.height {
            found += UnsafeBufferPointer(start: map.pixels(y), count: map.width)
        }
    }
    return [2, 1, 0].map { colour in found.map { $0[colour] }.sorted(by: >) }
}
