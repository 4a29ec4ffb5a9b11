import CoreImage
import EdgeRestore
import Observation
import UIKit

/// What the three screens show, and the work behind them.
@MainActor @Observable
final class Studio {
    private(set) var original: UIImage?
    private(set) var restored: UIImage?
    private(set) var progress: Double?
    private(set) var preview: UIImage?
    private(set) var benchmark: Benchmark?
    private(set) var problem: String?

    private let restorer = Task { try await Restorer() }
    private let camera = Camera()
    private let context = CIContext()

    func open(_ load: @MainActor () async throws -> Data?) async {
        await reporting {
            guard let data = try await load(), let image = UIImage(data: data) else {
                throw CocoaError(.fileReadCorruptFile)
            }
            (original, restored) = (image, nil)
        }
    }

    func restorePhoto(strength: Float) async {
        guard let original else { return }
        progress = 0
        await reporting {
            restored = try await restorer.value.restore(original, strength: strength) { share in
                Task { @MainActor in self.progress = self.progress == nil ? nil : share }
            }
        }
        if !Task.isCancelled { progress = nil }
    }

    func showCamera(strength: Float) async {
        await reporting {
            let stream = try await restorer.value.stream()
            for try await frame in try await camera.frames() {
                let result = try await stream.restore(frame, strength: strength)
                let image = CIImage(cvPixelBuffer: result.buffer)
                preview = context.createCGImage(image, from: image.extent).map {
                    UIImage(cgImage: $0)
                }
            }
        }
    }

    func runBenchmark() async {
        benchmark = nil
        await reporting { benchmark = try await Benchmark.run() }
    }

    private func reporting(_ work: @MainActor () async throws -> Void) async {
        problem = nil
        do {
            try await work()
        } catch {
            if !Task.isCancelled { problem = error.localizedDescription }
        }
    }
}
