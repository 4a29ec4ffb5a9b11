// How the light on each row changed between two frames, once the camera's motion is taken out.
import Foundation

private let pooledRows = 8  // in the first search, which makes its cells about square
private let reach = 6  // of each search, in its cells
private let steepestEdge: Float = 0.25  // so that one bright thing does not decide the motion
private let outlier: Float = 0.04  // a cell that differs from its row by this counts half
private let refinements: [Float] = [0.5, 0.2, 0.1]  // the same: misalignment makes outliers at first

struct Plane {
    let rows: Int
    let columns: Int
    let values: [Float]

    @inline(__always) init(_ rows: Int, _ columns: Int, _ value: (Int, Int) -> Float) {
        (self.rows, self.columns) = (rows, columns)
        values = [Float](unsafeUninitializedCapacity: rows * columns) { values, count in
            for y in 0..<rows { for x in 0..<columns { values[y &* columns &+ x] = value(y, x) } }
            count = rows * columns
        }
    }

    @inline(__always) subscript(y: Int, x: Int) -> Float {
        values.withUnsafeBufferPointer { $0[y &* columns &+ x] }
    }

    @inline(__always) func map(_ value: (Int, Int) -> Float) -> Plane { Plane(rows, columns, value) }

    @inline(__always) func rowSums(_ value: (Int, Int) -> Float) -> [Double] {
        var sums = [Double](repeating: 0, count: rows)
        for y in 0..<rows {
            var sum: Float = 0
            for x in 0..<columns { sum += value(y, x) }
            sums[y] = Double(sum)
        }
        return sums
    }

    var sums: [Double] { rowSums { self[$0, $1] } }

    func dots(_ other: Plane) -> [Double] { rowSums { self[$0, $1] * other[$0, $1] } }

    func centred(_ weights: Plane) -> Plane {
        let means = zip(dots(weights), weights.sums).map { Float($0 / $1) }
        return map { self[$0, $1] - means[$0] }
    }
}

/// A thumbnail, blurred along its rows, since they are too coarse to be shifted otherwise.
struct Look {
    let colours: [Plane]
    let trust: Plane
    /// In logarithms, a band adds the same to each cell of a row, and so leaves its edges alone.
    let light: Plane
    let edges: Plane
    let pooled: Plane

    init(_ view: Thumbnail) {
        let (rows, columns) = (view.rows, view.columns)
        @inline(__always) func blurred(_ value: (SIMD4<UInt8>) -> Float) -> Plane {
            let wide = Plane(rows, columns + 4) { value(view[$0, min(max($1 - 2, 0), columns - 1)]) }
            return Plane(rows, columns) { y, x in
                let outer: Float = wide[y, x] + wide[y, x + 4]
                let inner: Float = wide[y, x + 1] + wide[y, x + 3]
                return (outer + 4 * inner + 6 * wide[y, x + 2]) / 16
            }
        }
        colours = (0..<3).map { index in blurred { Float($0[index]) + 1 } }
        // The dark is noisy, and white is clipped. Each still counts a little, so rows have means.
        trust = blurred { pixel in
            let brightest = Float(max(pixel.x, pixel.y, pixel.z))
            return clamped(min(brightest - 4, 250 - brightest) / 30, 0.01, 1)
        }
        let light = logOfSum(colours)
        let edges = Plane(rows, columns - 1) {
            clamped(light[$0, $1 + 1] - light[$0, $1], -steepestEdge, steepestEdge)
        }
        pooled = Plane(rows / pooledRows, columns - 1) { y, x in
            (0..<pooledRows).reduce(0) { $0 + edges[y * pooledRows + $1, x] }
        }
        (self.light, self.edges) = (light, edges)
    }
}

private func logOfSum(_ colours: [Plane]) -> Plane {
    let (blue, green, red) = (colours[0], colours[1], colours[2])
    return red.map { log(red[$0, $1] + green[$0, $1] + blue[$0, $1]) }
}

/// The cells that have a partner `down` and `across` from them in the frame before.
struct Overlap {
    let down: Double
    let across: Double
    let top: Int
    let left: Int
    private let size: Size
    private let away: Size

    init(_ whole: Plane, down: Double, across: Double) {
        (self.down, self.across) = (down, across)
        away = Size(Int(across.rounded(.down)), Int(down.rounded(.down)))
        (top, left) = (max(-away.height, 0), max(-away.width, 0))
        size = Size(
            whole.columns - max(away.width + 1, 0) - left, whole.rows - max(away.height + 1, 0) - top)
    }

    func cut(_ now: Plane) -> Plane { Plane(size.height, size.width) { now[top + $0, left + $1] } }

    func moved(_ before: Plane) -> Plane {
        let (first, start) = (top + away.height, left + away.width)
        let (lower, right) = (Float(down - Double(away.height)), Float(across - Double(away.width)))
        let wide = Plane(size.height, size.width + 1) { y, x in
            let above = before[first + y, start + x]
            return above + (before[first + y + 1, start + x] - above) * lower
        }
        return Plane(size.height, size.width) { y, x in
            let own = wide[y, x]
            return own + (wide[y, x + 1] - own) * right
        }
    }
}

