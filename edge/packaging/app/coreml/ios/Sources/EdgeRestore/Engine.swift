import CoreImage
import CoreVideo
import Foundation

/// A bundle's loaded models, and the buffers that they keep. It serves one task at a time.
final class Engine {
    let folder: URL
    let manifest: Manifest
    let models: [CoreMLModel]  // in the order of the manifest's entries
    private let passes: Passes
    private lazy var context = CIContext()
    private let converted = BufferPool()
    private let results = BufferPool()

    var scale: Int { passes.scale }

    init(folder: URL, manifest: Manifest, models: [CoreMLModel]) {
        func model(_ role: String) -> (any Model)? {
            manifest.entries.firstIndex { $0.role == role }.map { models[$0] }
        }
        let tiler = model("tile").map {
            Tiler(model: $0, overlap: manifest.overlap, alignment: manifest.alignment)
        }
        self.passes = Passes(
            tiler: tiler, overview: model("overview"), detector: model("detector"),
            rules: manifest.rules)
        self.folder = folder
        self.manifest = manifest
        self.models = models
    }

    func restored(
        _ frame: Frame, strength: Float, memory: Memory? = nil, progress: Restorer.Progress?
    ) throws -> Frame {
        let source = frame.buffer.isBGRA ? frame.buffer : try inBGRA(frame.buffer)
        let (orientation, isPremultiplied) = (
            Int(frame.orientation.rawValue), source.isPremultiplied
        )
        let result = try results.take(source.pixelSize.transposed(if: orientation > 4).times(scale))
        try source.withPixels(.readOnly) { stored in
            let photo = Photo(stored: stored.size, orientation: orientation) { left, top, size in
                let part = stored.part(left: left, top: top, size: size)
                return isPremultiplied ? try part.unpremultiplied() : part
            }
            try result.withPixels([]) { pixels in
                try restore(photo, strength: strength, memory: memory, progress: progress, into: pixels)
                if isPremultiplied { pixels.premultiply() }
            }
        }
        CVBufferRemoveAllAttachments(result)
        CVBufferPropagateAttachments(source, result)
        if orientation != 1 || scale != 1 {
            CVBufferRemoveAttachment(result, kCVImageBufferCleanApertureKey)
        }
        return Frame(result)
    }

    func restored(_ photo: Photo, strength: Float = 1, progress: Restorer.Progress? = nil) throws
        -> Pixels
    {
        let result = try Pixels(photo.size.times(scale))
        try restore(photo, strength: strength, progress: progress, into: result)
        return result
    }

    private func restore(
        _ photo: Photo, strength: Float, memory: Memory? = nil, progress: Restorer.Progress?,
        into result: Pixels
    ) throws {
        guard (0...1).contains(strength) else {
            throw RestoreError("The strength \(strength) must be from 0 to 1.")
        }
        try passes.restore(photo, strength: strength, memory: memory, into: result) { share in
            try Task.checkCancellation()
            progress?(share)
        }
    }

    private func inBGRA(_ frame: CVPixelBuffer) throws -> CVPixelBuffer {
        let image = CIImage(cvPixelBuffer: frame)
        let space = CGColorSpace.working(for: image.colorSpace)
        let buffer = try converted.take(frame.pixelSize)
        context.render(image, to: buffer, bounds: image.extent, colorSpace: space)
        CVBufferSetAttachment(buffer, kCVImageBufferCGColorSpaceKey, space, .shouldPropagate)
        return buffer
    }
}
