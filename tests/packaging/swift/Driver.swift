// Uses the package and the sample's classes as an app does, at the test's command.
import AVFoundation
import CoreML
import EdgeRestore
import ImageIO
import UIKit

struct Request: Decodable {
    let action: String
    let path: String?, given: String?, space: String?, alpha: UInt32?
    let width: Int?, height: Int?, orientation: Int?, strength: Float?, cancelAt: Double?
    let streams: Bool?
}

final class Shares: @unchecked Sendable { var values: [Double] = [] }

@main @MainActor
struct Driver {
    static var restorer: Restorer!
    static var stream: FrameStream!

    static func main() async throws {
        var reply: [String: Any] = [:]
        while true {
            let text = String(
                decoding: try JSONSerialization.data(withJSONObject: reply), as: UTF8.self)
            let request = try JSONDecoder().decode(
                Request.self, from: ask("done \(text)", sending: Data()))
            do { reply = try await answer(request) } catch { reply = ["error": "\(error)"] }
        }
    }

    static func answer(_ request: Request) async throws -> [String: Any] {
        let url = request.path.map { URL(fileURLWithPath: $0) }
        switch request.action {
        case "open":
            restorer = try await Restorer(bundle: url)
            return ["scale": restorer.scale]
        case "restore":
            return try await restore(request)
        case "stream":
            stream = restorer.stream()
            return [:]
        case "reset":
            await stream.reset()
            return [:]
        case "selfTest":
            return ["passed": try await restorer.selfTest()]
        case "benchmark":
            let benchmark = try await Benchmark.run(bundle: url, seconds: 0)
            return ["summary": benchmark.summary, "file": benchmark.file.path]
        case "propertyList":
            return try PropertyListSerialization.propertyList(
                from: Data(contentsOf: url!), format: nil) as! [String: Any]
        default:
            return try await useSample()
        }
    }

    /// The file holds RGBA bytes, and is replaced by the result's.
    static func restore(_ request: Request) async throws -> [String: Any] {
        let image = CGImage.raw(
            request.path!, request.width!, request.height!,
            alpha: CGImageAlphaInfo(rawValue: request.alpha ?? 3)!, space: request.space ?? "sRGB")
        let (turn, strength, shares) = (request.orientation ?? 1, request.strength ?? 1, Shares())
        let orientation = CGImagePropertyOrientation(rawValue: UInt32(turn)) ?? .up
        let progress: Restorer.Progress = { [limit = request.cancelAt ?? 2] share in
            shares.values.append(share)
            if share >= limit { withUnsafeCurrentTask { $0?.cancel() } }
        }
        var reply: [String: Any] = [:]
        var read: (Int, UnsafeMutablePointer<SIMD4<UInt8>>) -> Void
        var (width, height) = (0, 0)
        let isFrame = request.given?.hasSuffix("frame") == true
        let frame =
            isFrame ? Frame(buffer(image, as: request.given!), orientation: orientation) : nil
        try "5".write(toFile: "/proc/self/clear_refs", atomically: false, encoding: .utf8)  // resets the peak
        let (memory, start) = (try peakMegabytes(), cpuMilliseconds - MLModel.spentMs)
        if let frame {
            let result = try await Task {
                if request.streams == true { return try await stream.restore(frame, strength: strength) }
                return try await restorer.restore(frame, strength: strength, progress: progress)
            }.value.buffer
            (width, height, reply["attachments"]) = (
                result.width, result.height, result.attachments.keys.sorted()
            )
            read = { y, line in for x in 0..<result.width { line[x] = swapped(result.line(y)[x]) } }
        } else {
            let result = try await Task {
                guard request.given == "UIImage" else {
                    return try await restorer.restore(
                        image, orientation: orientation, strength: strength, progress: progress)
                }
                let photo = UIImage(
                    cgImage: image, orientation: UIImage.Orientation(rawValue: turn)!)
                return try await restorer.restore(photo, strength: strength, progress: progress)
                    .cgImage!
            }.value
            (width, height, read, reply["space"]) = (
                result.width, result.height, result.read, result.colorSpace?.name
            )
        }
        reply["ownMs"] = cpuMilliseconds - MLModel.spentMs - start
        reply["addedMb"] = try peakMegabytes() - memory
        let file = try FileHandle(forWritingTo: URL(fileURLWithPath: request.path!))
        var line = [SIMD4<UInt8>](repeating: .zero, count: width)
        for y in 0..<height {
            read(y, &line)
            file.write(Data(bytes: line, count: width * 4))
        }
        withExtendedLifetime((image, frame)) {}
        return reply.merging(["width": width, "height": height, "shares": shares.values]) { $1 }
    }

    static func buffer(_ image: CGImage, as kind: String) -> CVBuffer {
        let isBGRA = kind != "YUV frame"
        let buffer = CVBuffer(
            image.width, image.height, format: isBGRA ? kCVPixelFormatType_32BGRA : 1)
        for y in 0..<image.height {
            image.read(row: y, into: buffer.line(y))
            for x in 0..<image.width where isBGRA { buffer.line(y)[x] = swapped(buffer.line(y)[x]) }
        }
        buffer.attachments = [
            "aperture": 1, "alpha": kind == "premultiplied frame" ? "premultiplied" : "straight",
        ]
        return buffer
    }

    static func peakMegabytes() throws -> Double {
        let status = try String(contentsOfFile: "/proc/self/status", encoding: .utf8)
        return Double(status.components(separatedBy: "VmHWM:")[1].split { $0.isWhitespace }[0])!
            * 1024 / 1e6
    }

    static func useSample() async throws -> [String: Any] {
        let studio = Studio()
        func size(_ image: UIImage?) -> [Int] {
            [image?.cgImage?.width ?? 0, image?.cgImage?.height ?? 0]
        }
        func wait(until isDone: () -> Bool) async throws {
            for _ in 0..<1000 where !isDone() && studio.problem == nil {
                try await Task.sleep(for: .milliseconds(20))
            }
        }
        await studio.open { Data() }
        let refusal = studio.problem
        await studio.open { Data([1]) }
        await studio.restorePhoto(strength: 1)
        var previews: [[Int]] = []
        for _ in 0..<2 {
            let (before, task) = (studio.preview, Task { await studio.showCamera(strength: 1) })
            try await wait { studio.preview !== before }
            previews.append(studio.preview === before ? [] : size(studio.preview))
            task.cancel()
            await task.value
            try await wait { AVCaptureSession.running == 0 }
        }
        return [
            "refused": refusal != nil, "photo": size(studio.restored), "previews": previews,
            "running": AVCaptureSession.running, "problem": studio.problem ?? "",
        ]
    }
}
