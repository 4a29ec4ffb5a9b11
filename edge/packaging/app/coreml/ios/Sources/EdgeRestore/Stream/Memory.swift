/// What a stream remembers of a shot, as in edge-restore's Python. Only its restorer touches it.
final class Memory: @unchecked Sendable {
    /// A thumbnail's look is made only if it is asked for.
    private final class Sight {
        let view: Thumbnail
        lazy var look = Look(view)

        init(_ view: Thumbnail) { self.view = view }
    }

    private static let fewestColumns = 32  // in less, no motion can be found

    private var size: Size?
    private var sights: [Sight] = []  // of the last frame
    private var bands: [Bool: Bands] = [:]  // by whether they are turned
    private var isKnown = false
    private var standing = Standing()
    private var switches: [Int: (colour: Switch, brightness: Switch)] = [:]

    func reset() { size = nil }

    /// That of the bands that drift, or else the overview network's.
    func gain(for frame: Size, views: [Thumbnail], passes: Passes) throws -> Gain? {
        let track = follow(frame, views)
        let presence = track?.presence ?? 0
        let known = presence * (track?.sureness ?? 0)
        isKnown = known == 1
        if let track, isKnown {
            standing = Standing()
            bands[!track.view.turned] = nil  // the other direction would only cost time
        }
        let ofNetwork = isKnown ? 0 : try standing.follow(views, passes) * (1 - known)
        let ofWave = presence * (1 - ofNetwork)
        let turned = ofWave >= ofNetwork ? track?.view.turned : standing.turned
        guard let view = views.first(where: { $0.turned == turned }) else { return nil }
        var values = [Double](repeating: 0, count: view.rows * view.places * 3)
        if ofNetwork > 0 && standing.turned == turned { values = standing.values.map { $0 * ofNetwork } }
        if let track, track.view.turned == turned {
            values = zip(values, track.gain()).map { $0 + $1 * ofWave }
        }
        return Gain(view, values.map { Int16(clamped($0, -128, 127).rounded(.toNearestOrEven)) })
    }

    func steadied(_ shares: Shares, factor: Int) -> Shares {
        var own = switches[factor] ?? (Switch(), Switch())
        defer { switches[factor] = own }
        return Shares(
            colour: own.colour.update(shares.colour > 0),
            brightness: own.brightness.update(shares.brightness > 0))
    }

    /// Gives the bands that are most surely there. A cut forgets all.
    private func follow(_ frame: Size, _ views: [Thumbnail]) -> Track? {
        let before = sights
        sights = views.map(Sight.init)
        if size == frame {
            if !isKnown && min(frame.width, frame.height) >= Self.fewestColumns {
                for view in views where bands[view.turned] == nil { bands[view.turned] = Bands(view) }
            }
            let changes = zip(before, sights).compactMap { old, new in
                bands[new.view.turned].map { (bands: $0, change: Change(from: old.look, to: new.look)) }
            }
            if changes.isEmpty || !changes.allSatisfy(\.change.isUnrelated) {
                return changes.compactMap { $0.bands.follow($0.change) }.max { $0.presence < $1.presence }
            }
        }
        (size, standing, bands, switches) = (frame, Standing(), [:], [:])
        return nil
    }
}

/// The network's gain. Its errors vary with the scene, so they fade in a running mean.
private struct Standing {
    private var decision = Switch()
    private(set) var turned = false
    private(set) var values: [Double] = []

    /// Gives the share of `values` to apply.
    mutating func follow(_ views: [Thumbnail], _ passes: Passes) throws -> Double {
        let gains = try passes.gains(for: views)
        let found = passes.believed(gains)?.view.turned
        let isFresh = decision.share == 0 || found == !turned
        let share = decision.update(found != nil)
        turned = found ?? turned
        guard share > 0, let gain = gains.first(where: { $0.view.turned == turned }) else { return 0 }
        let now = gain.values.map { Double($0) }
        let step = zip(now, isFresh ? now : values).map(-)
        // A large change is the bands' own, and is followed at once.
        let rate = clamped(2 * step.dot(step) / (now.dot(now) + 1), 0.1, 1)
        values = zip(now, step).map { $0 - $1 * (1 - rate) }
        return Double(share) / Double(Shares.whole)
    }
}

/// The first frame decides at once. After that it takes a run of them, and then a fade.
private struct Switch {
    private static let (framesToStart, framesToStop, fade) = (3, 15, 2)

    private var isOn: Bool?
    private var against = 0
    private(set) var share = 0

    mutating func update(_ fires: Bool) -> Int {
        if isOn == nil { (isOn, share) = (fires, fires ? Shares.whole : 0) }
        against = fires == isOn ? 0 : against + 1
        if against == (fires ? Self.framesToStart : Self.framesToStop) { (isOn, against) = (fires, 0) }
        share = clamped(share + (isOn == true ? Self.fade : -Self.fade), 0, Shares.whole)
        return share
    }
}
