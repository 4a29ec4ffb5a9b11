// Follows bands that drift, from the change between frames alone.
//
// Bands are a wave down the frame, so each harmonic has a complex amplitude. The change between two
// frames gives that amplitude's step, with no trace of the scene. A lamp's strength is steady, so the
// steps go round a circle, and the way from its centre to the last of them is the amplitude itself.
import Foundation

private let remembered = 64  // frames
private let kept = 0.8  // of a running sum, from frame to frame
private let keptLong = 0.93
private let noise = 1e-6  // the least mean square that a fit is taken to leave
private let zones = 6  // down the frame, that each have their own depth of bands

private func ramp(_ value: Double, _ low: Double, _ high: Double) -> Double {
    clamped((value - low) / (high - low), 0, 1)
}

/// Of one shot, in the direction of `view`.
final class Bands {
    private let view: Thumbnail
    private var recent: [Double]  // the running sum of changes, in which a slow drift shows
    private var track: Track?

    init(_ view: Thumbnail) {
        self.view = view
        recent = [Double](repeating: 0, count: view.rows)
    }

    func follow(_ change: Change) -> Track? {
        let (top, weights, grey) = (change.overlap.top, change.weights, change.profile[0])
        recent = recent.indices.map { kept * recent(at: Double($0) + change.overlap.down) }
        let exposure = grey.dot(weights)
        for at in grey.indices { recent[top + at] += grey[at] - exposure }
        let shared = Array(recent[top..<top + grey.count])
        let mean = shared.dot(weights)
        let power = shared.map { squared($0 - mean) }.dot(weights)
        if (track?.presence ?? 0) == 0, power > squared(0.003),
            let cycles = strongestCycles(in: recent), abs(cycles - (track?.cycles ?? 0)) >= 0.5
        {
            track = Track(cycles, view)
        }
        if track?.follow(change, recent: shared, power: power) == false { track = nil }
        return (track?.presence ?? 0) > 0 ? track : nil
    }

    private func recent(at place: Double) -> Double {
        guard place >= 0, place <= Double(view.rows - 1) else { return 0 }
        let row = min(Int(place), view.rows - 2)
        return recent[row] + (recent[row + 1] - recent[row]) * (place - Double(row))
    }
}

/// The evidence for bands of one period. Amplitudes are by harmonic: in grey, then in each colour.
final class Track {
    /// To here, from the amplitudes of an earlier frame.
    private struct Chord {
        let steps: [Complex]
        let variance: Double
    }

    let view: Thumbnail
    private(set) var cycles: Double
    private(set) var presence = 0.0  // from 0 to 1: whether there are drifting bands
    private(set) var sureness = 0.0  // and whether enough of the circle has been seen
    private var information = 0.0
    private var power = 0.0
    private var unexplained = 0.0
    private var amplitudes = [Complex](repeating: Complex(), count: 4 * harmonicCount)
    private var chords: [Chord] = []
    /// By zone and place, to fit each to the whole, since daylight weakens the bands in part of a
    /// frame: the sums of the wave times what it leaves, of the wave squared, and of that squared.
    private var sums: [SIMD3<Double>]

    init(_ cycles: Double, _ view: Thumbnail) {
        (self.cycles, self.view) = (cycles, view)
        sums = Array(repeating: .zero, count: zones * view.places)
    }

    /// False once the bands are lost.
    func follow(_ change: Change, recent: [Double], power recentPower: Double) -> Bool {
        tune(recent, change)
        let fitter = Fitter(cycles, rows: view.rows, over: change)
        let fits = change.profile.map(fitter.fit)
        power = keptLong * power + recentPower + noise
        unexplained = keptLong * unexplained + fitter.fit(recent).unexplained + noise
        let explained = 1 - unexplained / power
        guard explained >= 0.5, step(fits, shift: change.overlap.down / Double(view.rows)) else {
            return false
        }
        addToZones(change, fits[0].fitted)
        // A thing that moves leaves a smooth change too, but only in its own columns.
        let misfits = (0..<view.places).map { place -> Double in
            let own = (0..<zones).reduce(SIMD3<Double>.zero) { $0 + sums[$1 * view.places + place] }
            return min(abs(own.x) / (own.y + 1e-9), 1)
        }
        let agreement = 1 - misfits.sum / Double(view.places)
        // One swell down the frame could be anything, unless it is most of what changed.
        let all = sums.reduce(SIMD3<Double>.zero, +)
        let isPlain = ramp(all.y / (all.y + all.z + 1e-9), 0.25, 0.4)
        var evidence = ramp(explained, 0.7, 0.85) * ramp(agreement, 0.3, 0.45)
        evidence *= max(ramp(cycles, 1.7, 1.9), isPlain)
        let reach = chords.reduce(0) { max($0, $1.steps[0].size) }
        presence = max(presence, ramp(reach, 0.02, 0.04) * evidence)
        return true
    }

