import Foundation

/// Pictures of any size through a model of one size.
struct Tiler {
    let model: any Model
    let overlap: Int
    let alignment: Int

    var scale: Int { model.output.width / model.input.width }

    func count(for size: Size) -> Int {
        starts(length: size.width, side: model.input.width).count
            * starts(length: size.height, side: model.input.height).count
    }

    /// Works a row of tiles at a time. Without enlargement, `result` may be `picture` itself,
    /// which then keeps its alpha. Any other is made opaque.
    func restore(_ picture: Pixels, into result: Pixels, afterTile: () throws -> Void) throws {
        let tile = model.input
        let band = try Pixels(Size(result.width, min(model.output.height, result.height)))
        // The rows that tiles still need, as they were. A reflection reaches back under `alignment`.
        let kept = try Pixels(Size(picture.width, min(tile.height + alignment, picture.height)))
        let columns = spans(length: picture.width, side: tile.width)
        var unread = 0
        for row in spans(length: picture.height, side: tile.height) {
            let bottom = min(row.start + tile.height, picture.height)
            for y in unread..<bottom {
                kept.row(y % kept.height).update(from: picture.row(y), count: picture.width * 4)
            }
            unread = bottom
            let restored = band.rows(0..<(bottom - row.start) * scale)
            for column in columns {
                try model.run { input in
                    for y in 0..<tile.height {
                        let line = reflected(row.start + y, length: picture.height) % kept.height
                        kept.copy(
                            row: line, left: column.start, count: tile.width, to: input.pixels(y))
                    }
                } read: { piece in
                    layAcross(piece, column, on: restored)
                }
                try afterTile()
            }
            layDown(restored, row, on: result, keepsAlpha: result.base == picture.base)
        }
    }

    private struct Span {
        let start: Int  // in the picture
        let hidden: Int  // how many lines of its result the tile before keeps
        let ramp: [Float]  // its weights over the lines after those
    }

    /// The last tile ends at the picture's edge.
    private func starts(length: Int, side: Int) -> [Int] {
        let grid = side - overlap >= alignment ? alignment : 1
        let last = (max(length - side, 0) + grid - 1) / grid * grid
        return Array(stride(from: 0, to: last, by: (side - overlap) / grid * grid)) + [last]
    }

    /// Each tile fades in, midway through what it shares with the one before.
    private func spans(length: Int, side: Int) -> [Span] {
        var covered = 0
        return starts(length: length, side: side).map { (start: Int) -> Span in
            let shared = (covered - start) * scale
            let count = min(shared, overlap * scale)
            let step = Double.pi / Double(max(count - 1, 1))
            let ramp = (0..<count).map { (1 - cos(Float(Double($0) * step))) / 2 }
            covered = start + side
            return Span(start: start, hidden: (shared - count) / 2, ramp: ramp)
        }
    }

    private func layAcross(_ piece: Pixels, _ column: Span, on band: Pixels) {
        let left = column.start * scale + column.hidden
        let count = min(piece.width - column.hidden, band.width - left) * 4
        let weights = column.ramp.flatMap { [$0, $0, $0, $0] }
        weights.withUnsafeBufferPointer { weights in
            let ramp = weights.count
            for y in 0..<band.height {
                let (over, under) = (piece.row(y) + column.hidden * 4, band.row(y) + left * 4)
                for at in 0..<ramp { under[at] = blended(under[at], over[at], weights[at]) }
                (under + ramp).update(from: over + ramp, count: count - ramp)
            }
        }
    }

    /// Uses up the band.
    private func layDown(_ band: Pixels, _ row: Span, on result: Pixels, keepsAlpha: Bool) {
        let alpha = alphaBits
        for y in row.hidden..<band.height {
            let (over, under) = (band.row(y), result.row(row.start * scale + y))
            if y - row.hidden < row.ramp.count {
                let weight = row.ramp[y - row.hidden]
                for at in 0..<band.width * 4 { over[at] = blended(under[at], over[at], weight) }
            }
            let new = UnsafeRawPointer(over).assumingMemoryBound(to: UInt32.self)
            let old = UnsafeMutableRawPointer(under).assumingMemoryBound(to: UInt32.self)
            if keepsAlpha {
                for x in 0..<band.width { old[x] = new[x] & ~alpha | old[x] & alpha }
            } else {
                for x in 0..<band.width { old[x] = new[x] | alpha }
            }
        }
    }
}
