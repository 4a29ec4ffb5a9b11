/// Of the tile model's correction, in 16ths.
struct Shares: Equatable {
    static let whole = 16
    static let all = Shares(colour: whole, brightness: whole)

    let colour: Int
    let brightness: Int
}

/// A tile model that makes only a share of its correction.
struct InPart: Model {
    private let shares: Shares
    private let whole: any Model
    private let tile: Pixels

    var input: Size { whole.input }
    var output: Size { whole.output }

    init(_ shares: Shares, of whole: any Model) throws {
        (self.shares, self.whole) = (shares, whole)
        tile = try Pixels(whole.input)
    }

    func run(fill: (Pixels) -> Void, read: (Pixels) -> Void) throws {
        fill(tile)
        try whole.run { given in
            for y in 0..<tile.height { given.row(y).update(from: tile.row(y), count: tile.width * 4) }
        } read: { piece in
            for y in 0..<tile.height {
                let (line, restored) = (tile.row(y), piece.row(y))
                for start in stride(from: 0, to: tile.width * 4, by: 4) {
                    var sum = 3 * 255 + 1  // so that the division rounds down
                    for at in start..<start + 3 { sum += Int(restored[at]) - Int(line[at]) }
                    let rest = (sum / 3 - 255) * (shares.brightness - shares.colour) + 8
                    for at in start..<start + 3 {
                        let change = (Int(restored[at]) - Int(line[at])) * shares.colour + rest
                        line[at] = UInt8(clamping: Int(line[at]) + change >> 4)
                    }
                }
            }
        }
        read(tile)
    }
}