    /// For each row, place and colour, in 256ths above one.
    func gain() -> [Double] {
        let (rows, places) = (view.rows, view.places)
        let basis = harmonics(cycles, rows: rows)
        let depths = sums.map { own -> Double in
            let doubt: Double = 0.1 * own.z + 0.02
            return clamped(1 + own.x / (own.y + doubt), 0, 2)
        }
        var result = [Double](repeating: 0, count: rows * places * 3)
        for colour in 0..<3 {
            let own = Array(amplitudes.dropFirst((colour + 1) * harmonicCount).prefix(harmonicCount))
            let offset = own.map { squared($0.size) }.sum / 4  // so that the light's mean is one
            for y in 0..<rows {
                var wave = -offset
                for (at, amplitude) in own.enumerated() {
                    wave += amplitude.x * basis[at][y] + amplitude.y * basis[harmonicCount + at][y]
                }
                let centre: Double = (Double(y) + 0.5) * Double(zones) / Double(rows)
                let zone = clamped(centre - 0.5, 0, Double(zones - 1))
                let upper = min(Int(zone), zones - 2)
                for x in 0..<places {
                    let (above, below) = (depths[upper * places + x], depths[(upper + 1) * places + x])
                    let depth: Double = above + (below - above) * (zone - Double(upper))
                    result[3 * (y * places + x) + colour] = 256 * expm1(-depth * wave)
                }
            }
        }
        return result
    }

    /// Newton's step for the period, which counts for less as earlier frames add up.
    private func tune(_ recent: [Double], _ change: Change) {
        func error(_ offset: Double) -> Double {
            Fitter(cycles + offset, rows: view.rows, over: change).fit(recent).unexplained
        }
        information *= keptLong
        var gained = 0.0
        for _ in 0..<(information > 0 ? 1 : 3) {
            let (low, middle, high) = (error(-0.03), error(0), error(0.03))
            let curvature: Double = max(low + high - 2 * middle, 1e-12)
            let step: Double = 0.015 * (low - high) / (curvature + information * (middle + noise))
            cycles = max(cycles + clamped(step, -0.1, 0.1), fewestCycles)
            gained = curvature / (middle + noise)
        }
        information += gained
    }

    /// False if it leaves the circle, as when the lamp goes off.
    private func step(_ fits: [Fitter.Fit], shift: Double) -> Bool {
        let (steps, angle) = (fits.flatMap(\.amplitudes), 2 * Double.pi * cycles * shift)
        let turns = steps.indices.map { Complex.turn(angle * Double($0 % harmonicCount + 1)) }
        let (length, radius) = (steps[0].size, amplitudes[0].size)
        let variance: Double = squared(0.0003) + 0.05 * fits[0].unexplained + squared(0.02 * length)
        let jump = abs((amplitudes[0] * turns[0] + steps[0]).size - radius)
        let allowed: Double = max(0.4 * radius, 0.035) + 4 * variance.squareRoot()
        if chords.count > 2 && jump > allowed { return false }
        let earlier = chords.prefix(remembered - 1).map { chord in
            Chord(
                steps: steps.indices.map { chord.steps[$0] * turns[$0] + steps[$0] },
                variance: chord.variance + variance)
        }
        chords = [Chord(steps: steps, variance: variance)] + earlier
        let circles = steps.indices.map(circle)
        amplitudes = circles.map(\.centre)
        // Bands that swap places in each frame draw a line, and its middle is the centre.
        let swaps = chords.count > 1 && chords[1].steps[0].size < length / 3 && length > 0.05
        sureness = max(sureness, swaps ? 1 : ramp(circles[0].roundness, 1, 4))
        return amplitudes[0].size < 0.7
    }

    /// Kåsa's fit, and how far the points are from a line, over their noise. Along a direction that
    /// they leave open, the centre stays as near as it can.
    private func circle(_ at: Int) -> (centre: Complex, roundness: Double) {
        var (xx, xy, yy, xh, yh) = (0.0, 0.0, 0.0, 0.0, 0.0)
        for chord in chords {
            let (x, y) = (chord.steps[at].x, chord.steps[at].y)
            let weight = 1 / chord.variance / Double(chords.count)
            let half = (squared(x) + squared(y)) / 2
            xx += weight * x * x
            xy += weight * x * y
            yy += weight * y * y
            xh += weight * x * half
            yh += weight * y * half
        }
        let centre = solve([[xx, xy], [xy, yy]], ridge: 0.1, for: [xh, yh])
        return (Complex(x: centre[0], y: centre[1]), (xx + yy) / 2 - hypot((xx - yy) / 2, xy))
    }

    private func addToZones(_ change: Change, _ fitted: [Double]) {
        var own = sums.map { $0 * kept }
        let mean = fitted.dot(change.weights)
        for y in fitted.indices {
            let wave = fitted[y] - mean
            let start = (change.overlap.top + y) * zones / view.rows * view.places
            for x in 0..<change.cells.columns {
                let apart = clamped(Double(change.cells[y, x]) - fitted[y], -0.4, 0.4)
                let terms = SIMD3<Double>(apart * wave, wave * wave, apart * apart)
                own[start + (change.overlap.left + x) / view.pooled] += terms * Double(change.trust[y, x])
            }
        }
        sums = own
    }
}
