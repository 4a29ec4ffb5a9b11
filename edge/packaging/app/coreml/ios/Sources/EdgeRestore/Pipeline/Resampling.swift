// Reducing a picture, and enlarging a correction, by whole factors and in integers.
// No sum here can overflow, so the wrapping operators only spare the checks.

extension Pixels {
    /// The rounded mean of each cell, opaque. The last row and column of cells may be smaller.
    func reduced(by factors: Size) throws -> Pixels {
        // Narrow sums are faster, and hold all but the cells of very large photos.
        factors.width * factors.height <= 256
            ? try reduced(by: factors, summingIn: UInt16.self)
            : try reduced(by: factors, summingIn: UInt32.self)
    }

    @inline(__always)
    private func reduced<Sum: FixedWidthInteger & SIMDScalar>(
        by factors: Size, summingIn _: Sum.Type
    ) throws -> Pixels {
        let small = try Pixels(size.divided(by: factors))
        let sums = try Raster<Sum>(Size(width, 1))
        let (values, whole) = (sums.row(0), width / factors.width)

        @inline(__always) func average(_ cells: Range<Int>, of size: Size, into row: Int) {
            let (count, totals) = (size.width * size.height, sums.pixels(0))
            let half = SIMD4<Sum>(repeating: Sum(truncatingIfNeeded: count / 2))
            @inline(__always) func gather(_ width: Int) {
                for cell in cells {  // each total takes the place of a column that is used up
                    let columns = totals + cell &* factors.width
                    var sum = half
                    for x in 0..<width { sum &+= columns[x] }
                    totals[cell] = sum
                }
            }
            switch size.width {  // a short loop is fast only if it is unrolled
            case 2: gather(2)
            case 3: gather(3)
            case 4: gather(4)
            default: gather(size.width)
            }
            let (means, all) = (small.row(row), cells.lowerBound * 4..<cells.upperBound * 4)
            if count > 1 && count <= 16 {  // multiplying by this divides exactly, in 16-bit lanes
                let inverse = UInt32(UInt16((1 << 16 + count - 1) / count))
                for at in all {
                    means[at] = UInt8(truncatingIfNeeded: (UInt32(truncatingIfNeeded: values[at]) &* inverse) &>> 16)
                }
            } else {  // and by this, for cells of up to a million pixels
                let inverse = UInt64((1 << 48 + count - 1) / count)
                for at in all {
                    means[at] = UInt8(truncatingIfNeeded: (UInt64(truncatingIfNeeded: values[at]) &* inverse) &>> 48)
                }
            }
            let pixels = UnsafeMutableRawPointer(means).assumingMemoryBound(to: UInt32.self)
            let alpha = alphaBits
            for cell in cells { pixels[cell] |= alpha }
        }

        for cellRow in 0..<small.height {
            let top = cellRow * factors.height
            let lines = min(factors.height, height - top)
            values.update(repeating: 0, count: width * 4)
            for y in top..<top + lines {
                let levels = row(y)
                for at in 0..<width * 4 { values[at] &+= Sum(truncatingIfNeeded: levels[at]) }
            }
            average(0..<whole, of: Size(factors.width, lines), into: cellRow)
            if whole < small.width {
                average(whole..<small.width, of: Size(width % factors.width, lines), into: cellRow)
            }
        }
        return small
    }
}

/// A value for each cell of `factors` pixels, from -255 to 255. Alpha's are zero.
struct Correction {
    let cells: Raster<Int16>
    let factors: Size

    func add(to picture: Pixels) throws {
        try apply(to: picture) { _, value in value }
    }

    /// As a gain, in 256ths above one and from -128 to 127.
    func multiply(_ picture: Pixels) throws {
        try apply(to: picture) { level, value in (level &* value &+ 128) &>> 8 }
    }

    /// Enlarges bilinearly, along the rows first, and adds `change(level, value)` to each level.
    @inline(__always)
    private func apply(to picture: Pixels, change: (Int16, Int16) -> Int16) throws {
        let across = (0..<picture.width).map { Neighbours($0, factors.width, cells.width) }
        let lines = try Raster<Int16>(Size(picture.width, 2))  // of even and odd rows of cells
        var widened = 0
        for y in 0..<picture.height {
            let down = Neighbours(y, factors.height, cells.height)
            while widened <= down.second {
                let (values, line) = (cells.pixels(widened), lines.pixels(widened % 2))
                for (x, each) in across.enumerated() {
                    let (left, right) = (values[each.first], values[each.second])
                    line[x] = left &+ ((right &- left) &* each.weight &+ 32) &>> 6
                }
                widened += 1
            }
            let (above, below) = (lines.row(down.first % 2), lines.row(down.second % 2))
            let levels = picture.row(y)
            for at in 0..<picture.width * 4 {
                let value = above[at] &+ ((below[at] &- above[at]) &* down.weight &+ 32) &>> 6
                let level = Int16(levels[at])
                levels[at] = UInt8(
                    truncatingIfNeeded: min(max(level &+ change(level, value), 0), 255))
            }
        }
    }
}

/// The cells whose centres a pixel lies between, and the second one's weight in 64ths.
private struct Neighbours {
    let first: Int
    let second: Int
    let weight: Int16

    init(_ pixel: Int, _ factor: Int, _ cells: Int) {
        let (after, part) = (2 * pixel + 1 + factor).quotientAndRemainder(dividingBy: 2 * factor)
        first = min(max(after - 1, 0), cells - 1)
        second = min(after, cells - 1)
        weight = Int16((part * 64 + factor) / (2 * factor))
    }
}
