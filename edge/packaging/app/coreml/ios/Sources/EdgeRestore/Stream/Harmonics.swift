// A wave down a frame, as its period and the amplitudes of its harmonics.
import Foundation

let harmonicCount = 5
let fewestCycles = 1.0  // in the frame
private let shortestPeriod = 6  // in rows
private let leastShare = 0.3  // of a series' power, for a peak of its spectrum to count

struct Complex {
    var x = 0.0
    var y = 0.0

    var size: Double { hypot(x, y) }

    static func turn(_ angle: Double) -> Complex { Complex(x: cos(angle), y: sin(angle)) }
    static func + (a: Complex, b: Complex) -> Complex { Complex(x: a.x + b.x, y: a.y + b.y) }
    static func * (a: Complex, b: Complex) -> Complex {
        Complex(x: a.x * b.x - a.y * b.y, y: a.x * b.y + a.y * b.x)
    }
}

extension [Double] {
    var sum: Double { reduce(0, +) }

    func dot(_ other: [Double]) -> Double { zip(self, other).reduce(0) { $0 + $1.0 * $1.1 } }
}

@inline(__always) func clamped<T: Comparable>(_ value: T, _ low: T, _ high: T) -> T {
    min(max(value, low), high)
}

func squared(_ value: Double) -> Double { value * value }

/// Calls `each` with the phase at each row. Phases count from the middle row.
@inline(__always) private func forWave(_ cycles: Double, rows: Int, each: (Int, Complex) -> Void) {
    let angle = 2 * Double.pi * cycles / Double(rows)
    let step = Complex.turn(angle)
    var phase = Complex.turn(angle * Double(1 - rows) / 2)
    for row in 0..<rows {
        each(row, phase)
        phase = phase * step
    }
}

/// What each amplitude's real part adds to each row, and then each imaginary part.
/// Harmonics that are too fine for the rows are zero.
func harmonics(_ cycles: Double, rows: Int) -> [[Double]] {
    var basis = [[Double]](repeating: [Double](repeating: 0, count: rows), count: 2 * harmonicCount)
    for at in 0..<min(harmonicCount, Int(Double(rows) / (2.5 * cycles))) {
        forWave(cycles * Double(at + 1), rows: rows) { row, phase in
            basis[at][row] = phase.x
            basis[harmonicCount + at][row] = -phase.y
        }
    }
    return basis
}

/// Least squares with a constant, over a change's rows and with their weights.
struct Fitter {
    struct Fit {
        let amplitudes: [Complex]
        let fitted: [Double]
        let unexplained: Double
    }

    private let weights: [Double]
    private let basis: [[Double]]
    private let weighted: [[Double]]
    private let normal: [[Double]]

    init(_ cycles: Double, rows: Int, over change: Change) {
        let (weights, top) = (change.weights, change.overlap.top)
        let waves = harmonics(cycles, rows: rows).map { Array($0[top..<top + weights.count]) }
        let basis = waves + [weights.map { _ in 1.0 }]
        weighted = basis.map { zip($0, weights).map(*) }
        normal = weighted.map { basis.map($0.dot) }
        (self.weights, self.basis) = (weights, basis)
    }

    func fit(_ series: [Double]) -> Fit {
        // The ridge is for rows that the dark or the white hides.
        let found = solve(normal, ridge: 1e-4, for: weighted.map(series.dot))
        var fitted = [Double](repeating: 0, count: series.count)
        for (amount, wave) in zip(found, basis) {
            for row in fitted.indices { fitted[row] += amount * wave[row] }
        }
        return Fit(
            amplitudes: (0..<harmonicCount).map { Complex(x: found[$0], y: found[harmonicCount + $0]) },
            fitted: fitted, unexplained: zip(series, fitted).map { squared($0 - $1) }.dot(weights))
    }
}

/// The lowest strong peak of the spectrum, since a harmonic can be stronger still.
func strongestCycles(in given: [Double]) -> Double? {
    let (rows, count) = (given.count, Double(given.count))
    let mean = given.sum / count
    let series = given.map { $0 - mean }
    let power = series.dot(series)
    let quarters: ClosedRange<Int> = Int(4 * fewestCycles) - 1...4 * rows / shortestPeriod
    let candidates = quarters.map { Double($0) / 4 }
    let shares = candidates.map { cycles -> Double in
        var (even, odd, sum, squares) = (0.0, 0.0, 0.0, 0.0)
        forWave(cycles, rows: rows) { row, phase in
            even += phase.x * series[row]
            odd += phase.y * series[row]
            sum += phase.x
            squares += phase.x * phase.x
        }
        let ofCosine = squared(even) / (squares - squared(sum) / count)
        return (ofCosine + squared(odd) / (count - squares)) / power
    }
    let least = max(shares.reduce(0, max) / 2, leastShare)
    guard var at = shares.firstIndex(where: { $0 >= least }) else { return nil }
    while at + 1 < shares.count && shares[at + 1] > shares[at] { at += 1 }
    return candidates[at] >= fewestCycles ? candidates[at] : nil
}

/// Normal equations, with `ridge` added to their diagonal. They need no pivoting.
func solve(_ normal: [[Double]], ridge: Double, for wanted: [Double]) -> [Double] {
    let size = wanted.count
    var rows = zip(normal, wanted).map { $0 + [$1] }
    for at in 0..<size { rows[at][at] += ridge }
    for pivot in 0..<size {
        let own = rows[pivot]
        for other in 0..<size where other != pivot {
            let factor = rows[other][pivot] / own[pivot]
            for at in pivot...size { rows[other][at] -= factor * own[at] }
        }
    }
    return (0..<size).map { rows[$0][size] / rows[$0][$0] }
}
