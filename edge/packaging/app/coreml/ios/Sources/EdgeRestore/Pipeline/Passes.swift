/// When each of a bundle's files runs.
struct Rules: Decodable {
    /// For one channel of the detector's map: the mean of its highest `cells` must reach `level`.
    struct Trigger: Decodable {
        let cells: Int
        let level: Double
        let colourLevel: Double  // a lower one, from which only the colours are corrected
    }

    let leastGain: Double  // the mean size, in 256ths, under which a gain is not applied
    let leastRegularity: Double  // nor is one that repeats itself less than this, of 1
    let triggers: [Trigger]  // the tile model runs only where one of them fires
    let coarseSides: [Int]  // it first runs on copies with about these longer sides
}

/// A photo through a bundle's files: the overview, coarse copies, and then the tiles.
/// It gives the bytes that edge-restore's Python gives, and knows nothing of Core ML.
struct Passes {
    /// In less, a few bands cannot be told from the scene.
    private static let fewestRows = 96

    let tiler: Tiler?
    let overview: (any Model)?
    let detector: (any Model)?
    let rules: Rules?

    var scale: Int { tiler?.scale ?? 1 }

    /// `result` is of the photo's size times `scale`. `report` is given the share that is done.
    /// A frame comes with the `memory` of its stream.
    func restore(
        _ photo: Photo, strength: Float, memory: Memory?, into result: Pixels,
        report: (Double) throws -> Void
    ) throws {
        try report(0)
        if let tiler, scale > 1 {
            let picture = try Pixels(photo.size)
            try photo.draw(into: picture)
            var done = 0.0
            let count = Double(tiler.count(for: picture.size))
            try tiler.restore(picture, into: result) {
                done += 1
                try report(done / count)
            }
            if strength < 1 || !picture.isOpaque {
                try picture.enlarge(by: scale) { y, line in
                    result.rows(y..<y + 1).weaken(to: strength, over: line)
                }
            }
        } else {
            try photo.draw(into: result)
            try restore(result, memory, report: report)
            for rows in photo.strips where strength < 1 {
                let original = try Pixels(Size(result.width, rows.count))
                try photo.draw(rows: rows, into: original)
                result.rows(rows).weaken(to: strength, over: original)
            }
        }
        try report(1)
    }

    private func restore(_ picture: Pixels, _ memory: Memory?, report: (Double) throws -> Void) throws {
        let views = try thumbnails(of: picture)
        let gain =
            if let memory { try memory.gain(for: picture.size, views: views, passes: self) } else {
                believed(try gains(for: views))
            }
        try gain?.correction().multiply(picture)
        guard let tiler else { return }
        let coarse = coarseFactors(longerSide: max(picture.width, picture.height))
        let counts = (coarse + [Size(1, 1)]).map { tiler.count(for: picture.size.divided(by: $0)) }
        let total = Double(counts.reduce(0, +))
        var done = 0
        func advance(_ tiles: Int) throws {
            done += tiles
            try report(Double(done) / total)
        }
        func remedy(for copy: Pixels, factor: Int) throws -> Tiler? {
            let found = try self.shares(for: copy)
            let shares = memory?.steadied(found, factor: factor) ?? found
            guard shares.colour + shares.brightness > 0 else { return nil }
            let model = shares == .all ? tiler.model : try InPart(shares, of: tiler.model)
            return Tiler(model: model, overlap: tiler.overlap, alignment: tiler.alignment)
        }
        // Large rain and broad fringes look to the tile model like its own, once they are reduced.
        for (factors, count) in zip(coarse, counts) {
            let small = try picture.reduced(by: factors)
            guard let remedy = try remedy(for: small, factor: factors.width) else {
                try advance(count)
                continue
            }
            let restored = try Pixels(small.size)
            try remedy.restore(small, into: restored) { try advance(1) }
            let change = try Raster<Int16>(small.size)
            for at in 0..<small.height * small.stride {
                change.base[at] = Int16(restored.base[at]) &- Int16(small.base[at])
            }
            try Correction(cells: change, factors: factors).add(to: picture)
        }
        try remedy(for: picture, factor: 1)?.restore(picture, into: picture) { try advance(1) }
    }

    private func thumbnails(of picture: Pixels) throws -> [Thumbnail] {
        guard let overview, rules != nil else { return [] }
        return try [false, true]
            .filter { picture.size.transposed(if: $0).height >= Self.fewestRows }
            .map { try Thumbnail(picture, for: overview, turned: $0) }
    }

    func gains(for views: [Thumbnail]) throws -> [Gain] {
        guard let overview else { return [] }
        return try views.map { try $0.gain(from: overview) }
    }

    /// Bands run across the picture or down it, so the larger of the two gains is taken.
    func believed(_ gains: [Gain]) -> Gain? {
        guard let rules, let best = gains.max(by: { $0.size < $1.size }) else { return nil }
        return best.size >= rules.leastGain && best.regularity >= rules.leastRegularity ? best : nil
    }

    private func coarseFactors(longerSide: Int) -> [Size] {
        var found: [Int] = []
        for side in rules?.coarseSides ?? [] {
            let factor = (2 * longerSide + side) / (2 * side)
            if factor > 1 && !found.contains(factor) { found.append(factor) }
        }
        return found.map { Size($0, $0) }
    }

    /// If the evidence is weak, pixels keep their brightness, where texture lies, so a mistake
    /// costs little.
    private func shares(for picture: Pixels) throws -> Shares {
        guard let detector, let rules else { return .all }
        let levels = try evidence(from: detector, for: picture)
        let found = zip(rules.triggers, levels).map { trigger, ranked in
            let highest = ranked.prefix(trigger.cells).map { Double($0) }
            return (level: highest.reduce(0, +) / Double(highest.count), trigger: trigger)
        }
        if found.contains(where: { $0.level >= $0.trigger.level }) { return .all }
        let isWeak = found.contains { $0.level >= $0.trigger.colourLevel }
        return Shares(colour: isWeak ? Shares.whole : 0, brightness: 0)
    }
}
