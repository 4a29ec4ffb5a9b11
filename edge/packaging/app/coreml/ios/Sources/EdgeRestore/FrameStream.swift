/// Restores the frames of one clip or preview without flicker. It comes from `Restorer.stream()`.
///
/// Give it frames in order. Some may be dropped. A scene cut or a new size starts it afresh.
public struct FrameStream: Sendable {
    fileprivate let restorer: Restorer
    fileprivate let memory = Memory()

    /// As `Restorer.restore`.
    public func restore(_ frame: Frame, strength: Float = 1) async throws -> Frame {
        try await restorer.restore(frame, strength: strength, memory: memory)
    }

    /// The next frame starts a new shot.
    public func reset() async { await restorer.reset(memory) }
}

extension Restorer {
    public nonisolated func stream() -> FrameStream { FrameStream(restorer: self) }

    fileprivate func restore(_ frame: Frame, strength: Float, memory: Memory) throws -> Frame {
        try engine.restored(frame, strength: strength, memory: memory, progress: nil)
    }

    fileprivate func reset(_ memory: Memory) { memory.reset() }
}