/// Over the cells that both frames show.
struct Change {
    let overlap: Overlap
    let cells: Plane
    let trust: Plane
    let profile: [[Double]]  // in grey and in each colour, without what moved in the row
    let weights: [Double]  // of the rows, which add up to one
    let isUnrelated: Bool

    init(from before: Look, to now: Look) {
        let overlap = motion(from: before, to: now)
        let (old, new) = (before.colours.map(overlap.moved), now.colours.map(overlap.cut))
        let (oldLight, light) = (logOfSum(old), overlap.cut(now.light))
        let (oldTrust, newTrust) = (overlap.moved(before.trust), overlap.cut(now.trust))
        let cells = light.map { light[$0, $1] - oldLight[$0, $1] }
        let trust = light.map { min(oldTrust[$0, $1], newTrust[$0, $1]) }
        let apart = cells.centred(agreeing(cells.centred(trust), trust, outlier))
        let agreed = agreeing(apart, trust, outlier)
        func size(_ plane: Plane) -> Double { plane.rowSums { abs(plane[$0, $1]) * trust[$0, $1] }.sum }
        func sums(_ colours: [Plane]) -> [[Double]] {
            let own = colours.map(agreed.dots)
            return [(0..<cells.rows).map { y in own.reduce(0) { $0 + $1[y] } }] + own
        }
        isUnrelated = size(apart) > 0.6 * size(light.centred(trust)) + 0.02 * trust.sums.sum
        profile = zip(sums(new), sums(old)).map { zip($0, $1).map { log($0 / $1) } }
        let totals = agreed.sums
        let total = totals.sum
        weights = totals.map { $0 / total }
        (self.overlap, self.cells, self.trust) = (overlap, cells, trust)
    }
}

/// A search to the nearest cell, and then Lucas and Kanade's steps.
private func motion(from before: Look, to now: Look) -> Overlap {
    let (pooled, light) = (now.pooled, now.light)
    let widest = Size(min(reach, pooled.columns / 5), min(reach, pooled.rows / 4))
    let coarse = bestShift(before.pooled, pooled, from: Size(0, 0), within: widest)
    let fine = bestShift(
        before.edges, now.edges, from: coarse.times(Size(1, pooledRows)), within: Size(0, reach))
    let vertical = light.map { y, x in
        y == 0 || y == light.rows - 1 ? 0 : (light[y + 1, x] - light[y - 1, x]) / 2
    }
    let horizontal = light.map { y, x in
        x == 0 || x == light.columns - 1 ? 0 : (light[y, x + 1] - light[y, x - 1]) / 2
    }
    let slopes = [vertical.centred(now.trust), horizontal.centred(now.trust)]
    var overlap = Overlap(light, down: Double(fine.height), across: Double(fine.width))
    for outlier in refinements {
        let (old, new) = (overlap.moved(before.light), overlap.cut(light))
        let trust = overlap.cut(now.trust)
        let apart = new.map { new[$0, $1] - old[$0, $1] }.centred(trust)
        let (weights, own) = (agreeing(apart, trust, outlier), slopes.map(overlap.cut))
        let weighted = own.map { slope in slope.map { slope[$0, $1] * weights[$0, $1] } }
        let normal = weighted.map { row in own.map { row.dots($0).sum } }
        // The ridge keeps a blank scene still.
        let step = solve(normal, ridge: 0.01, for: weighted.map { $0.dots(apart).sum })
        overlap = Overlap(
            light, down: overlap.down + clamped(step[0], -1, 1),
            across: overlap.across + clamped(step[1], -1, 1))
    }
    return overlap
}

/// With the least absolute difference. Of shifts that do about as well, the nearest.
private func bestShift(_ before: Plane, _ now: Plane, from start: Size, within most: Size) -> Size {
    let rows = max(most.height - start.height, 0)..<now.rows - max(most.height + start.height, 0)
    let columns = max(most.width - start.width, 0)..<now.columns - max(most.width + start.width, 0)
    var (best, least) = (start, Double.infinity)
    for down in -most.height...most.height {
        for across in -most.width...most.width {
            let shift = Size(start.width + across, start.height + down)
            var sum = 0.0
            for y in rows {
                var line: Float = 0
                for x in columns { line += abs(before[y &+ shift.height, x &+ shift.width] - now[y, x]) }
                sum += Double(line)
            }
            let mean = sum / Double(rows.count * columns.count)
            let cost = (mean + 1e-4) * (1 + 0.01 * Double(abs(down) + abs(across)))
            if cost < least { (best, least) = (shift, cost) }
        }
    }
    return best
}

private func agreeing(_ apart: Plane, _ trust: Plane, _ outlier: Float) -> Plane {
    let scale = outlier * outlier
    return apart.map { y, x in
        let own = apart[y, x]
        return trust[y, x] * scale / (scale + own * own)
    }
}
